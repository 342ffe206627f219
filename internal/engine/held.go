package engine

import (
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/st2110"
)

// heldPacket is the first packet of a picture that nothing predicted. It waits
// for a second, so that one stray timestamp moves no clock and takes no slot.
type heldPacket struct {
	leg  *leg // nil when the place is free
	key  key
	ssrc uint32
	wire uint16
	at   int64
	udp  []byte
}

// heldPackets has two places, so that a stray cannot push out a true first packet.
type heldPackets [2]heldPacket

func (h *heldPackets) init(maxFrame int) {
	for i := range h {
		h[i].udp = vmem.Touched[byte](maxFrame)
	}
}

// confirms reports whether a different packet of the same picture is held, and when the picture began.
func (h *heldPackets) confirms(k key, packet *st2110.Packet, now int64) (began int64, confirmed bool) {
	for i := range h {
		if held := &h[i]; held.leg != nil && held.key == k && held.ssrc == packet.SSRC && held.wire != uint16(packet.Sequence) {
			return held.at, true
		}
	}
	return now, false
}

func (h *heldPackets) keep(f *Flow, l *leg, k key, packet *st2110.Packet, udp []byte, now int64) {
	for i := range h {
		if h[i].leg != nil && h[i].key == k && h[i].ssrc == packet.SSRC {
			f.stats.Duplicate++
			return
		}
	}
	place := &h[0]
	if place.leg != nil && (h[1].leg == nil || h[1].at < place.at) {
		place = &h[1]
	}
	if place.leg != nil || len(udp) > cap(place.udp) {
		f.drop(Stray, now)
	}
	if len(udp) <= cap(place.udp) {
		unmanaged.Store(place, heldPacket{l, k, packet.SSRC, uint16(packet.Sequence), now, f.keepCopy(place.udp, udp, packet)})
	}
}

// release hands a new picture the packet that was held for it.
func (h *heldPackets) release(f *Flow, p *picture, ssrc uint32) {
	for i := range h {
		held := &h[i]
		if held.leg == nil || held.key != p.key || held.ssrc != ssrc {
			continue
		}
		l := held.leg
		unmanaged.Store(&held.leg, nil)
		var packet st2110.Packet
		packet.Parse(held.udp)
		// Measure again: the numbering of rows may have changed since.
		if at, misfit := f.shape.measure(&packet); misfit >= 0 {
			f.rejectRows(l, &packet, misfit, held.at)
		} else {
			f.turnTo(l, p, &packet, held.at)
			f.acceptHeld(l, p, &packet, at, held)
		}
	}
}

// expire drops the packets that no other has confirmed.
func (h *heldPackets) expire(f *Flow, now int64) {
	for i := range h {
		if held := &h[i]; held.leg != nil && abs(now-held.at) > f.clock.period+f.wait {
			unmanaged.Store(&held.leg, nil)
			f.drop(Stray, held.at)
		}
	}
}

// acceptHeld accepts a held packet in the midst of another, whose place is not its own.
func (f *Flow) acceptHeld(l *leg, p *picture, packet *st2110.Packet, at extent, held *heldPacket) {
	if z := f.placer; z != nil && z.landed != nil {
		landed := z.landed
		unmanaged.Store(&z.landed, nil)
		f.accept(l, p, packet, at, held.udp, held.at)
		unmanaged.Store(&z.landed, landed)
		return
	}
	f.accept(l, p, packet, at, held.udp, held.at)
}
