package watch

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/grainpool"
)

// fastSlew, in parts in a million, is more than a crystal needs. chronyd slews an error away at up to 83,333.
const fastSlew = 1000

// clockCheck compares TAI with a clock that never steps.
type clockCheck struct {
	reference func() int64
	// tolerance is how far their rates may differ, in parts in a million.
	tolerance int64
	// The bounds of TAI less the reference, when that last read readAt.
	least, most, readAt int64
}

// newClockChecks has one for the smallest step, by the clock that is slewed with TAI, and one for slews, by the clock that is not.
func newClockChecks() (steps, slews *clockCheck) {
	return &clockCheck{reference: reader(unix.CLOCK_MONOTONIC)}, &clockCheck{reference: reader(unix.CLOCK_MONOTONIC_RAW), tolerance: fastSlew}
}

func reader(clock int32) func() int64 {
	return func() int64 {
		var now unix.Timespec
		_ = unix.ClockGettime(clock, &now) // every Linux has both
		return now.Nano()
	}
}

// hasMoved reports whether TAI has surely left the reference since the last call.
func (c *clockCheck) hasMoved() bool {
	before := c.reference()
	tai := grainpool.Now()
	after := c.reference()
	allowed := int64(time.Microsecond) + (after-c.readAt)*c.tolerance/1e6
	hasMoved := c.readAt != 0 && (tai-after > c.most+allowed || tai-before < c.least-allowed)
	c.least = tai - after
	c.most = tai - before
	c.readAt = before
	return hasMoved
}
