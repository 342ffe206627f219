package video

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

func (f *Flow) duplicate(a *arrival) {
	f.stats.Duplicate++
	f.stats.Legs[a.leg.ID].LastUsefulAt = a.at
}

func (f *Flow) dropOtherSender(a *arrival) {
	f.stats.Drop(rtp.OtherSender, a.at, rtp.Seen{SSRC: a.SSRC, Address: a.source})
}

// discard drops a packet of the sender that is followed, and notes when a whole picture goes that way.
func (f *Flow) discard(a *arrival, reason rtp.Reason) {
	l := a.leg
	f.stats.Drop(reason, a.at, rtp.Seen{})
	// A copy that is too late or too early costs no picture while the other leg delivers.
	isCopy := (reason == rtp.Late || reason == rtp.Stray) && f.pair != nil && !f.stats.LegDown(1-l.ID) && !f.pair.Distrusts(1-l.ID)
	if l.discarded.fills(a, &f.geometry) && !isCopy {
		f.stats.Note(&f.stats.Discarded, a.at, rtp.Seen{Reason: reason})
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
	if isRTP && a.SSRC == l.ssrc && a.source == l.run.source {
		f.numbering.RecordUnused(&l.Leg, a.Sequence)
	}
}

// rejectRows counts a packet with a row header that does not fit or, if misfit is -1, without pixels.
func (f *Flow) rejectRows(a *arrival, misfit int) {
	l := a.leg
	if a.source == l.run.source {
		f.numbering.RecordUnused(&l.Leg, a.Sequence)
	}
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
