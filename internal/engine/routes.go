package engine

import (
	"github.com/ingestd/ingestd/internal/engine/ancillary"
	"github.com/ingestd/ingestd/internal/engine/audio"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video"
)

// routeKind says who takes a route's packets. Each essence has a kind, and a field in route.
type routeKind uint8

const (
	toOtherCore routeKind = iota
	toVideo
	toAudio
	toAncillary
)

// route leads from a destination to one leg. Legs that share a destination are chained.
type route struct {
	kind routeKind
	core uint16
	leg  *rtp.Leg
	// stats is the counters of a flow of audio or data.
	stats     *rtp.Stats
	video     *video.Leg
	audio     *audio.Leg
	ancillary *ancillary.Leg
	next      *route
}

// routes is what an input knows of the flows. It is never changed once a core has it.
type routes struct {
	all rx.Table[*route]
	// foretold has the video legs that are alone at their destination, for the short path.
	foretold rx.Table[*video.Leg]
	// placing is the leg whose flow plans the queue's buffers, if any.
	placing *video.Leg
}

// Assignment says where a flow is received.
type Assignment struct {
	// A flow that had another connection forgets its sender.
	// The caller keeps that other alive until Assign has returned on the flow's core.
	Connection
	// Inputs gives each leg's input, by its position in a core's list.
	Inputs []int
	Core   int
}

// newRoutes builds the routes of one input of core number self.
func newRoutes(self, input int, assignments []Assignment) (r routes) {
	all := map[rx.Destination]*route{}
	for _, a := range assignments {
		for id, legInput := range a.Inputs {
			if legInput != input {
				continue
			}
			own := a.routeTo(id)
			destination := own.leg.Destination
			if a.Core != self {
				all[destination] = &route{kind: toOtherCore, core: uint16(a.Core)}
				continue
			}
			own.next = all[destination]
			all[destination] = own
			if own.kind == toVideo && a.Video.Places() {
				r.placing = own.video
			}
		}
	}
	foretold := map[rx.Destination]*video.Leg{}
	for destination, first := range all {
		if first.kind == toVideo && first.next == nil {
			foretold[destination] = first.video
		}
	}
	r.all = rx.NewTable(all)
	r.foretold = rx.NewTable(foretold)
	return r
}

// Assign gives core number self all the flows of the host. It receives its own,
// and hands on the frames of the others. Once it returns nil, the core will not
// touch a flow that is not its own, or that flow's ring. So a flow
// that moves must be assigned on its old core first.
func (c *Core) Assign(self int, all []Assignment) error {
	// The tables are built here, and the polling thread only swaps them in.
	var own []*video.Connection
	var light lightFlows
	for _, a := range all {
		if a.Core != self {
			continue
		}
		light.add(a.Connection)
		if a.Video != nil {
			own = append(own, a.Video)
		}
	}
	roster := video.NewRoster(own)
	tables := make([]routes, len(c.inputs))
	for i := range tables {
		tables[i] = newRoutes(self, i, all)
	}
	swap := func() {
		c.video.SetRoster(roster, c.stats.Now)
		unmanaged.Store(&c.light, light)
		c.light.attach(c.stats.Now)
		for i, in := range c.inputs {
			unmanaged.Store(&in.routes, tables[i])
		}
	}
	err := c.Do(swap)
	if err == nil {
		c.assigned = swap
	}
	return err
}
