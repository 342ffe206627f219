package video

import "github.com/ingestd/ingestd/internal/engine/rtp"

// identify finds or begins the picture of a packet that is not part of its leg's
// last one. It returns nil if it has kept the packet until another confirms it.
func (f *Flow) identify(a *arrival) *picture {
	l := a.leg
	key := l.keyOf(&a.Packet, a.extent)
	p := f.history.recall(l.ID, key, a.SSRC, a.at)
	if p == nil {
		step := f.timeline.StepTo(key, a.at)
		step.Continues = step.Continues && f.follower.Following && f.follower.Accepts(l.ID, a.SSRC)
		began, confirmed := f.unconfirmed.confirmedBy(key, a)
		if !confirmed && !f.expects(step) && a.groups < f.geometry.groups {
			f.unconfirmed.keep(&f.stats, key, a)
			return nil
		}
		p = f.begin(l, key, a.SSRC, step, began)
		f.acceptConfirmed(p, a.SSRC)
	}
	f.turnTo(p, a)
	return p
}

// expects reports whether one packet is evidence enough for a picture.
func (f *Flow) expects(step rtp.Step) bool {
	if !step.Continues || !step.Exact {
		return false
	}
	if step.Grains > 0 {
		return step.Grains == 1 || step.Timely
	}
	return f.window.vacant(f.timeline.Newest.Index + uint64(step.Grains))
}

// acceptConfirmed hands a new picture the packets that were kept for it.
func (f *Flow) acceptConfirmed(p *picture, ssrc uint32) {
	for i := range f.unconfirmed {
		a, found := f.unconfirmed[i].take(p.Key, ssrc)
		if !found {
			continue
		}
		// Measure again: the numbering of rows may have changed since.
		var misfit int
		a.extent, misfit = f.geometry.measure(&a.Packet)
		if misfit >= 0 {
			f.rejectRows(&a, misfit)
			continue
		}
		f.turnTo(p, &a)
		f.accept(p, &a)
	}
}

// begin decides what becomes of a picture that has not been seen before.
func (f *Flow) begin(l *Leg, key rtp.Key, ssrc uint32, step rtp.Step, now int64) *picture {
	t, w := &f.timeline, &f.window
	index := t.Newest.Index + uint64(step.Grains)
	serial := t.Newest.Serial + step.Grains
	// With a clock of its own, a sender that goes back has restarted or is very late.
	wentBack := step.Ticks < 0 && !t.ClockAgrees && !w.vacant(index)
	ours := step.Continues
	reason := rtp.Late
	switch {
	case (!step.Continues || wentBack) && f.follower.YieldsTo(key, ssrc, now-f.stats.LastPlacedAt, t):
		f.follow(l, ssrc, now)
		index = f.advance(l, rtp.Arrival{Key: key, At: now, Grains: 1, NewSender: true})
		serial = t.Newest.Serial
		ours = true
	case !step.Continues:
		reason = rtp.OtherSender
	case step.Grains > 0:
		index = f.advance(l, rtp.Arrival{Key: key, At: now, Grains: step.Grains})
		fallthrough
	case step.Ticks >= 0:
		if !w.vacant(index) && (!t.ClockAgrees || !w.gaveUpOn(index)) {
			reason = rtp.Surplus
			f.stats.Surplus++
		}
	}
	getsSlot := ours && w.vacant(index)
	if getsSlot {
		w.reserve(index, now)
	}
	p := f.history.newPicture()
	p.Key = key
	p.serial = serial
	p.began, p.last = now, now
	p.state, p.reason = refused, reason
	if ours {
		p.epoch = f.follower.Epoch
		p.senders = f.follower.Senders
	} else {
		p.senders.Learn(0, ssrc)
		p.senders.Learn(1, ssrc)
	}
	if getsSlot {
		w.attach(p, index)
		f.follower.Begun++
	}
	return p
}

// follow takes a leg's sender for the flow's.
func (f *Flow) follow(l *Leg, ssrc uint32, now int64) {
	f.follower.Follow(l.ID, ssrc)
	f.numbering.known = false
	f.rows.proven = false
	l.Synced = false
	l.cadence = rtp.Cadence{}
	f.stats.Locks++
	f.stats.LockedAt = now
}

// advance gives an index to the sender's newest picture. It may restart the ring.
func (f *Flow) advance(l *Leg, a rtp.Arrival) uint64 {
	a.Oldest, a.Next = int64(f.window.oldest), int64(f.window.next)
	a.SkewGrains = (f.skew() + f.timeline.Period/2) / f.timeline.Period
	a.OnLeadingLeg = f.stats.SkewKnown && (f.stats.Skew > 0) == (l.ID == 0)
	index, restart := f.timeline.Advance(a)
	if restart {
		f.window.restart(a.At)
		f.stats.Note(&f.stats.ClockSteps, a.At, rtp.Seen{})
		if f.placer != nil {
			f.placer.restart()
		}
	}
	return index
}

// skew is how far a picture's arrival may move when the other leg takes over.
func (f *Flow) skew() int64 {
	switch s := &f.stats; {
	case s.SkewKnown:
		return min(rtp.Abs(s.Skew), f.window.wait)
	case s.Legs[0].Received > 0 && s.Legs[1].Received > 0:
		return f.window.wait
	}
	return 0
}

// turnTo makes p the picture that a packet's leg is delivering.
func (f *Flow) turnTo(p *picture, a *arrival) {
	l := a.leg
	l.picture.set(p)
	l.ssrc = a.SSRC
	p.senders.Learn(l.ID, a.SSRC)
	first, other := &p.first[l.ID], &p.first[1-l.ID]
	if first.at != 0 || p.epoch != f.follower.Epoch {
		return
	}
	f.follower.Learn(l.ID, a.SSRC)
	first.at = a.at
	first.sequence = uint16(a.Sequence)
	if other.at != 0 && other.sequence == first.sequence {
		f.stats.Skew = p.first[1].at - p.first[0].at
		f.stats.SkewKnown = true
	}
	if p.Field != 0 {
		return
	}
	ticks, changed := l.cadence.Observe(p.Stamp, l.InSequence(a.Sequence), f.timeline.FrameTicks)
	if changed {
		f.stats.FrameTicks = ticks
	}
}
