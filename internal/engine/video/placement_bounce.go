package video

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// bounced is a packet whose place the device still holds.
type bounced struct {
	keptPacket
	picture pictureRef
	extent  extent
	fresh   bool
}

// bounceQueue has room for a packet for each buffer that the device can hold.
type bounceQueue struct {
	packets     []bounced
	first, size int
}

func newBounceQueue(packets, maxFrame int) bounceQueue {
	q := bounceQueue{packets: vmem.Touched[bounced](packets)}
	memory := vmem.Touched[byte](packets * maxFrame)
	for i := range q.packets {
		q.packets[i].udp = memory[i*maxFrame:][:0:maxFrame]
	}
	return q
}

func (pl *placer) bounceLater(p *picture, a *arrival, fresh bool) {
	q := &pl.bounce
	b := &q.packets[(q.first+q.size)%len(q.packets)]
	if q.size == len(q.packets) || !b.fits(a) {
		pl.flow.stats.Drop(rtp.TooScattered, a.at, rtp.Seen{})
		return
	}
	b.copyFrom(a)
	b.picture.set(p)
	b.extent = a.extent
	b.fresh = fresh
	q.size++
	p.bounced = max(p.bounced, a.highest)
	p.last = a.at
}

// unbounce stores the waiting packets whose places the device has given back.
func (pl *placer) unbounce(now int64) {
	stats := &pl.flow.stats
	for q := &pl.bounce; q.size > 0; q.size-- {
		b := &q.packets[q.first]
		p := b.picture.get()
		if p.state == filling && pl.holdsAny(p.index, b.extent.lowest, b.extent.highest) {
			return
		}
		q.first = (q.first + 1) % len(q.packets)
		a := b.arrival()
		a.at = now
		var misfit int
		a.extent, misfit = pl.geometry.measure(&a.Packet)
		switch {
		case p.state == filling && misfit < 0 && a.extent == b.extent: // the numbering of rows may have changed
			pl.flow.store(p, &a, b.fresh)
		case p.state == complete:
			stats.Duplicate++
		default:
			stats.Drop(rtp.Late, now, rtp.Seen{})
		}
	}
}
