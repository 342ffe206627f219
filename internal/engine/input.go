package engine

import (
	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/st2110"
)

// Tap is offered each frame that is not UDP, and says whether it took it. It
// runs on the polling thread, so it must neither block nor keep the frame.
type Tap = func(frame []byte) bool

// Input is one receive queue of a core.
type Input struct {
	queue rx.Queue
	tap   unmanaged.Func[Tap]
	// vlan, unless 0, refuses frames that are tagged for another. Untagged
	// frames pass, because some drivers strip the tag and do not say so.
	vlan uint16

	kept    rx.Queue // queue, where the collector cannot miss it
	routes  routes
	placing *Flow // the flow that plans the queue's buffers, if any
	stats   InputStats
	_       cpu.CacheLinePad // another core may own what follows in memory
}

// NewInput returns an input for a queue. vlan may be 0, and tap nil.
func NewInput(permit *unmanaged.Permit, queue rx.Queue, vlan uint16, tap Tap) *Input {
	if tap == nil {
		tap = func([]byte) bool { return false }
	}
	return &Input{queue: queue, tap: unmanaged.Install(permit, tap), vlan: vlan, routes: newRoutes(nil)}
}

// Stats returns the counters. Call it on the input's core, through Core.Do.
func (in *Input) Stats() InputStats { return in.stats }

func (in *Input) drop(reason Reason, now int64, seen [4]uint32) {
	s := &in.stats.Dropped[reason]
	s.Count, s.At, s.Seen = s.Count+1, now, seen
}

// dispatch hands a frame to every leg that wants it.
func (c *Core) dispatch(in *Input, frame *rx.Frame, now int64) {
	var d st2110.Datagram
	fault := d.Parse(frame.Bytes())
	first := in.routes.place(destinationOf(d.Destination, d.Port))
	if fault != st2110.OK || frame.Flags&rx.BadChecksum != 0 || first.flow == nil || in.refusesVLAN(&d) {
		in.discard(frame, &d, fault, first, now)
		return
	}
	// A flow may now read or publish what the short path has put. Frames for no flow of ours leave the batch to grow.
	c.batch.Write()
	taken := false
	for r := first; r != nil; r = r.next {
		if r.leg.acceptsSource(d.Source) {
			taken, r.leg.streak.source = true, d.Source
			r.flow.receive(r.leg, d.Payload, now)
			c.queue(r.flow)
		}
	}
	for r := first; r != nil && !taken; r = r.next {
		r.flow.note(&r.flow.stats.Dropped[WrongSource], now, [4]uint32{d.Source, uint32(r.leg.id)})
	}
}

func (in *Input) refusesVLAN(d *st2110.Datagram) bool {
	return in.vlan != 0 && d.VLANs != [2]uint16{} && d.VLANs[0] != in.vlan && d.VLANs[1] != in.vlan
}

// discard counts a frame that no flow can use.
func (in *Input) discard(frame *rx.Frame, d *st2110.Datagram, fault st2110.Fault, first *route, now int64) {
	reason := BadChecksum
	switch {
	case in.refusesVLAN(d):
		in.drop(WrongVLAN, now, [4]uint32{uint32(d.VLANs[0])})
		return
	case fault == st2110.NotUDP:
		if !unmanaged.CallOn(in.tap, frame.Bytes()) {
			in.drop(NotUDP, now, [4]uint32{})
		}
		return
	case first.handTo != 0:
		frame.HandTo = first.handTo
		in.stats.HandedOn++
		return
	case first.flow == nil && d.Port != 0:
		in.drop(NoFlow, now, [4]uint32{d.Destination, uint32(d.Port)})
		return
	case fault == st2110.Fragment:
		reason = Fragment
	case fault == st2110.Truncated:
		reason = Truncated
	case fault != st2110.OK:
		reason = Malformed
	}
	seen, counted := [4]uint32{frame.Length, frame.Length + uint32(d.Missing)}, false
	for r := first; r != nil && r.flow != nil; r = r.next {
		if r.leg.acceptsSource(d.Source) {
			counted = true
			r.flow.noteArrival(r.leg, now)
			r.flow.note(&r.flow.stats.Dropped[reason], now, seen)
		}
	}
	if !counted {
		in.drop(reason, now, seen)
	}
}
