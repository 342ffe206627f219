package engine

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/st2110"
)

// dispatch is the general path: it hands a frame to every leg that wants it, but for the first, which the short path has served.
func (c *Core) dispatch(in *Input, frame *rx.Frame, served int, now int64) {
	var d st2110.Datagram
	fault := d.Parse(frame.Bytes())
	first := in.routes.all.Find(rx.NewDestination(d.Destination, d.Port))
	usable := fault == st2110.OK && frame.Flags&rx.BadChecksum == 0 && !in.refusesVLAN(&d)
	if flow := in.routes.placing; flow != nil {
		var leg *video.Leg
		if usable && first != nil && first.isPlain() && first.leg.AcceptsSource(d.Source) {
			leg = first.video
		}
		if c.video.TakePlaced(flow, leg, frame, &d, now) {
			return
		}
	}
	if usable && first == nil && in.isPTP(&d) {
		c.takePTP(in, frame, now)
		return
	}
	if !usable || first == nil || first.kind == toOtherCore {
		in.discard(frame, &d, fault, first, now)
		return
	}
	for range served {
		first = first.next
	}
	taken := false
	for r := first; r != nil; r = r.next {
		if !r.leg.AcceptsSource(d.Source) {
			continue
		}
		taken = true
		if r.admits(&d, now) {
			c.deliver(r, &d, now)
		}
	}
	for r := first; r != nil && !taken; r = r.next {
		if r.hasFlow() {
			r.refuseSource(d.Source, now)
		}
	}
}

func (c *Core) deliver(r *route, d *st2110.Datagram, now int64) {
	switch r.kind {
	case toVideo:
		c.video.Take(r.video, d, now)
	case toAudio:
		r.audio.Take(d, now)
	default:
		r.ancillary.Take(d, now)
	}
}

// discard counts a frame that no flow of this core can use.
func (in *Input) discard(frame *rx.Frame, d *st2110.Datagram, fault st2110.Fault, first *route, now int64) {
	switch {
	case in.refusesVLAN(d):
		in.drop(rtp.WrongVLAN, now, rtp.Seen{VLAN: d.VLANs[0]})
	case fault == st2110.NotUDP:
		if !unmanaged.CallOn(in.tap, frame.Bytes()) {
			in.drop(rtp.NotUDP, now, rtp.Seen{})
		}
	case first != nil && first.kind == toOtherCore:
		frame.HandTo = first.core + 1
		in.stats.HandedOn++
	case first == nil && d.Port != 0:
		in.drop(rtp.NoFlow, now, rtp.Seen{Address: d.Destination, Port: d.Port})
	default:
		in.discardDamaged(frame, d, damage(fault), first, now)
	}
}

func damage(fault st2110.Fault) rtp.Reason {
	switch fault {
	case st2110.OK:
		return rtp.BadChecksum
	case st2110.Fragment:
		return rtp.Fragment
	case st2110.Truncated:
		return rtp.Truncated
	}
	return rtp.Malformed
}

// discardDamaged counts a frame for its flows if its address can be read, and otherwise for the input.
func (in *Input) discardDamaged(frame *rx.Frame, d *st2110.Datagram, reason rtp.Reason, first *route, now int64) {
	seen := rtp.Seen{Length: frame.Length, StatedLength: frame.Length + uint32(d.Missing)}
	counted := false
	for r := first; r != nil; r = r.next {
		if r.hasFlow() && r.leg.AcceptsSource(d.Source) {
			counted = true
			r.dropDamaged(reason, now, seen)
		}
	}
	if !counted {
		in.drop(reason, now, seen)
	}
}
