package video

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/st2110"
)

// arrival is a packet whose row headers fit the picture, on its way along the general path.
type arrival struct {
	st2110.Packet
	extent
	leg    *Leg
	udp    []byte // what Packet was parsed from
	at     int64
	source uint32
	mark   mark
	// rival is true if it continues another run than its leg's.
	rival bool
	// landed is where the device has put its pixels, or nil if they follow its headers.
	landed *rx.Buffer
}

func (a *arrival) key() rtp.Key {
	return rtp.Key{Stamp: a.Timestamp - a.leg.ClockOffset, Field: a.field, Valid: true}
}

// receive takes the payload of a UDP packet that is addressed to a leg.
func (f *Flow) receive(l *Leg, d *st2110.Datagram, now int64) {
	f.noteArrival(l, now)
	a := arrival{leg: l, udp: d.Payload, at: now, source: d.Source}
	if fault := a.Parse(d.Payload); fault != st2110.OK || a.PayloadType != l.PayloadType {
		f.reject(&a, fault)
		return
	}
	if row, found := l.rowRange.startsElsewhere(&a.Packet, &f.geometry); found {
		f.stats.Note(&f.stats.RowsFrom[l.rowRange.field&1], now, rtp.Seen{Row: uint32(row)})
	}
	if misfit := f.measure(&a); misfit >= 0 || a.groups == 0 {
		f.rejectRows(&a, misfit)
		return
	}
	f.receiveRows(&a)
}

func (f *Flow) noteArrival(l *Leg, now int64) {
	f.endStreaks()
	f.stats.Arrived(&l.Leg, now)
}

// measure gives a packet its extent. It returns the number of a row header that does not fit, or -1.
func (f *Flow) measure(a *arrival) (misfit int) {
	if f.geometry.scan != st2110.Progressive && f.rows.learn(&a.leg.lastRow, &a.Packet) {
		f.window.failMisnumbered()
	}
	a.extent, misfit = f.geometry.measure(&a.Packet)
	return misfit
}

func (f *Flow) receiveRows(a *arrival) {
	l := a.leg
	if l.shutsOut(a) {
		f.dropOtherSender(a)
		return
	}
	p := l.picture.get()
	rewinds := f.mayRewind(a)
	if p.Key != a.key() || a.SSRC != l.ssrc || rewinds {
		p = f.identify(a, rewinds)
	}
	if p != nil {
		f.accept(p, a)
	}
}

// accept takes a packet whose picture is known.
func (f *Flow) accept(p *picture, a *arrival) {
	l := a.leg
	d := &p.deliveries[l.ID]
	if p.epoch == 0 {
		d.ended = d.ended || a.Marker
		if a.source == l.run.source {
			f.numbering.RecordUnused(&l.Leg, a.Sequence)
		}
		f.dropOtherSender(a)
		return
	}
	if d.ended {
		f.watchForLoop(a)
	}
	if !l.number(p, a) {
		return
	}
	fresh := l.record(p, a)
	if p.state == refused {
		f.discard(a, p.reason)
		return
	}
	l.strange = false
	switch {
	case f.pair != nil && !f.pair.check(p, a):
	case f.pair == nil && p.state == filling && f.contradicts(p, a, a.from+a.groups/2):
		f.conflict(p, a)
	case p.state == complete:
		f.duplicate(a)
	case p.state != filling:
		f.discard(a, rtp.Late)
	case f.placer != nil:
		f.placer.accept(p, a, fresh)
	default:
		f.store(p, a, fresh)
	}
}

// contradicts reports whether a picture has other pixels at a point of a packet.
func (f *Flow) contradicts(p *picture, a *arrival, point int32) bool {
	if !a.ordered || !f.window.hasPixels(p, point) {
		return false
	}
	g := &f.geometry
	row := int(point / g.rowGroups)
	return !p.canvas.Holds(g.grainRow(row), g.offset(row, point), a.Data[g.bytes(point-a.from):][:g.groupBytes])
}

// conflict is for two pictures with one timestamp. Neither can be trusted.
func (f *Flow) conflict(p *picture, a *arrival) {
	f.stats.Drop(rtp.Conflict, a.at, rtp.Seen{})
	if p.state == filling {
		f.window.withdraw(p)
	}
}

// store writes a packet's pixels into an open picture. fresh says that no leg has brought its number before.
func (f *Flow) store(p *picture, a *arrival, fresh bool) {
	switch f.painter.paint(p, a, fresh) {
	case painted:
		f.stored(p, a)
	case alreadyThere:
		f.duplicate(a)
	case tooScattered:
		f.stats.Drop(rtp.TooScattered, a.at, rtp.Seen{})
	case otherPixels:
		f.conflict(p, a)
	}
}

// stored counts a packet whose pixels are in the slot.
func (f *Flow) stored(p *picture, a *arrival) {
	f.stats.Placed++
	f.stats.LastPlacedAt = a.at
	f.stats.Legs[a.leg.ID].LastUsefulAt = a.at
	f.numbering.notePacketSize(a.groups)
	p.last = a.at
	p.packets++
	d := &p.deliveries[a.leg.ID]
	d.broughtTo = max(d.broughtTo, a.highest)
	if a.Marker {
		p.marked = true
		p.endMarked = p.endMarked || a.to == f.geometry.groups
		if !f.geometry.endsField(a.to) {
			p.earlyAt = a.to
		}
	}
	if p.got.prefix() >= p.sliceEnd {
		f.window.review(p, a.at)
	}
}
