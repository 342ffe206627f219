package engine

import (
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video"
)

// routeKind says who takes a route's packets. Each essence has a kind, and a field in route.
type routeKind uint8

const (
	toOtherCore routeKind = iota
	toVideo
)

// route leads from a destination to one leg. Legs that share a destination are chained.
type route struct {
	kind  routeKind
	core  uint16
	video *video.Leg
	next  *route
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
	// Video is the flow with its connection. A flow that had another forgets its sender.
	// The caller keeps that other alive until Assign has returned on the flow's core.
	Video *video.Connection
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
			leg := a.Video.Leg(id)
			if a.Core != self {
				all[leg.Destination] = &route{kind: toOtherCore, core: uint16(a.Core)}
				continue
			}
			all[leg.Destination] = &route{kind: toVideo, video: leg, next: all[leg.Destination]}
			if a.Video.Places() {
				r.placing = leg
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
	for _, a := range all {
		if a.Core == self {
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
