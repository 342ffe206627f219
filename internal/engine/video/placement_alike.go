package video

import (
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// takeAlike is given a frame that has just landed, with its pixels, and the frames that came after it. It takes them for as long
// as each fills the run's next place, and has the first one's headers but for its number and place. It returns how many.
//
// A placed flow has its port to itself, so this is most of a burst, and the streak moves once for it all.
func (s *streak) takeAlike(frames []rx.Frame, data []byte) (taken int) {
	pl := s.flow.placer
	l := &pl.landing
	if len(frames) < 2 || l.to == l.end {
		return 0
	}
	// Only tags may add to its headers.
	first := &frames[0]
	tags := (*headers)(unsafe.Pointer(first.Data)).tagBytes()
	if vmem.Address(data) != vmem.Address(first.Bytes())+uintptr(tags+plainHeaders) {
		return 0
	}
	most := int((min(l.end, s.limit-1) - l.to) / l.groups)
	taken = s.countAlike(first, frames[1:min(len(frames), 1+most)], tags, l.next, pl.buffersEach())

	groups := int32(taken) * l.groups
	l.to += groups
	l.next += uint32(taken) * pl.buffersEach()
	s.number += int64(taken)
	s.lastFrom += groups
	s.position += groups
	s.front.reach = s.position
	s.front.number = s.number
	return taken
}

// tagBytes is for a frame that the short path has taken.
func (h *headers) tagBytes() (bytes uint32) {
	for h.movedBy(bytes).isTag() {
		bytes += vlanTagSize
	}
	return bytes
}

// countAlike counts the frames that follow on from the first, and moves the streak's place past them.
func (s *streak) countAlike(first *rx.Frame, frames []rx.Frame, tags, buffer, buffersEach uint32) int {
	start := (*headers)(unsafe.Pointer(first.Data))
	model := start.movedBy(tags)
	width := uint32(s.position-s.lastFrom) * s.groupWidth
	for i := range frames {
		frame := &frames[i]
		if frame.Flags != rx.Split || frame.Length != first.Length || frame.Buffer != buffer {
			return i
		}
		h := (*headers)(unsafe.Pointer(frame.Data))
		if tags != 0 && h.eight(etherTypeAt) != start.eight(etherTypeAt) {
			return i
		}
		h = h.movedBy(tags)
		// The IP identification, the checksums and the extended sequence number lie between these.
		if h.eight(ipLengthAt-6) != model.eight(ipLengthAt-6) || h.four(fragmentAt) != model.four(fragmentAt) ||
			h.eight(sourceAt) != model.eight(sourceAt) || h.four(portAt) != model.four(portAt) ||
			h.eight(stampAt) != model.eight(stampAt) {
			return i
		}
		place := s.place + width
		if h.word(rtpAt) != s.rtpStart|uint32(s.sequence()+uint16(i)) || h.half(rowsAt) != model.half(rowsAt) ||
			h.word(placeAt) != s.place || uint16(place) > s.rowWidth {
			return i
		}
		if uint16(place) == s.rowWidth {
			place += s.toNextRow
		}
		s.place = place
		buffer += buffersEach
	}
	return len(frames)
}
