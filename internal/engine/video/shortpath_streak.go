package video

import (
	"math"
	"math/bits"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/st2110"
)

const noSliceEnd = math.MaxInt32

// streak is a run of packets on one leg, each of which continues the one before. It
// foretells the next one's headers, so the short path has only to compare them. What its
// packets have done is held back in it, so all other code first calls Flow.endStreaks.
type streak struct {
	front *front // nil between streaks

	// The next packet. Its source, timestamp and SSRC are as their bytes lie in the frame.
	stampAndSSRC uint64
	number       int64
	source       uint32
	position     int32
	place        uint32 // field, row and offset, as in a row header
	// sequenceLead is how far its sequence number is ahead of its number.
	sequenceLead uint16
	rowWidth     uint16
	// toNextRow takes a place from the end of a row to the start of the next.
	toNextRow uint32
	// A packet that ends at modelsEnd or beyond ends a slice, a stretch or the streak.
	modelsEnd int32

	// The last packet.
	lastAt   int64
	lastFrom int32

	placed   bool // the device writes the pixels
	compares bool // the flow has two legs
	cursor   *pixels.Cursor
	list     *pixels.List
	own      front
	models   [2]model
	repeats  int64

	// With two legs: how packets are sampled, and what that has shown.
	broughtTo        int32
	sampler          sampler // it outlasts the streak
	split            bool
	agreed, differed int32
	agreedTo         int32

	// A packet that ends at limit or beyond takes the general path.
	limit    int32
	rtpStart uint32 // version and payload type
	// These repeat the geometry, since a look there can miss the cache.
	groupBytes, groupWidth uint32
	perBytes               uint64

	picture *picture
	flow    *Flow
	leg     *Leg
}

// front is how far a picture has come without a hole. Two legs that fill the same picture share one.
type front struct {
	number   int64 // that of the first packet that no leg has brought
	reach    int32
	sliceEnd int32
	// The last packet that moved it.
	lastAt  int64
	largest int32
	// appendable is the most groups that a packet can add with no more ado than Cursor.Append.
	appendable int32
	// grows is false for a leg that can only repeat what is there.
	grows bool
}

// begin foretells the packet that would follow the leg's last, if the short path may take it.
func (s *streak) begin(batch *pixels.Batch, source uint32) bool {
	f, l := s.flow, s.leg
	g := &f.geometry
	p := l.picture.get()
	d := &p.deliveries[l.ID]
	if p.epoch != f.follower.Epoch || !f.rows.trusted() || source != l.run.source || !l.isIn(d) {
		return false
	}
	s.source = bits.ReverseBytes32(source)
	s.position = int32(d.last.to - g.place(p, 0))
	if s.position >= g.groups {
		return false
	}
	if !f.numbering.isSteady(&l.Leg) || !s.findFront(p) {
		return false
	}
	next := g.headerAt(s.position, p.Field)
	if g.scan == st2110.Segmented && next.Field == 0 {
		s.limit = min(s.limit, int32(g.fieldRows[0])*g.rowGroups)
	}
	s.place = uint32(next.Field<<31 | next.Row<<16 | next.Offset)
	s.rowWidth = uint16(uint32(g.rowGroups) * g.groupWidth)
	s.toNextRow = 1<<(16+g.rowShift) - uint32(s.rowWidth)
	s.groupBytes = g.groupBytes
	s.groupWidth = g.groupWidth
	s.perBytes = g.perBytes
	s.rtpStart = rtp.PlainStart<<24 | uint32(l.PayloadType)<<16
	s.number = l.NextNumber
	s.sequenceLead = l.NextSequence - uint16(l.NextNumber)
	s.stampAndSSRC = bits.ReverseBytes64(uint64(p.Stamp+l.ClockOffset)<<32 | uint64(l.ssrc))
	s.placed = f.placer != nil
	s.repeats = 0
	s.compares = f.pair != nil
	if s.compares {
		s.sampler.turnTo(&f.pair.samples, p.Key, p.epoch, l.ID, s.position)
		s.split = f.pair.Difference != rtp.NoDifference
		s.agreed, s.differed, s.broughtTo = 0, 0, 0
	}
	unmanaged.Store(&s.list, batch.Like(f.painter.list))
	unmanaged.Store(&s.picture, p)
	unmanaged.Store(&s.cursor, &p.canvas.Cursor)
	return true
}

