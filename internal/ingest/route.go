package ingest

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/ingestd/ingestd/internal/ingest/plan"
)

// route is what a flow receives, and where.
type route struct {
	plan  plan.Flow
	ports []*port // one for each leg, so none while the flow is parked
	core  int
	// whyDirect is why a flow that asks for zero_copy does not get it.
	whyDirect string
	// placing is the port whose device writes into the ring, if any. It stays while the flow is parked.
	placing *port
}

// withPlan returns the route with another plan, whose ports must be the host's.
func (h *Host) withPlan(r route, p plan.Flow) route {
	r.plan = p
	r.ports = nil
	for _, name := range p.Ports {
		r.ports = append(r.ports, h.portNamed(name))
	}
	return r
}

// portNamed returns nil if there is none.
func (h *Host) portNamed(name string) *port {
	for _, p := range h.ports {
		if p.settings.Name == name {
			return p
		}
	}
	return nil
}

// node is the NUMA node of the first port, or -1.
func (r route) node() int {
	if len(r.ports) == 0 {
		return -1
	}
	return r.ports[0].Node()
}

func (r route) sharesPacketsWith(other route) bool {
	for i, mine := range r.plan.Stream.Legs {
		for j, theirs := range other.plan.Stream.Legs {
			if r.ports[i] == other.ports[j] && mine.Destination == theirs.Destination {
				return true
			}
		}
	}
	return false
}

// fitAmong gives a route its core beside others and the takes under way, or says why it cannot be there.
func (h *Host) fitAmong(r route, others []route) (route, error) {
	for _, taken := range h.routesAhead() {
		if taken.plan.Name != r.plan.Name {
			others = append(slices.Clip(others), taken)
		}
	}
	if err := checkPlacing(r, others); err != nil {
		return r, err
	}
	var err error
	if r.core, err = h.chooseCore(r, others); err != nil {
		return r, fmt.Errorf("flow %q: %w", r.plan.Name, err)
	}
	return r, nil
}

// sameRing reports whether two plans differ at most in their source and their group, which a ring on air can follow.
func sameRing(a, b plan.Flow) bool { return plan.SameRing(inGroupOf(a, b), b) }

// inGroupOf returns a plan with the group of another.
func inGroupOf(p, other plan.Flow) plan.Flow {
	p.Flow.Group = other.Flow.Group
	p.Group = other.Group
	p.Spec.GroupHint = other.Spec.GroupHint
	return p
}

func sameSource(a, b plan.Flow) bool {
	x, y := a.Stream, b.Stream
	if len(x.Legs) == 0 || len(y.Legs) == 0 {
		return len(x.Legs) == len(y.Legs)
	}
	sameWire := x.Format == y.Format && x.Audio == y.Audio && x.ChannelOrder == y.ChannelOrder
	return sameWire && reflect.DeepEqual(x.Legs, y.Legs) && slices.Equal(a.Ports, b.Ports)
}
