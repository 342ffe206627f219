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

// fitAmong gives a route its core beside others, or says why it cannot be there.
func (h *Host) fitAmong(r route, others []route) (route, error) {
	if err := checkPlacing(r, others); err != nil {
		return r, err
	}
	var err error
	if r.core, err = h.chooseCore(r, others); err != nil {
		return r, fmt.Errorf("flow %q: %w", r.plan.Name, err)
	}
	return r, nil
}

// sameRing reports whether two plans differ in their source at most.
// Options count by what they came to: a default that is written out changes nothing.
func sameRing(a, b plan.Flow) bool {
	return a.Spec == b.Spec && a.Stream.Format == b.Stream.Format &&
		a.OnLoss == b.OnLoss && a.MaxConceal == b.MaxConceal && a.MaxSkew == b.MaxSkew && a.ZeroCopy == b.ZeroCopy
}

func sameSource(a, b plan.Flow) bool {
	return reflect.DeepEqual(a.Stream.Legs, b.Stream.Legs) && slices.Equal(a.Ports, b.Ports)
}