// findFront sets the front and the limit, unless the leg stands before a hole in p, or p takes no packets.
func (s *streak) findFront(p *picture) bool {
	f := s.flow
	s.limit = f.geometry.groups
	s.own = front{number: f.numbering.AnyLeg.High(), reach: f.geometry.groups}
	front := &s.own
	twin := &f.legs[len(f.legs)-1-s.leg.ID].streak
	twinGrows := twin.front != nil && twin.front.grows
	switch {
	case p.state == complete:
	case p.state != filling || len(p.got) == 0:
		return false
	case s.position >= p.got.last().from && twinGrows && twin.picture == p:
		front = twin.front
	case s.position >= p.got.last().from && !twinGrows:
		front.grows = true
		front.reach = p.got.last().to
		front.sliceEnd = noSliceEnd
		if p.got.prefix() == front.reach {
			front.sliceEnd = p.sliceEnd
		}
	default:
		reach, arrived := p.got.run(s.position, f.geometry.groups)
		if !arrived {
			return false
		}
		front.reach = reach
		s.limit = min(reach+1, s.limit)
	}
	unmanaged.Store(&s.front, front)
	return true
}

func (s *streak) sequence() uint16 { return uint16(s.number) + s.sequenceLead }

// extendFront gives the picture the packet that was just taken.
func (s *streak) extendFront(now int64) {
	front := s.front
	front.reach = s.position
	front.number = s.number
	front.lastAt = now
	front.largest = max(front.largest, s.position-s.lastFrom)
	s.broughtTo = s.position
}

// endStreaks brings the flow's pictures and counters up to date.
func (f *Flow) endStreaks() {
	for i := range f.legs {
		if s := &f.legs[i].streak; s.front != nil {
			s.settleLeg()
			s.settleFront()
			unmanaged.Store(&s.front, nil)
			s.forgetModels()
		}
	}
	f.placer.endLanding()
}

// settleLeg counts the streak's packets.
func (s *streak) settleLeg() {
	f, l, p := s.flow, s.leg, s.picture
	taken := s.number - l.NextNumber
	if taken <= 0 {
		return
	}
	l.NextNumber = s.number
	l.NextSequence = s.sequence()
	l.Loss.AddUpTo(s.number)
	l.lastRow = lastRow{f.geometry.headerAt(s.position-1, p.Field), s.sequence() - 1}
	f.stats.Legs[l.ID].Received += uint64(taken)
	f.stats.Legs[l.ID].LastAt = s.lastAt
	f.stats.Legs[l.ID].LastUsefulAt = s.lastAt
	f.stats.Duplicate += uint64(s.repeats)
	f.stats.Placed += uint64(taken - s.repeats)
	p.packets += int32(taken - s.repeats)

	d := &p.deliveries[l.ID]
	l.rowRange.see(p.Stamp+l.ClockOffset, f.geometry.headerAt(int32(d.last.to-f.geometry.place(p, 0)), p.Field))
	d.last = mark{s.number - 1, f.geometry.place(p, s.lastFrom), f.geometry.place(p, s.position)}
	d.sequence = s.sequence() - 1
	l.advanceRun(d.last, s.lastAt)
	l.strange = false
	if s.compares {
		s.sampler.to = s.position
		d.broughtTo = max(d.broughtTo, s.broughtTo)
		f.pair.Differed += int64(s.differed)
		if s.agreed > 0 {
			f.pair.noteAgreement(p, int64(s.agreed), s.agreedTo)
		}
	}
}

// settleFront gives the picture what either leg has added at the streak's own front.
func (s *streak) settleFront() {
	f, p, front := s.flow, s.picture, &s.own
	if front.largest == 0 {
		return
	}
	p.got.last().to = front.reach
	p.last = front.lastAt
	f.stats.LastPlacedAt = front.lastAt
	f.numbering.notePacketSize(front.largest)
	f.numbering.AnyLeg.AddUpTo(front.number)
}
