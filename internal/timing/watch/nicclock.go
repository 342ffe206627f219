package watch

import (
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/timing"
)

const (
	// fixInterval is the time out of which the narrowest fix is used.
	fixInterval = int64(100 * time.Millisecond)
	// reach is how far from a fix the line is trusted.
	reach = 3 * fixInterval
	// baseline is the time over which the NIC's rate is measured, and in which an error is steered out.
	baseline = int64(time.Second)
	// worstFix is the widest fix of any use, and the error beyond which a clock has jumped.
	worstFix = int64(time.Millisecond)
	// wander allows for a change in the rate of 3 parts in a million.
	wander = int64(time.Microsecond)
)

// fix bounds the TAI time at which the NIC's clock had some count.
// A reading of the clock gives one. So does each stamped frame, by the polls around it.
type fix struct {
	ticks int64
	timing.Arrival
}

func (f fix) width() int64  { return f.Latest - f.Earliest }
func (f fix) middle() int64 { return f.Earliest + f.width()/2 }

func readFix(read func() (int64, bool)) (f fix, ok bool) {
	if read == nil {
		return f, false
	}
	f.Earliest = grainpool.Now()
	f.ticks, ok = read()
	f.Latest = grainpool.Now()
	return f, ok
}

// nicClock turns a NIC's counts, in whatever unit, into TAI. It steers a line towards the fixes
// and never lets it jump, so the times are right among themselves. The zero nicClock knows nothing.
type nicClock struct {
	// best is the narrowest fix since intervalFrom, and base the one from which the rate is being measured.
	best, base   fix
	intervalFrom int64

	// The line passes through these ticks at this time. Its slope, like the rate, is in nanoseconds a tick, and 0 until known.
	ticks, time int64
	rate, slope float64
	// drift is what the rate's error can come to within reach, and doubt is how far the line may be out in all.
	drift, doubt int64
}

func (c *nicClock) offer(f fix) {
	if f.width() < 0 || f.width() > worstFix {
		return
	}
	if c.best != (fix{}) && abs(f.Latest-c.intervalFrom) >= fixInterval {
		c.steer(c.best, f)
		c.best = fix{}
	}
	if c.best == (fix{}) {
		c.intervalFrom = f.Latest
		c.best = f
	} else if f.width() < c.best.width() {
		c.best = f
	}
}

// steer aims the line at a fix. It bends the line at the present, so that no time which was given out moves.
func (c *nicClock) steer(f, present fix) {
	var behind int64
	if c.slope != 0 {
		behind = f.middle() - c.line(f.ticks)
	}
	elapsed := f.middle() - c.base.middle()
	isStale := present.Latest-f.Latest > reach || elapsed > 3*baseline
	if isStale || abs(behind) > worstFix || elapsed < 0 || f.ticks <= c.base.ticks {
		*c = nicClock{base: f}
		return
	}
	if elapsed >= baseline {
		c.rate = float64(elapsed) / float64(f.ticks-c.base.ticks)
		c.drift = (f.width() + c.base.width()) / 2 * reach / elapsed
		c.base = f
	}
	if c.slope == 0 {
		c.time = f.middle() + int64(float64(present.ticks-f.ticks)*c.rate)
	} else {
		c.time = c.line(present.ticks)
	}
	c.ticks = present.ticks
	c.slope = c.rate * (1 + float64(behind)/float64(baseline))
	c.doubt = abs(behind) + f.width()/2 + c.drift + wander
}

func (c *nicClock) line(ticks int64) int64 { return c.time + int64(float64(ticks-c.ticks)*c.slope) }

// timeOf is the time of a frame's stamp. It refuses one that is far from the last fix, or that the polls around the frame rule out.
// A NIC may hold a frame for longer than is thought, so only a stamp that is much too early counts as wrong.
func (c *nicClock) timeOf(ticks int64, polls timing.Arrival) (at int64, isKnown bool) {
	at = c.line(ticks)
	fitsPolls := at >= polls.Earliest-worstFix && at-c.doubt <= polls.Latest
	return at, c.slope != 0 && abs(at-c.time) <= reach && fitsPolls
}

func abs(n int64) int64 { return max(n, -n) }
