package video

import (
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// model is a packet that a streak has taken. Most senders make at most two kinds, which differ in length. Packets of a
// kind differ only in their number and place, so takeLikeModels has only to compare them. The words are as their bytes lie in the frame.
type model struct {
	frameLength uint32 // 0 while there is no model
	// Its pixels, in bytes, in groups and along a row.
	length uint32
	groups int32
	width  uint32

	tags      uint64 // or 0
	ip        uint64 // from ipLengthAt
	udpAndRTP uint64 // from udpLengthAt
	// optional is the bytes of RTP's optional parts. The word at extensionAt has the extension's length, if there is one.
	optional, extensionAt, extension uint32
	// crosses is true if it has two row headers, and false if it has one.
	crosses bool
}

// The bits of those words that must be as in the model.
const (
	ipBits        = 0xff00ff3f0000ffff // the length, the fragment and the protocol
	udpAndRTPBits = 0x0000ffff0000ffff // the length, and RTP's first two bytes
)

// learnModel is given the packet that the streak has just taken, and the parts that were found in it.
func (s *streak) learnModel(frame *rx.Frame, h *headers, optional uint32, data []byte) {
	if frame.Length == s.models[0].frameLength || frame.Length == s.models[1].frameLength {
		return
	}
	furtherRows := (vmem.Address(data) - vmem.Address(h[:]) - uintptr(optional) - plainHeaders) / rowHeaderSize
	if furtherRows > 1 || len(data) < pixels.LeastAppend {
		return
	}
	// The first kind keeps its place for the whole streak.
	m := &s.models[0]
	if m.frameLength != 0 {
		m = &s.models[1]
	}
	m.frameLength = frame.Length
	m.length = uint32(len(data))
	m.groups = s.position - s.lastFrom
	m.width = uint32(m.groups) * s.groupWidth
	m.crosses = furtherRows == 1

	first := (*headers)(unsafe.Pointer(frame.Data))
	tagBytes := vmem.Address(h[:]) - vmem.Address(first[:])
	m.tags = first.eight(etherTypeAt) & (1<<(8*tagBytes) - 1)
	m.ip = h.eight(ipLengthAt) & ipBits
	m.udpAndRTP = h.eight(udpLengthAt) & udpAndRTPBits
	m.optional = optional
	m.extensionAt = stampAt // which is compared anyway
	if start := h.word(rtpAt); start&extensionBit != 0 {
		m.extensionAt = optionalAt + csrcBytes(start)
	}
	m.extension = h.movedBy(m.extensionAt).four(0)
}

// prepareModels says what takeLikeModels must leave to takeOn, which has just taken a packet.
func (s *streak) prepareModels(fresh bool) {
	front := s.front
	if fresh {
		front.appendable = 0
		if s.cursor.IsAt(front.reach) {
			front.appendable = front.largest
		}
	}
	s.modelsEnd = s.limit
	if front.grows {
		s.modelsEnd = min(s.modelsEnd, front.sliceEnd)
	}
	if s.compares {
		s.modelsEnd = min(s.modelsEnd, s.sampler.border+1)
	}
}

func (s *streak) forgetModels() {
	for i := range s.models {
		s.models[i].frameLength = 0
	}
}
