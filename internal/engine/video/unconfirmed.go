package video

import (
	"math"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// keptPacket is a copy of a packet, which outlasts its frame.
type keptPacket struct {
	leg *Leg // nil when the place is free
	at  int64
	udp []byte
}

// fits reports whether there is room for a packet.
func (k *keptPacket) fits(a *arrival) bool { return len(a.udp) <= cap(k.udp) }

// copyFrom keeps a packet, whose pixels may lie apart from its headers.
func (k *keptPacket) copyFrom(a *arrival) {
	udp := k.udp[:len(a.udp)]
	copy(udp, a.udp)
	if a.landed != nil {
		copy(udp[len(udp)-len(a.Data):], a.Data)
	}
	unmanaged.Store(k, keptPacket{leg: a.leg, at: a.at, udp: udp})
}

// arrival parses the packet again. It has no extent yet.
func (k *keptPacket) arrival() arrival {
	a := arrival{leg: k.leg, udp: k.udp, at: k.at}
	a.Parse(k.udp)
	return a
}

// firstPacket is the first of a picture that nothing predicted. It waits
// for a second, so that one stray timestamp moves no clock and takes no slot.
type firstPacket struct {
	keptPacket
	key      rtp.Key
	ssrc     uint32
	sequence uint16
}

func (w *firstPacket) isOf(key rtp.Key, ssrc uint32) bool {
	return w.leg != nil && w.key == key && w.ssrc == ssrc
}

// take gives up the packet, if it is of a picture.
func (w *firstPacket) take(key rtp.Key, ssrc uint32) (a arrival, found bool) {
	if !w.isOf(key, ssrc) {
		return a, false
	}
	a = w.arrival()
	unmanaged.Store(&w.leg, nil)
	return a, true
}

// unconfirmed has two places, so that a stray cannot push out a true first packet.
type unconfirmed [2]firstPacket

func newUnconfirmed(maxFrame int) (u unconfirmed) {
	for i := range u {
		u[i].udp = vmem.Touched[byte](maxFrame)
	}
	return u
}

// confirmedBy reports whether a different packet of the same picture waits, and when the picture began.
func (u *unconfirmed) confirmedBy(key rtp.Key, a *arrival) (began int64, confirmed bool) {
	for i := range u {
		if waiting := &u[i]; waiting.isOf(key, a.SSRC) && waiting.sequence != uint16(a.Sequence) {
			return waiting.at, true
		}
	}
	return a.at, false
}

func (u *unconfirmed) keep(stats *Stats, key rtp.Key, a *arrival) {
	if u[0].isOf(key, a.SSRC) || u[1].isOf(key, a.SSRC) {
		stats.Duplicate++
		return
	}
	place := &u[0]
	if place.leg != nil && (u[1].leg == nil || u[1].at < place.at) {
		place = &u[1]
	}
	if place.leg != nil || !place.fits(a) {
		stats.Drop(rtp.Stray, a.at, rtp.Seen{})
	}
	if place.fits(a) {
		place.copyFrom(a)
		place.key = key
		place.ssrc = a.SSRC
		place.sequence = uint16(a.Sequence)
	}
}

func (u *unconfirmed) dropAll(stats *Stats) { u.expire(stats, 0, math.MaxInt64) }

// expire drops the packets that no other has confirmed within a time.
func (u *unconfirmed) expire(stats *Stats, within, now int64) {
	for i := range u {
		if waiting := &u[i]; waiting.leg != nil && rtp.Abs(now-waiting.at) > within {
			unmanaged.Store(&waiting.leg, nil)
			stats.Drop(rtp.Stray, waiting.at, rtp.Seen{})
		}
	}
}
