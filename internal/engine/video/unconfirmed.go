package video

import (
	"math"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// keptPacket is a copy of a packet, which outlasts its frame.
type keptPacket struct {
	leg    *Leg // nil when the place is free
	at     int64
	source uint32
	udp    []byte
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
	unmanaged.Store(k, keptPacket{leg: a.leg, at: a.at, source: a.source, udp: udp})
}

// arrival parses the packet again. It has no extent yet.
func (k *keptPacket) arrival() arrival {
	a := arrival{leg: k.leg, udp: k.udp, at: k.at, source: k.source}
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
	mark     mark // as if its picture were the first
}

func (w *firstPacket) isOf(a *arrival) bool {
	return w.leg != nil && w.key == a.key() && w.ssrc == a.SSRC
}

// goesWith reports whether it is of a packet's picture, and no stray that happens to have its timestamp.
func (w *firstPacket) goesWith(a *arrival) bool {
	if !w.isOf(a) || w.leg == a.leg && w.source != a.source {
		return false
	}
	if uint16(a.Sequence) == w.sequence+1 {
		return true // whatever the order of its rows
	}
	f := a.leg.flow
	later := *a
	later.mark = mark{from: int64(a.from), to: int64(a.to)}
	_, fits := f.numbering.after(w.mark, w.sequence, &later)
	// The other leg may have numbers of its own.
	return fits || w.leg != a.leg && rtp.Abs(a.at-w.at) < f.timeline.Period/2
}

// take gives up the packet.
func (w *firstPacket) take() arrival {
	a := w.arrival()
	unmanaged.Store(&w.leg, nil)
	return a
}

func (w *firstPacket) drop(stats *Stats, reason rtp.Reason) {
	unmanaged.Store(&w.leg, nil)
	stats.Drop(reason, w.at, rtp.Seen{SSRC: w.ssrc, Address: w.source})
}

// unconfirmed has two places, so that a stray cannot push out a true first packet.
type unconfirmed [2]firstPacket

func newUnconfirmed(maxFrame int) (u unconfirmed) {
	for i := range u {
		u[i].udp = vmem.Touched[byte](maxFrame)
	}
	return u
}

// confirmedBy reports whether another part of a packet's picture waits. It returns the time and
// the sequence number with which the picture began, as far as the packet's own leg shows.
func (u *unconfirmed) confirmedBy(a *arrival) (began int64, sequence uint32, confirmed bool) {
	began, sequence = a.at, a.Sequence
	for i := range u {
		if waiting := &u[i]; waiting.goesWith(a) && waiting.mark.from != int64(a.from) {
			confirmed = true
			began = min(began, waiting.at)
			if waiting.leg == a.leg {
				sequence = uint32(waiting.sequence)
			}
		}
	}
	return began, sequence, confirmed
}

func (u *unconfirmed) keep(stats *Stats, a *arrival) {
	for i := range u {
		if u[i].leg == a.leg && u[i].goesWith(a) {
			stats.Duplicate++
			return
		}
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
		place.key = a.key()
		place.ssrc = a.SSRC
		place.sequence = uint16(a.Sequence)
		place.mark = mark{from: int64(a.from), to: int64(a.to)}
	}
}

func (u *unconfirmed) dropLeg(stats *Stats, l *Leg) {
	for i := range u {
		if u[i].leg == l {
			u[i].drop(stats, rtp.OtherSender)
		}
	}
}

func (u *unconfirmed) dropAll(stats *Stats) { u.expire(stats, 0, math.MaxInt64) }

// expire drops the packets that no other has confirmed within a time.
func (u *unconfirmed) expire(stats *Stats, within, now int64) {
	for i := range u {
		if waiting := &u[i]; waiting.leg != nil && rtp.Abs(now-waiting.at) > within {
			waiting.drop(stats, rtp.Stray)
		}
	}
}
