package engine

import (
	"github.com/ingestd/ingestd/internal/engine/ancillary"
	"github.com/ingestd/ingestd/internal/engine/audio"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/st2110"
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
	kind      routeKind
	core      uint16
	leg       *rtp.Leg
	video     *video.Leg
	audio     *audio.Leg
	ancillary *ancillary.Leg
	// One of these is set while the leg is in a take.
	outgoing *outgoing
	incoming *incoming
	next     *route
}

// isPlain reports whether a route is to a video leg that no gate stands before.
func (r *route) isPlain() bool { return r.kind == toVideo && r.outgoing == nil && r.incoming == nil }

// admits asks the route's gate, if it has one, whether the leg is to get a packet.
func (r *route) admits(d *st2110.Datagram, now int64) bool {
	switch {
	case r.outgoing != nil:
		return r.outgoing.admits(r, d, now)
	case r.incoming != nil:
		return r.incoming.admits(r, d, now)
	}
	return true
}

// hasFlow is false for a leg whose connection is not yet its flow's, or is not any more.
func (r *route) hasFlow() bool {
	switch {
	case r.outgoing != nil:
		return r.outgoing.hasFlow()
	case r.incoming != nil:
		return r.incoming.hasFlow()
	}
	return true
}

// mayBeForetold is false where the short path could look at a flow that another core has.
func (r *route) mayBeForetold() bool {
	switch {
	case r.kind != toVideo:
		return false
	case r.outgoing != nil:
		return !r.outgoing.gate.ChangesCores()
	case r.incoming != nil:
		return !r.incoming.gate.ChangesCores()
	}
	return true
}

// foretoldLegs returns the legs of a chain of routes, or nil unless the short path may serve them all.
func (r *route) foretoldLegs() (legs []*video.Leg) {
	for ; r != nil; r = r.next {
		if !r.mayBeForetold() {
			return nil
		}
		legs = append(legs, r.video)
	}
	return legs
}

// routes is what an input knows of the flows. It is never changed once a core has it.
type routes struct {
	all rx.Table[*route]
	// foretold has the destinations that only video legs receive, for the short path.
	foretold rx.Table[video.Audience]
	// placing is the flow that plans the queue's buffers, if any.
	placing *video.Flow
}

// Assignment says where a flow is received.
type Assignment struct {
	// A flow that had another connection forgets its sender.
	// The caller keeps that other alive until Assign has returned on the flow's core.
	Connection
	// Inputs gives each leg's input, by its position in a core's list.
	Inputs []int
	Core   int
	// PlacesOn is the input whose buffers the flow plans, if it does that. It needs no leg there.
	PlacesOn int
	// Gate, if set, takes the flow from this assignment to another.
	Gate *Gate
	// IsStill has the flow settle what is open, and write no more. Its connection must have no legs.
	IsStill bool
}

// routeMap builds the routes of one input of core number self.
type routeMap struct {
	self, input int
	all         map[rx.Destination]*route
}

func (m routeMap) add(a Assignment, out *outgoing, in *incoming) {
	for id, input := range a.Inputs {
		if input != m.input {
			continue
		}
		r := a.routeTo(id)
		destination := r.leg.Destination
		if a.Core != m.self {
			m.all[destination] = &route{kind: toOtherCore, core: uint16(a.Core)}
			continue
		}
		r.outgoing = out
		r.incoming = in
		r.next = m.all[destination]
		m.all[destination] = r
	}
}

func newRoutes(self, input int, assignments []Assignment) (r routes) {
	m := routeMap{self, input, map[rx.Destination]*route{}}
	for _, a := range assignments {
		if g := a.Gate; g != nil {
			m.add(a, &g.out, nil)
			m.add(g.config.To, nil, &g.in)
		} else {
			m.add(a, nil, nil)
		}
		if a.Core == self && a.PlacesOn == input && a.Video != nil && a.Video.Places() {
			r.placing = a.Video.Flow()
		}
	}
	foretold := map[rx.Destination]video.Audience{}
	for destination, first := range m.all {
		if legs := first.foretoldLegs(); legs != nil {
			foretold[destination] = video.NewAudience(legs)
		}
	}
	r.all = rx.NewTable(m.all)
	r.foretold = rx.NewTable(foretold)
	return r
}

// Assign gives core number self all the flows of the host. It receives its own,
// and hands on the frames of the others. Once it returns nil, the core will not
// touch a flow that is not its own, or that flow's ring. So a flow
// that moves without a gate must be assigned on its old core first.
func (c *Core) Assign(self int, all []Assignment) error {
	// The tables are built here, and the polling thread only swaps them in.
	var own []*video.Connection
	var light lightFlows
	var sides gates
	var still []Connection
	for _, a := range all {
		switch {
		case a.Gate != nil:
			sides.add(a.Gate, self)
		case a.Core != self:
		case a.IsStill:
			still = append(still, a.Connection)
		case a.Video != nil:
			own = append(own, a.Video)
		default:
			light.add(a.Connection)
		}
	}
	roster := video.NewRoster(own, sides.count()+len(still))
	tables := make([]routes, len(c.inputs))
	for i := range tables {
		tables[i] = newRoutes(self, i, all)
	}
	swap := func() {
		now := c.stats.Now
		c.video.SetRoster(roster, now)
		unmanaged.Store(&c.light, light)
		c.light.attach(now)
		unmanaged.Store(&c.gates, sides)
		for i := range still {
			c.halt(&still[i], now)
		}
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
