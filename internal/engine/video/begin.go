package video

import "github.com/ingestd/ingestd/internal/engine/rtp"

// begin decides what becomes of a new picture: which sender it is of, and whether it gets a slot.
func (f *Flow) begin(a *arrival, c candidate, rewinds bool) *picture {
	t, w, l := &f.timeline, &f.window, a.leg
	arrival := rtp.Arrival{Key: a.key(), At: c.began, Grains: c.Grains}
	reason := rtp.Late
	afterStrays := w.provesStrays(l.ID, c)
	afterBacklog := w.provesBacklog(c)
	if afterStrays || afterBacklog {
		w.abandonProbation()
		f.placer.restart()
	}
	switch {
	case afterBacklog:
		arrival.NewSender = true
		c.index = f.advance(l, arrival)
	case f.lags(l, c) && !afterStrays:
		f.noteSkew(l, c.began-t.Due(c.index))
	case afterStrays || f.takesOver(a, c, rewinds):
		f.follow(a, c.began)
		arrival.Grains = 1
		arrival.NewSender = true
		c.index = f.advance(l, arrival)
		c.serial = t.Newest.Serial
	case !c.Continues:
		p := f.history.newPicture()
		p.refuse(a.key(), rtp.OtherSender, c.began)
		p.senders.Learn(0, a.SSRC)
		p.senders.Learn(1, a.SSRC)
		return p
	case c.Grains > 0:
		c.index = f.advance(l, arrival)
		fallthrough
	case c.Ticks >= 0:
		if !w.vacant(c.index) && (!t.ClockAgrees || !w.gaveUpOn(c.index)) {
			reason = rtp.Surplus
			f.stats.Surplus++
		}
	}
	getsSlot := w.vacant(c.index)
	startsWindow := !w.started
	if getsSlot {
		w.endProbation(c.began)
		w.reserve(c.index, c.began)
	}
	p := f.history.newPicture()
	p.refuse(a.key(), reason, c.began)
	p.serial = c.serial
	p.epoch = f.follower.Epoch
	p.senders = f.follower.Senders
	if !getsSlot {
		return p
	}
	w.attach(p, c.index)
	f.follower.Begun++
	if arrival.NewSender && (t.MayBeBacklog() || startsWindow && !t.IsVouchedFor()) {
		w.startProbation(p, startsWindow)
	}
	if f.pair != nil {
		f.pair.nextPicture(p, c.began)
	}
	return p
}

// takesOver reports whether to follow a picture that does not go on from the newest.
func (f *Flow) takesOver(a *arrival, c candidate, rewinds bool) bool {
	t, w := &f.timeline, &f.window
	if c.known && (rewinds && c.Ticks <= 0 || f.startsAnotherLap(a, c)) {
		f.noteLoop(a.at)
		return true
	}
	// With a clock of its own, a sender that goes back has restarted. On the host's clock
	// it is only late, unless it is the pictures before it that were stamped wrongly.
	restarted := !t.ClockAgrees || t.HeadIsInTheFuture(f.surroundings(a.leg, rtp.Arrival{At: a.at}))
	wentBack := c.Ticks < 0 && !w.vacant(c.index) && restarted
	return (!c.Continues || wentBack) && f.follower.YieldsTo(f.challenge(a), t)
}

// follow takes a packet's sender for the flow's.
func (f *Flow) follow(a *arrival, now int64) {
	f.follower.Follow(a.leg.ID, a.SSRC, a.key())
	f.rows.proven = false
	a.leg.forget()
	f.stats.Locks++
	f.stats.LockedAt = now
}

// surroundings adds to an arrival what the timeline must know of the ring and the legs.
func (f *Flow) surroundings(l *Leg, a rtp.Arrival) rtp.Arrival {
	a.Oldest, a.Next = int64(f.window.oldest), int64(f.window.next)
	a.SkewGrains = (f.skew() + f.timeline.Period/2) / f.timeline.Period
	a.OnLeadingLeg = f.stats.SkewKnown && (f.stats.Skew > 0) == (l.ID == 0)
	return a
}

// advance gives an index to the sender's newest picture. It may restart the ring.
func (f *Flow) advance(l *Leg, a rtp.Arrival) uint64 {
	index, restart := f.timeline.Advance(f.surroundings(l, a))
	if !restart {
		return index
	}
	f.window.settleAll(a.At)
	// Stray packets can claim slots in the future, but only a clock puts pictures there.
	if f.window.newestValid >= index {
		f.stats.Note(&f.stats.ClockSteps, a.At, rtp.Seen{})
	}
	f.window.restart()
	f.placer.restart()
	return index
}

// noteSkew records that a leg is later than the other by a time.
func (f *Flow) noteSkew(l *Leg, later int64) {
	f.stats.SkewKnown = true
	f.stats.Skew = later
	if l.ID == 0 {
		f.stats.Skew = -later
	}
}

// skew is how far a picture's arrival may move when the other leg takes over.
func (f *Flow) skew() int64 {
	switch s := &f.stats; {
	case s.SkewKnown:
		return min(rtp.Abs(s.Skew), f.window.wait)
	case s.Legs[0].LastAt != 0 && s.Legs[1].LastAt != 0:
		return f.window.wait
	}
	return 0
}
