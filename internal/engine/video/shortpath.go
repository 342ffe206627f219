package video

import (
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// TakeForetold is the short path, for packets that their leg's streak foretells: they continue the picture,
// or repeat what the other leg has brought. It takes frames for as long as they are such, with the same effect as Take,
// and returns how many. The first legs of the next frame's audience may have been served. The pixels wait for WritePixels.
//
// takeLikeModels takes nearly all of them. takeNext could take those too, only more slowly, and it finds the models.
func (a *Assembler) TakeForetold(audiences *rx.Table[Audience], vlan uint16, frames []rx.Frame, now int64) (taken, served int) {
	for taken < len(frames) {
		var count, served int
		if frames[taken].Flags&rx.Split == 0 {
			count, served = takeLikeModels(audiences, &frames[taken], len(frames)-taken, now)
			a.Modelled += uint64(count)
		}
		if taken += count; taken == len(frames) {
			break
		}
		if count, served = a.takeNext(audiences, vlan, frames[taken:], served, now); count == 0 {
			return taken, served
		}
		taken += count
	}
	return taken, 0
}

// takeNext gives the first frame to each leg that receives it, but for so many that have been served. It returns the
// number of frames taken, which is more than one only for a placed flow. If that is 0, more legs may have been served.
func (a *Assembler) takeNext(audiences *rx.Table[Audience], vlan uint16, frames []rx.Frame, served int, now int64) (taken, _ int) {
	h, end := udpIn(&frames[0], vlan)
	if h == nil {
		return 0, served
	}
	audience := audiences.Find(h.destination())
	if audience.leg != nil {
		return a.takeOn(&audience.leg.streak, frames, h, end, now), 0
	}
	if audience.sharers == nil || frames[0].Flags&rx.Split != 0 {
		return 0, 0
	}
	legs := *audience.sharers
	for i := served; i < len(legs); i++ {
		if a.takeOn(&legs[i].streak, frames, h, end, now) != 0 {
			served = i + 1
		} else if legs[i].AcceptsSource(h.word(sourceAt)) {
			return 0, served
		}
	}
	return min(served, 1), 0
}

// takeOn takes the first frame if it is a streak's next packet. h and end are those of udpIn.
func (a *Assembler) takeOn(s *streak, frames []rx.Frame, h *headers, end uint32, now int64) (taken int) {
	if s.front == nil && !s.begin(a.batch, h.word(sourceAt)) {
		return 0
	}
	optional, foretold := s.followRTP(h, end)
	if !foretold {
		return 0
	}
	rows := h.movedBy(optional)
	start, to, place := s.followRows(rows, end-optional)
	if start == 0 {
		return 0
	}
	data := unsafe.Slice((*byte)(unsafe.Pointer(rows.movedBy(start))), end-optional-start)

	// It must extend the picture's front, or lie wholly behind it.
	frame, from, front := &frames[0], s.position, s.front
	fresh := from == front.reach && s.number == front.number
	if to >= s.limit || !fresh && (to > front.reach || s.number >= front.number) {
		return 0
	}
	if s.placed && (!fresh || !isSplitAt(frame, data) || !s.flow.placer.takeLanded(s.picture, frame, from, to)) {
		return 0
	}
	// With two legs, a few of its bytes must be those of the other's copy.
	if s.compares && !s.sample(to, data, fresh) {
		return 0
	}

	// The packet is taken. Foretell the next.
	taken = 1
	s.number++
	s.lastFrom = from
	s.position = to
	s.place = place
	s.lastAt = now
	if fresh {
		s.extendFront(now)
	} else {
		s.repeats++
	}
	switch {
	case !fresh:
	case s.placed:
		taken += s.takeAlike(frames, data)
	case s.cursor.IsAt(from) && len(data) >= pixels.LeastAppend:
		s.cursor.Append(s.list, to, vmem.Address(data), len(data))
	default:
		s.flow.painter.put(s.list, s.picture, from, to, data)
	}
	if fresh && s.position >= front.sliceEnd {
		front.sliceEnd = noSliceEnd // publishing ends the streak
		s.flow.window.mustPublish = true
		a.schedule(s.flow)
	}
	if !s.placed {
		s.prepareModels(fresh)
		s.learnModel(frame, h, optional, data)
	}
	return taken
}

// isSplitAt reports whether a frame ends with its pixels, and they may lie elsewhere.
func isSplitAt(frame *rx.Frame, data []byte) bool {
	return frame.Flags&rx.Split != 0 && &data[len(data)-1] == &frame.Bytes()[frame.Length-1]
}
