package ancillary

import (
	"math"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

// keyOf names a packet's picture for the timeline. Where F does not say which field it is, its timestamp does.
func (f *Flow) keyOf(a *arrival) rtp.Key {
	t := &f.timeline
	key := rtp.Key{Stamp: a.Timestamp, Valid: true}
	switch {
	case !f.scan.interlaced:
	case a.Field != st2110.NoField:
		key.Field = uint8(a.Field - st2110.FirstField)
	case f.follower.Following:
		fields := int64(math.Round(float64(int32(key.Stamp-t.Newest.Key.Stamp)) / f.scan.grainTicks()))
		key.Field = t.Newest.Key.Field ^ uint8(fields&1)
	default:
		key.Field = uint8(t.Present(st2110.Time(key.Stamp, a.at)) % 2)
	}
	return key
}

// identify finds or begins the picture of a packet of a leg's run, or says why it has none.
// isCopy is true if the other leg has brought the same packet.
func (f *Flow) identify(l *Leg, a *arrival, key rtp.Key, isCopy bool) (*picture, rtp.Reason) {
	t, w, pair := &f.timeline, &f.window, &l.connection.pair
	if p := w.recall(a.name(), a.at); p != nil {
		l.join()
		return p, 0
	}
	step := t.StepTo(key, a.at)
	index := t.Newest.Index + uint64(step.Grains)
	// A picture that is far ahead of its time would push out those that are still to come.
	premature := step.Early && step.Grains > t.Fields()
	// With a clock of its own, a sender that goes back has restarted. On the host's clock it is only late.
	restarted := step.Ticks < 0 && !w.vacant(index) && (!t.ClockAgrees || t.HeadIsInTheFuture(f.surroundings(l, a.at)))
	continues := f.follower.Following && step.Continues && !premature
	switch {
	case isCopy && f.follower.Following && step.Ticks < 0:
		return nil, rtp.Late
	case (!continues || restarted) && f.yieldsTo(a):
		f.forgetSender(a.at)
		f.follow(l, a)
		return w.recall(a.name(), a.at), rtp.Late
	case !continues:
		pair.seesStranger(l, a.at)
		return nil, rtp.Stray
	case pair.seesOtherStamp(l, a, w.at(index)):
		return nil, rtp.OtherSender
	}
	l.join()
	if step.Grains > 0 {
		arrival := f.surroundings(l, a.at)
		arrival.Key = key
		arrival.Grains = step.Grains
		index = f.advance(arrival)
	}
	if w.vacant(index) {
		return f.begin(a, index), 0
	}
	if step.Ticks < 0 || t.ClockAgrees && w.at(index) == nil {
		return nil, rtp.Late
	}
	return nil, rtp.Surplus
}

// join takes the leg's run for the sender that is followed, since its pictures are that sender's.
func (l *Leg) join() {
	l.strangeSince = 0
	if r := l.run(); r.epoch != l.flow.follower.Epoch {
		r.epoch = l.flow.follower.Epoch
		r.vouched = l.connection.pair.aligned
	}
}

// yieldsTo reports whether to follow the sender of a packet that does not continue the stream.
// A stream is quiet between its pictures, so it is silent only from when the next was due.
func (f *Flow) yieldsTo(a *arrival) bool {
	t := &f.timeline
	overdue := max(0, f.caughtUpTo-t.Newest.Arrival-t.Period)
	return f.follower.YieldsTo(rtp.Challenge{Key: f.keyOf(a), SSRC: a.SSRC, Silence: overdue}, t)
}

// follow takes a leg's run for the flow's sender, from a packet's picture on.
func (f *Flow) follow(l *Leg, a *arrival) {
	arrival := f.surroundings(l, a.at)
	arrival.Key = f.keyOf(a)
	arrival.Grains = 1
	arrival.NewSender = true
	f.follower.Follow(l.ID, a.SSRC, arrival.Key)
	l.run().epoch = f.follower.Epoch
	l.run().vouched = true
	l.strangeSince = 0
	l.cadence = rtp.Cadence{}
	if twin := l.twin(); twin != nil {
		twin.Synced = false
		twin.cadence = rtp.Cadence{}
	}
	f.stats.Locks++
	f.stats.LockedAt = a.at
	if index := f.advance(arrival); f.window.vacant(index) {
		f.begin(a, index)
	}
}

func (f *Flow) begin(a *arrival, index uint64) *picture {
	f.follower.Begun++
	return f.window.begin(a.name(), index, a.at)
}

// surroundings is what the timeline must know of the ring and the legs.
func (f *Flow) surroundings(l *Leg, now int64) rtp.Arrival {
	s, w := &f.stats, &f.window
	a := rtp.Arrival{At: now, Oldest: int64(w.oldest), Next: int64(w.next)}
	if s.SkewKnown {
		a.SkewGrains = (min(rtp.Abs(s.Skew), w.wait) + f.timeline.Period/2) / f.timeline.Period
		a.OnLeadingLeg = (s.Skew > 0) == (l.ID == 0)
	}
	return a
}

// advance gives an index to the sender's newest picture. It may restart the ring.
func (f *Flow) advance(a rtp.Arrival) uint64 {
	index, restart := f.timeline.Advance(a)
	if restart {
		f.window.restart(index, a.At)
	}
	return index
}
