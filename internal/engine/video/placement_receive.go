package video

import (
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/st2110"
)

// TakePlaced sees each frame of the general path on a queue whose buffers a flow plans. l is nil
// unless d is a sound datagram for that leg of the flow. It takes the frame if its pixels came as planned.
// Otherwise it makes the frame whole, for the caller to dispatch.
func (a *Assembler) TakePlaced(f *Flow, l *Leg, frame *rx.Frame, d *st2110.Datagram, now int64) (taken bool) {
	pl := f.placer
	f.endStreaks()
	packet := arrival{leg: l, udp: d.Payload, at: now, source: d.Source}
	if frame.Flags&rx.Split != 0 {
		// Only the headers are at frame.Data. What follows them is readable, but stale.
		place := &pl.place
		*place, _ = pl.plan.Find(frame.Buffer, pl.plan.OldestRun)
		*pl.plan.Done(frame.Buffer) = true
		taken = l != nil && pl.isAsPlanned(&packet, place)
		if taken {
			packet.landed = place
			packet.Data = place.Bytes()
		} else {
			copy(frame.Bytes()[frame.Length-place.Length:], place.Bytes())
			frame.Flags &^= rx.Split
		}
	}
	pl.releaseDone()
	if !taken {
		if pl.inStep {
			pl.retract()
		}
		pl.unbounce(now)
	}
	if d.Payload != nil {
		// Capacities run to the frame's end, so they tell where a part starts.
		pl.lowerHeaders = int(frame.Length) - cap(d.Payload)
	}
	if taken {
		f.noteArrival(l, now)
		f.receiveRows(&packet)
	}
	a.schedule(f)
	return taken
}

// isAsPlanned parses a split frame, and reports whether its pixels are exactly those that its place was posted for.
func (pl *placer) isAsPlanned(a *arrival, place *rx.Buffer) bool {
	const padding = 0x20 // its length is in the payload, which we do not read
	var packet st2110.Packet
	fault := packet.Parse(a.udp)
	unmanaged.Store(&a.Packet, packet)
	if fault != st2110.OK || a.udp[0]&padding != 0 || a.PayloadType != a.leg.PayloadType {
		return false
	}
	if cap(a.Data) != int(place.Length) || len(a.Data) != int(place.Length) {
		return false
	}
	misfit := pl.flow.measure(a)
	return misfit < 0 && a.ordered && a.from == place.From
}

// accept takes a packet for an open picture.
func (pl *placer) accept(p *picture, a *arrival, fresh bool) {
	// A packet that ends in padding, or whose runs are out of order, cannot be placed.
	headers := len(a.udp) - len(a.Data)
	if a.ordered && (a.landed != nil || cap(a.udp)-cap(a.Data) == headers) {
		pl.observe(p.index, cut{span{a.from, a.to}, a.to - a.from, int32(pl.lowerHeaders + headers)})
	} else {
		pl.expected = cursor{}
	}
	switch {
	case pl.holdsAny(p.index, a.lowest, a.highest):
		pl.inStep = false
		pl.bounceLater(p, a, fresh)
	case a.landed != nil && a.landed.Slot == p.slot && p.got.addIfMissing(a.from, a.to):
		pl.flow.stats.InPlace++
		pl.flow.stored(p, a)
	default:
		pl.inStep = false
		pl.flow.store(p, a, fresh)
	}
}

// observe learns from packets of a grain, and notes how far the stream has come.
func (pl *placer) observe(index uint64, c cut) {
	known := pl.packing.observe(c, pl.geometry.groups)
	next := pl.cursorAt(index, c.to)
	switch {
	case !known:
		pl.expected = cursor{}
	case pl.expected.isBefore(next) || (cursor{pl.window.next, 0}).isBefore(pl.expected):
		pl.expected = next
	}
}
