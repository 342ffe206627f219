package engine

import (
	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/internal/engine/rtp"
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

	takesPTP bool
	ptp      unmanaged.Func[PTPTap]

	kept      rx.Queue // queue, where the collector cannot miss it
	routes    routes
	observers observers
	stats     InputStats
	_         cpu.CacheLinePad // another core may own what follows in memory
}

// NewInput returns an input for a queue. vlan may be 0, and tap nil.
func NewInput(permit *unmanaged.Permit, queue rx.Queue, vlan uint16, tap Tap) *Input {
	if tap == nil {
		tap = func([]byte) bool { return false }
	}
	return &Input{queue: queue, tap: unmanaged.Install(permit, tap), vlan: vlan, routes: newRoutes(0, 0, nil)}
}

// Stats returns the counters. Call it on the input's core, through Core.Do.
func (in *Input) Stats() InputStats { return in.stats }

// SetQueue has an input read another queue. Once it returns nil, the old one is not in use.
func (c *Core) SetQueue(input int, queue rx.Queue) error {
	in := c.inputs[input]
	err := c.Do(func() { unmanaged.Store(&in.queue, queue) })
	if err == nil {
		in.kept = queue
	}
	return err
}

// discardBacklog drops what has gathered in an input's queue before the core runs. Nothing tells
// how old those frames are, and a queue that overflowed would pass for loss on the network.
func (in *Input) discardBacklog() {
	const deepestQueue = 1 << 16 // so that a port at line rate cannot hold up the start
	if in.routes.placing != nil {
		return // its frames are accounted for one by one
	}
	for range deepestQueue / rx.BurstSize {
		if frames, _ := in.queue.Receive(); len(frames) == 0 {
			return
		}
	}
}

func (in *Input) drop(reason rtp.Reason, now int64, seen rtp.Seen) {
	s := &in.stats.Dropped[reason]
	*s = rtp.Sighting{Count: s.Count + 1, At: now, Seen: seen}
}

func (in *Input) refusesVLAN(d *st2110.Datagram) bool {
	return in.vlan != 0 && d.VLANs != [2]uint16{} && d.VLANs[0] != in.vlan && d.VLANs[1] != in.vlan
}
