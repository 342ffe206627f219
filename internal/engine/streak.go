package engine

import (
	"math"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/st2110"
)

const lineGroups, lineBytes = pixels.LineGroups, pixels.LineBytes

// This fails to compile unless a batch has room for two runs from each frame of a burst.
const _ = uint(pixels.BatchRuns - 2*rx.BurstSize)

// streak is a run of packets on one leg, each of which continues the one before. It
// foretells the next one's headers, so the short path has only to compare them. What its
// packets have done is held back in it, so all other code first calls Flow.endStreaks.
type streak struct {
	front *front // nil between streaks

	// The next packet. The general path sets source and position from each packet that it accepts.
	// They only decide what is foretold, so a stale value does no harm.
	stampAndSSRC uint64
	number       int64
	source       uint32
	position     int32
	rtpStart     uint32 // version and payload type
	place        uint32 // field, row and offset, as in a row header
	rowLeft      uint32 // in wire bytes
	sequence     uint16
	placed       bool // the device writes the pixels
	// cut is the last packet's size, which few senders vary. lines is 0 unless it is whole lines of v210.
	cut struct {
		length, width, lines uint32
		groups               int32
	}
	// A packet that ends at limit or beyond takes the general path.
	limit                         int32
	rowBytes, rowWidth, placeStep uint32

	grain uintptr
	list  *pixels.List

	lastAt  int64
	repeats int64
	own     front

	picture *picture
	flow    *Flow
	leg     *leg
}

// front is how far a picture has come without a hole. Two legs that fill the same picture share one.
type front struct {
	number   int64 // that of the first packet that no leg has brought
	reach    int32
	sliceEnd int32
	// The last packet that moved it.
	lastAt   int64
	lastFrom int32
	lastWire uint32
	largest  int32
	// grows is false for a leg that can only repeat what is there.
	grows bool
}

// begin foretells the packet that would follow the leg's last, if the short path may take it.
func (s *streak) begin(batch *pixels.Batch) bool {
	f, l, p, shape := s.flow, s.leg, s.leg.picture, &s.flow.shape
	all := f.arrivals()
	if !l.synced || p.epoch != f.epoch || !f.trustsRows() || s.position >= shape.groups ||
		l.tally.high != l.nextNumber || l.nextNumber < all.clean || f.numbering.number != all.high-1 || !s.findFront(p) {
		return false
	}
	next := shape.headerAt(s.position, p.field)
	if shape.scan == st2110.Segmented && next.Field == 0 {
		s.limit = min(s.limit, int32(shape.fieldRows[0])*shape.rowGroups)
	}
	s.place, s.rowLeft = uint32(next.Field<<31|next.Row<<16|next.Offset), uint32(next.Length)
	s.rowBytes, s.rowWidth, s.placeStep = uint32(shape.bytes(shape.rowGroups)), uint32(shape.rowGroups)*shape.groupWidth, 1<<(16+shape.rowShift)
	s.rtpStart, s.sequence, s.number = 0x80<<24|uint32(l.payloadType)<<16, l.nextWire, l.nextNumber
	s.stampAndSSRC = uint64(p.stamp+l.clockOffset)<<32 | uint64(l.ssrc)
	s.placed, s.cut.length, s.repeats = f.placer != nil, math.MaxUint32, 0
	unmanaged.Store(&s.list, batch.Like(f.list))
	unmanaged.Store(&s.picture, p)
	return true
}

// findFront sets the front and the limit, unless the leg stands before a hole in p, or p takes no packets.
func (s *streak) findFront(p *picture) bool {
	f := s.flow
	s.own, s.limit = front{number: f.arrivals().high, reach: f.shape.groups}, f.shape.groups
	front := &s.own
	switch twin := &f.legs[len(f.legs)-1-s.leg.id].streak; {
	case p.state == complete:
	case p.state != filling || len(p.got) == 0:
		return false
	case s.position >= p.got[len(p.got)-1].from && twin.front != nil && twin.front.grows && twin.picture == p:
		front = twin.front
	case s.position >= p.got[len(p.got)-1].from && (twin.front == nil || !twin.front.grows):
		front.grows, front.reach, front.sliceEnd = true, p.got[len(p.got)-1].to, math.MaxInt32
		if p.got.prefix() == front.reach {
			front.sliceEnd = p.sliceEnd
		}
	default:
		reach, arrived := p.got.run(s.position, f.shape.groups)
		if front.reach, s.limit = reach, min(reach+1, s.limit); !arrived {
			return false
		}
	}
	unmanaged.Store(&s.front, front)
	return true
}

// recut prepares for packets with another count of pixel bytes, if it is a fit one.
func (s *streak) recut(length uint32) bool {
	f := s.flow
	groups, whole := f.shape.groupsIn(int(length))
	if !whole || length == 0 || length >= 1<<14 { // that bit can be a sender's flag
		return false
	}
	s.cut.length, s.cut.groups, s.cut.width, s.cut.lines = length, groups, uint32(groups)*f.shape.groupWidth, 0
	if f.seamless && f.layout.IsV210() && groups%lineGroups == 0 && s.position%lineGroups == 0 {
		s.cut.lines, s.grain = uint32(groups)/lineGroups, vmem.Address(s.picture.canvas.Lines(int(f.shape.groups/lineGroups)))
	}
	return true
}

// put adds a packet's pixels to the batch, wherever they start and end.
func (s *streak) put(from int32, data []byte) {
	shape, canvas := &s.flow.shape, &s.picture.canvas
	if s.flow.seamless {
		canvas.Put(s.list, 0, shape.bytes(from), data)
		return
	}
	row := int(uint32(from) / uint32(shape.rowGroups))
	offset := shape.offset(row, from)
	if inRow := int(s.rowBytes) - offset; len(data) > inRow {
		canvas.Put(s.list, shape.grainRow(row), offset, data[:inRow])
		row, offset, data = row+1, 0, data[inRow:]
	}
	canvas.Put(s.list, shape.grainRow(row), offset, data)
}

// endStreaks brings the flow's pictures and counters up to date.
func (f *Flow) endStreaks() {
	for i := range f.legs {
		if s := &f.legs[i].streak; s.front != nil {
			s.end()
		}
	}
}

func (s *streak) end() {
	f, l, p := s.flow, s.leg, s.picture
	if taken := s.number - l.nextNumber; taken > 0 {
		l.nextNumber, l.nextWire = s.number, s.sequence
		l.tally.addUpTo(s.number)
		stats := &f.stats.Legs[l.id]
		stats.Received, stats.LastAt = stats.Received+uint64(taken), s.lastAt
		f.stats.Duplicate += uint64(s.repeats)
		f.stats.Placed += uint64(taken - s.repeats)
		p.packets += int32(taken - s.repeats)
		l.lastRow, l.lastRowWire = f.shape.headerAt(s.position-1, p.field), s.sequence-1
	}
	if front := &s.own; front.largest > 0 {
		p.got[len(p.got)-1].to, p.last, f.stats.LastPlacedAt = front.reach, front.lastAt, front.lastAt
		f.largestPacket = max(f.largestPacket, front.largest)
		f.arrivals().addUpTo(front.number)
		f.numbering.note(front.number-1, front.lastWire, f.place(p, front.lastFrom))
	}
	unmanaged.Store(&s.front, nil)
}
