package ancillary

import (
	"math"

	"github.com/ingestd/ingestd/st2110"
)

// gridTolerance is the ticks by which a sender may round two timestamps differently.
const gridTolerance = 3

// name is what a packet says of its picture.
type name struct {
	stamp uint32
	field st2110.Field
}

// scan tells pictures apart. The flow's configuration decides what a picture is, whatever F says: without
// F, an interlaced flow goes by timestamps alone, and a progressive flow always does.
type scan struct {
	interlaced bool
	frameTicks float64
}

func (s scan) goesByField(a, b name) bool {
	return s.interlaced && a.field != st2110.NoField && b.field != st2110.NoField
}

func (s scan) same(a, b name) bool {
	return a.stamp == b.stamp && (a.field == b.field || !s.goesByField(a, b))
}

func (s scan) grainTicks() float64 {
	if s.interlaced {
		return s.frameTicks / 2
	}
	return s.frameTicks
}

// distance is how many pictures b comes after a. It is exact if both lie on one grid.
func (s scan) distance(a, b name) (pictures int, exact bool) {
	ticks := float64(int32(b.stamp - a.stamp))
	exact = math.Abs(math.Remainder(ticks, s.grainTicks())) <= gridTolerance
	if !s.goesByField(a, b) {
		return int(math.Round(ticks / s.grainTicks())), exact
	}
	// A second field has its frame's timestamp, or one half a frame later.
	fields := int(b.field) - int(a.field)
	return 2*int(math.Round(ticks/s.frameTicks-float64(fields)/4)) + fields, exact
}

// fieldAt is the F of a grain that no packet describes.
func (s scan) fieldAt(index uint64) st2110.Field {
	if !s.interlaced {
		return st2110.NoField
	}
	return st2110.FirstField + st2110.Field(index%2)
}
