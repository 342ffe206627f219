package watch

import (
	"time"

	"github.com/ingestd/ingestd/grainpool"
)

// stepDetector compares TAI with the monotonic clock, which is slewed with it and never steps.
type stepDetector struct {
	origin time.Time
	// The bounds of TAI less the monotonic clock, when last read.
	least, most int64
}

func (d *stepDetector) hasStepped() bool {
	isFirst := d.origin.IsZero()
	if isFirst {
		d.origin = time.Now()
	}
	before := time.Since(d.origin)
	tai := grainpool.Now()
	after := time.Since(d.origin)
	return d.differs(tai-int64(after), tai-int64(before)) && !isFirst
}

func (d *stepDetector) differs(least, most int64) bool {
	const resolution = int64(time.Microsecond)
	differs := least > d.most+resolution || most < d.least-resolution
	d.least = least
	d.most = most
	return differs
}
