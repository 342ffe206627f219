package audio

import (
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// shortestPacket is the least samples for which a hold has room for a packet.
const shortestPacket = 3

// hold keeps a leg's packets that do not go on from its last, for as long as they agree with each
// other. One may be a stray. Two or more are a stream, which is published from its first packet.
type hold struct {
	packets []packet
	count   int
	sizes   sizes
	// samples has those of each packet in turn, from leadBytes up to used.
	samples []byte
	used    int
}

func newHold(samples, frameBytes, maxFrame int) hold {
	return hold{
		packets: vmem.Touched[packet](samples / shortestPacket),
		samples: vmem.Touched[byte](leadBytes + samples*frameBytes + 2*maxFrame),
		used:    leadBytes,
	}
}

func (h *hold) first() *packet { return &h.packets[0] }
func (h *hold) last() *packet  { return &h.packets[h.count-1] }

func (h *hold) hasRoomFor(p *packet) bool {
	return h.count < len(h.packets) && h.used+int(p.bytes) <= len(h.samples)
}

func (h *hold) add(p *packet, samples []byte) {
	if h.count == 0 {
		h.sizes = sizeOf(p)
	}
	h.sizes = h.sizes.with(p)
	h.packets[h.count] = *p
	h.count++
	h.used += copy(h.samples[h.used:], samples)
}

// earliest is the packet with the lowest timestamp.
func (h *hold) earliest() *packet {
	earliest := h.first()
	for i := range h.packets[:h.count] {
		if earliest.samplesTo(&h.packets[i]) < 0 {
			earliest = &h.packets[i]
		}
	}
	return earliest
}

func (h *hold) clear() {
	h.count = 0
	h.used = leadBytes
}
