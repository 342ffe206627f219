package ancillary

import (
	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/internal/engine/rtp"
)

// Leg is one network's copy of a data flow.
type Leg struct {
	rtp.Leg
	flow       *Flow
	connection *Connection

	// One of runs is the leg's own, and the other is the last rival that it has seen.
	runs [2]run
	own  int

	// strangeSince is when it began to bring only pictures of another stream, or 0.
	strangeSince int64
	// discarded is the last picture that was thrown away.
	discarded name
	cadence   rtp.Cadence
	// unbroken is true if no packet was out of sequence since the cadence saw a frame.
	unbroken bool
	_        cpu.CacheLinePad // another core may own what follows in memory
}

// Stats returns the flow's counters, for what is dropped before it reaches the leg.
func (l *Leg) Stats() *rtp.Stats { return &l.flow.stats.Stats }

func (l *Leg) run() *run   { return &l.runs[l.own] }
func (l *Leg) rival() *run { return &l.runs[1-l.own] }

func (l *Leg) packets() packets { return packets{scan: l.flow.scan, run: l.run(), legs: 1 << l.ID} }

// twin is the other leg, or nil.
func (l *Leg) twin() *Leg {
	if legs := l.connection.legs; len(legs) == 2 {
		return &legs[1-l.ID]
	}
	return nil
}

func (l *Leg) isDistrusted() bool { return l.connection.pair.Distrusts(l.ID) }

// isFollowed reports whether the leg's run is of the flow's sender.
func (l *Leg) isFollowed() bool {
	follower := &l.flow.follower
	return follower.Following && l.run().epoch == follower.Epoch && !l.isDistrusted()
}

// isOnAir reports whether the leg brings the flow's sender, and has not fallen silent.
func (l *Leg) isOnAir() bool { return l != nil && l.isFollowed() && !l.flow.stats.LegDown(l.ID) }

// isDoubted reports whether the leg has joined the other, and has yet to show that it is a copy.
func (l *Leg) isDoubted() bool {
	twin := l.twin()
	return !l.run().vouched && twin.isOnAir() && twin.run().vouched
}

// keepAsRival keeps a packet that does not fit the leg's run, so that its picture is whole if its sender takes over.
func (l *Leg) keepAsRival(a *arrival) {
	f, rival := l.flow, l.rival()
	if !rival.fits(a, f.scan, &f.timeline) {
		rival.restart(a, f.follower.Begun)
	}
	rival.keep(a, f.scan)
}

// promoteRival makes the rival the leg's run.
func (l *Leg) promoteRival() {
	l.run().started = false
	l.own = 1 - l.own
	l.Synced = false
	l.strangeSince = 0
	l.cadence = rtp.Cadence{}
	l.connection.pair.noteBreak(l)
}

// record counts a packet of the leg's run for loss, and reports whether no leg has brought it before.
func (l *Leg) record(a *arrival) (fresh bool) {
	if !l.isFollowed() || !l.Synced && !l.synchronize(a) {
		return false
	}
	number := l.NextNumber + int64(int16(uint16(a.Sequence)-l.NextSequence))
	return l.connection.arrivals.Record(&l.Leg, number, a.Sequence)
}

// synchronize gives a new run its numbers in the flow: the other leg's, if that is on air. Nothing was lost between two runs.
func (l *Leg) synchronize(a *arrival) (done bool) {
	c, twin := l.connection, l.twin()
	sequence := uint16(a.Sequence)
	number := c.arrivals.AnyLeg.High()
	if twin.isOnAir() && twin.Synced {
		ahead := int64(int16(c.pair.onTwin(l, sequence) - twin.NextSequence))
		if !c.pair.aligned && (rtp.Abs(ahead) > nearby || a.SSRC != twin.run().ssrc) {
			return false // it has numbers of its own, and a picture on both legs will show how they relate
		}
		number = twin.NextNumber + ahead
	}
	c.arrivals.Resume(&l.Leg, number, sequence)
	return true
}

// observeCadence takes each packet that is the newest of the leg's run, and the one that was before it.
func (l *Leg) observeCadence(a *arrival, key rtp.Key, before *kept) {
	f := l.flow
	l.unbroken = l.unbroken && uint16(a.Sequence) == before.sequence+1
	if key.Field != 0 || f.scan.same(before.name, a.name()) {
		return
	}
	if ticks, changed := l.cadence.Observe(key.Stamp, l.unbroken, f.timeline.FrameTicks); changed {
		f.stats.FrameTicks = ticks
	}
	l.unbroken = true
}
