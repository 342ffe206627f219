package video

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// sampleBytes is how much of each packet the two legs compare.
const sampleBytes = 4

// samples keeps a few bytes of each packet until the other leg's copy comes. To compare
// with the grain would miss the cache, and a leg that is distrusted writes nothing there.
//
// A picture is divided into cells, each with one point that may be sampled. The points move from
// picture to picture, so that in time every pixel is compared. An entry holds, from its top bit:
//
//	1 | 29 bits: timestamp and epoch | field | leg | 32 bits: the sample
type samples struct {
	entries    []uint64 // the cells of a few pictures
	cells      int
	shift      uint8 // a cell has 1<<shift pixel groups
	groupBytes int32
	frameTicks uint32
	fields     uint32
}

const (
	legOfEntry = 1 << 32
	entryInUse = 1 << 63
)

// newSamples claims the memory for so many pictures.
func newSamples(g *geometry, t *rtp.Timeline, pictures int) samples {
	// Usual packets, of 240 groups, must have a point in them.
	const largestShift, leastCells = 7, 2048
	s := samples{
		shift:      uint8(min(bits.Len32(uint32(g.groups)/leastCells/2), largestShift)),
		groupBytes: int32(g.groupBytes),
		frameTicks: uint32(t.FrameTicks),
		fields:     uint32(t.Fields()),
	}
	s.cells = int(g.groups>>s.shift) + 1
	s.entries = vmem.Touched[uint64](s.cells * pictures)
	return s
}

// sampler samples one picture on one leg.
type sampler struct {
	entries uintptr // the picture's cells
	tag     uint64  // an entry without its sample
	// phase is where the point lies in each cell, and cellMask the largest that it can be.
	phase, cellMask int32
	groupBytes      int32
	groups          int32 // that a sample spans
	luck            uint16
	shift           uint8
}

func (s *samples) sampler(key rtp.Key, epoch uint32, leg int) sampler {
	const goldenRatio = 0x9e3779b9 // spreads numbers that differ little
	grain := key.Stamp/s.frameTicks*s.fields + uint32(key.Field)
	first := int(grain%uint32(len(s.entries)/s.cells)) * s.cells
	name := (key.Stamp+epoch*goldenRatio)<<2 | uint32(key.Field)<<1 | uint32(leg)
	dice := grain * goldenRatio
	cellMask := int32(1)<<s.shift - 1
	return sampler{
		entries:    uintptr(unsafe.Pointer(&s.entries[first])),
		tag:        entryInUse | uint64(name)<<32,
		phase:      int32(dice>>8) & cellMask,
		cellMask:   cellMask,
		groupBytes: s.groupBytes,
		groups:     (sampleBytes + s.groupBytes - 1) / s.groupBytes,
		luck:       towardsTheEnds(dice >> 16),
		shift:      s.shift,
	}
}

// towardsTheEnds makes half of all 16-bit throws the lowest or the highest. Otherwise the ends of a packet would seldom be sampled.
func towardsTheEnds(throw uint32) uint16 {
	return uint16(min(max(2*int32(throw)-1<<15, 0), math.MaxUint16))
}

// lead is how far into a packet of so many groups the search for a point starts.
func (s *sampler) lead(groups int32) int32 {
	return max(0, groups-s.cellMask-s.groups+1) * int32(s.luck) >> 16
}

// point is the first from a position on.
func (s *sampler) point(position int32) int32 { return position + (s.phase-position)&s.cellMask }

// entry is that of a point, which must lie in the picture.
func (s *sampler) entry(point int32) *uint64 {
	address := s.entries + uintptr(point>>(s.shift&31))*8
	return *(**uint64)(unsafe.Pointer(&address))
}

// comparison is what a sample showed.
type comparison uint8

const (
	notSampled comparison = iota // the packet has no point in it
	firstCopy
	sameCopy
	otherCopy
)

// compare says how a sample, with its tag, relates to its entry.
func compare(entry, sample uint64) comparison {
	switch difference := entry ^ sample ^ legOfEntry; {
	case difference == 0:
		return sameCopy
	case difference>>32 == 0:
		return otherCopy
	}
	return firstCopy
}

// take compares a packet with the other leg's copy, or keeps its sample for that. The short path does the same.
func (s *sampler) take(a *arrival) (result comparison, point int32) {
	point = s.point(a.from + s.lead(a.groups))
	if !a.ordered || point+s.groups > a.to {
		return notSampled, point
	}
	entry := s.entry(point)
	sample := s.tag | uint64(binary.LittleEndian.Uint32(a.Data[(point-a.from)*s.groupBytes:]))
	result = compare(*entry, sample)
	if result != firstCopy {
		sample = 0 // a later picture with this timestamp must not find it
	}
	*entry = sample
	return result, point
}
