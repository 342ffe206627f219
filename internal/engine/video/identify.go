package video

import (
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
)

// longestLag is how far one leg may be behind the other and still be taken for the same stream.
const longestLag = int64(5 * time.Second)

// identify finds or begins the picture of a packet that is not part of its leg's last one.
// It returns nil if it has dropped the packet, or kept it until another confirms it.
func (f *Flow) identify(a *arrival, rewinds bool) *picture {
	l := a.leg
	p := f.history.recall(a, rewinds)
	if p == nil {
		p = f.admit(a, rewinds)
	}
	if p != nil {
		l.turnTo(p, a.SSRC)
	}
	return p
}

func (l *Leg) turnTo(p *picture, ssrc uint32) {
	l.picture.set(p)
	l.ssrc = ssrc
	p.senders.Learn(l.ID, ssrc)
}

// candidate is a picture that has not been seen before.
type candidate struct {
	rtp.Step
	// index and serial are what it gets if it continues the stream.
	index  uint64
	serial int64
	began  int64
	// known is true if it has the SSRC of the sender that is followed.
	known bool
}

// admit weighs the evidence for a new picture.
func (f *Flow) admit(a *arrival, rewinds bool) *picture {
	t := &f.timeline
	c := candidate{Step: t.StepTo(a.key(), a.at), known: f.follower.Following && f.follower.Accepts(a.leg.ID, a.SSRC)}
	c.index = t.Newest.Index + uint64(c.Grains)
	c.serial = t.Newest.Serial + c.Grains
	c.Continues = c.Continues && c.known
	if f.isPremature(a, c) {
		f.dropPremature(a, c)
		return nil
	}
	var confirmed bool
	first := *a
	c.began, first.Sequence, confirmed = f.unconfirmed.confirmedBy(a)
	if !confirmed && !rewinds && !f.expects(c) && a.groups < f.geometry.groups {
		f.unconfirmed.keep(&f.stats, a)
		return nil
	}
	if f.pair != nil && c.Continues {
		f.pair.seesNewStamp(&first, c.serial)
	} else if f.pair != nil && f.follower.Following && !f.lags(a.leg, c) && !f.window.provesBacklog(c) {
		f.pair.seesStranger(&first)
		c.known = c.known && f.follower.Following
	}
	if a.leg.isDistrusted() {
		f.dropOtherSender(a)
		return nil
	}
	p := f.begin(a, c, rewinds)
	f.acceptConfirmed(p, a)
	if a.leg.isDistrusted() {
		f.dropOtherSender(a)
		return nil
	}
	return p
}

// expects reports whether one packet is evidence enough for a picture.
func (f *Flow) expects(c candidate) bool {
	if !c.Continues || !c.Exact {
		return false
	}
	if c.Grains > 0 {
		return c.Grains == 1 || c.Timely
	}
	return f.window.vacant(c.index)
}

// isPremature reports whether a picture is so far ahead of its time that it would push the stream's next
// ones out of the window. However many packets it has, it is believed only once the stream has stopped for it.
func (f *Flow) isPremature(a *arrival, c candidate) bool {
	if !c.Continues || !c.Early || c.Grains < max(int64(f.window.size), 2) || f.window.provesBacklog(c) {
		return false
	}
	return !f.follower.YieldsTo(f.challenge(a), &f.timeline)
}

func (f *Flow) dropPremature(a *arrival, c candidate) {
	l := a.leg
	if f.pair != nil && rtp.Abs(a.at-l.run.lastAt) > f.stats.LegPatience {
		f.noteSkew(l, -c.Ahead) // the leg brings nothing else, so it leads by that much
	}
	if l.goesOnWith(a) {
		f.numbering.RecordUnused(&l.Leg, a.Sequence)
	}
	f.discard(a, rtp.Stray)
}

func (f *Flow) challenge(a *arrival) rtp.Challenge {
	l := a.leg
	last := l.picture.get()
	return rtp.Challenge{
		Key:      a.key(),
		SSRC:     a.SSRC,
		Silence:  a.at - f.stats.LastPlacedAt,
		AfterEnd: last.state == refused && last.deliveries[l.ID].ended,
	}
}

// lags reports whether a picture that is too old for a slot is only the later leg's copy.
func (f *Flow) lags(l *Leg, c candidate) bool {
	t := &f.timeline
	if f.pair == nil || !c.known || !c.Exact || c.Grains >= 0 || -c.Grains*t.Period > longestLag || f.window.vacant(c.index) {
		return false
	}
	wentBack := l.Synced && l.run.epoch == f.follower.Epoch && l.run.last.from > c.serial*int64(f.geometry.groups)
	// Once the other leg has stopped, the later one takes over, unless its timestamps will soon reach the head.
	return !wentBack && (c.Continues && t.ClockAgrees || !t.IsSilence(c.began-f.stats.LastPlacedAt))
}

// acceptConfirmed hands a new picture the packets that were kept for it.
func (f *Flow) acceptConfirmed(p *picture, confirming *arrival) {
	for i := range f.unconfirmed {
		if !f.unconfirmed[i].goesWith(confirming) {
			continue
		}
		a := f.unconfirmed[i].take()
		// Measure again: the numbering of rows may have changed since.
		var misfit int
		a.extent, misfit = f.geometry.measure(&a.Packet)
		if misfit >= 0 {
			f.rejectRows(&a, misfit)
			continue
		}
		a.leg.turnTo(p, a.SSRC)
		f.accept(p, &a)
	}
}
