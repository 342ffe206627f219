package video

import (
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
)

// A capture that is played in a loop repeats its timestamps and sequence numbers. So does
// the network when it duplicates packets, but then the stream goes on beside the copies.

// loopMemory is how long after one lap the next is expected.
const loopMemory = int64(time.Second)

func (f *Flow) noteLoop(now int64) { f.stats.Note(&f.stats.Loops, now, rtp.Seen{}) }

// watchForLoop takes a packet of a picture that its leg has already sent to the end.
func (f *Flow) watchForLoop(a *arrival) {
	stalled := a.at-f.timeline.Newest.Arrival > f.timeline.Period*3/2
	if a.leg.again.fills(a, &f.geometry) && stalled {
		f.noteLoop(a.at)
	}
}

// mayRewind reports whether a packet starts a picture in a stream that is known to loop.
// Pictures on the host's clock are never shown again, since their time has passed.
func (f *Flow) mayRewind(a *arrival) bool {
	loops := &f.stats.Loops
	return a.from == 0 && loops.At != 0 && rtp.Abs(a.at-loops.At) < loopMemory && !f.timeline.ClockAgrees
}

// startsAnotherLap reports whether a picture is the one with which the sender began, in a loop too long for the history.
func (f *Flow) startsAnotherLap(a *arrival, c candidate) bool {
	atNewest := a.leg.run.last.to > f.timeline.Newest.Serial*int64(f.geometry.groups)
	return a.key() == f.follower.First && c.Ticks < 0 && atNewest && !f.timeline.ClockAgrees
}
