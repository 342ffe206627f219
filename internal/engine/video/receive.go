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
	leg *Leg
	udp []byte // what Packet was parsed from
	at  int64
	// landed is where the device has put its pixels, or nil if they follow its headers.
	landed *rx.Buffer
}

// receive takes the payload of a UDP packet that is addressed to a leg.
func (f *Flow) receive(l *Leg, udp []byte, now int64) {
	f.noteArrival(l, now)
	a := arrival{leg: l, udp: udp, at: now}
	if fault := a.Parse(udp); fault != st2110.OK || a.PayloadType != l.PayloadType {
		f.reject(&a, fault)
		return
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
	p := l.picture.get()
	if p.Key != l.keyOf(&a.Packet, a.extent) || a.SSRC != l.ssrc {
		p = f.identify(a)
	}
	if p != nil {
		l.streak.position = a.to
		f.accept(p, a)
	}
}

// accept takes a packet whose picture is known.
func (f *Flow) accept(p *picture, a *arrival) {
	fresh, fits := f.numbering.count(p, a, p.epoch == f.follower.Epoch)
	switch {
	case p.state != filling:
		f.acceptSettled(p, a, fits)
	case f.placer != nil:
		f.placer.accept(p, a, fresh)
	default:
		f.store(p, a, fresh)
	}
}

// store writes a packet's pixels into an open picture. fresh says that no leg has brought its number before.
func (f *Flow) store(p *picture, a *arrival, fresh bool) {
	switch f.painter.paint(p, a, fresh) {
	case painted:
		f.stored(p, a)
	case alreadyThere:
		f.stats.Duplicate++
	case tooScattered:
		f.stats.Drop(rtp.TooScattered, a.at, rtp.Seen{})
	case otherPixels:
		f.stats.Drop(rtp.Conflict, a.at, rtp.Seen{})
		f.window.fail(p)
	}
}

// stored counts a packet whose pixels are in the slot.
func (f *Flow) stored(p *picture, a *arrival) {
	f.stats.Placed++
	f.stats.LastPlacedAt = a.at
	f.numbering.notePacketSize(a.groups)
	p.last = a.at
	p.packets++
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

// acceptSettled counts a packet whose picture takes no more.
func (f *Flow) acceptSettled(p *picture, a *arrival, fits bool) {
	switch p.state {
	case complete:
		f.stats.Duplicate++
		if !fits && len(f.legs) == 1 && !f.timeline.ClockAgrees && p.Key != f.timeline.Newest.Key {
			// No copy of ours has this number: the sender has restarted with timestamps that it used before.
			p.Valid = false
			a.leg.picture.clear()
		}
	case refused:
		f.stats.Drop(p.reason, a.at, rtp.Seen{SSRC: a.SSRC})
	default:
		f.stats.Drop(rtp.Late, a.at, rtp.Seen{})
	}
}

// reject counts a packet that is not the SDP's video.
func (f *Flow) reject(a *arrival, fault st2110.Fault) {
	l := a.leg
	isRTP := a.PayloadType != 0 || a.Timestamp != 0 || fault == st2110.OK
	switch {
	case isRTP && a.PayloadType != l.PayloadType:
		f.stats.Drop(rtp.WrongPayloadType, a.at, rtp.Seen{PayloadType: a.PayloadType, Leg: uint8(l.ID)})
	case fault == st2110.NotVideo:
		f.stats.Drop(rtp.NotVideo, a.at, rtp.Seen{})
	default:
		f.stats.Drop(rtp.Malformed, a.at, rtp.Seen{})
	}
	if isRTP && a.SSRC == l.ssrc {
		f.numbering.RecordUnused(&l.Leg, a.Sequence)
	}
}

// rejectRows counts a packet with a row header that does not fit or, if misfit is -1, without pixels.
func (f *Flow) rejectRows(a *arrival, misfit int) {
	l := a.leg
	f.numbering.RecordUnused(&l.Leg, a.Sequence)
	if misfit >= 0 {
		h := a.Row(misfit)
		seen := rtp.Seen{Row: uint32(h.Row), Pixel: uint32(h.Offset), Length: uint32(h.Length), Field: uint8(h.Field)}
		f.stats.Drop(rtp.Misfit, a.at, seen)
		return
	}
	f.stats.Drop(rtp.Empty, a.at, rtp.Seen{})
	if p := l.picture.get(); a.Marker && p.state == filling && p.Stamp == a.Timestamp-l.ClockOffset {
		p.marked = true
		f.window.review(p, a.at)
	}
}
