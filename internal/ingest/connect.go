package ingest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/st2110/sdp"
)

var errStopped = errors.New("ingestd is stopping")

// Connection is where a flow's packets come from. The zero Connection parks a flow.
type Connection struct {
	Stream *sdp.Stream
	// Ports names the port of each leg.
	Ports []string
}

// routeTo checks a connection for a flow, and returns the flow's route with it.
func (h *Host) routeTo(name string, c Connection) (f *flow, next route, err error) {
	f = flowNamed(h.flows, name)
	switch {
	case h.stopped:
		return nil, next, errStopped
	case f == nil:
		return nil, next, usage.Wrong(fmt.Errorf("there is no flow %q: see \"ingestd flows\"", name))
	case !f.onAir:
		return nil, next, fmt.Errorf("flow %q has no ring to connect: see its alarm in \"ingestd status\"", name)
	}
	p, err := h.planConnection(f.configured, c)
	if err != nil {
		return nil, next, usage.Wrong(err)
	}
	if why := f.whyNoSwitch(p); why != "" {
		return nil, next, usage.Wrong(f.explain(errors.New(why)))
	}
	others := routesOf(flowsWhere(h.flows, func(other *flow) bool { return other != f }))
	next, err = h.fitAmong(h.withPlan(f.route, p), others)
	return f, next, err
}

// planConnection is a flow's plan with another source. It fails if that would need another ring.
func (h *Host) planConnection(ring plan.Flow, c Connection) (plan.Flow, error) {
	if c.Stream == nil || len(c.Stream.Legs) == 0 {
		return parked(ring), nil
	}
	unknown := slices.IndexFunc(c.Ports, func(name string) bool { return h.portNamed(name) == nil })
	switch {
	case len(c.Ports) != len(c.Stream.Legs):
		return ring, fmt.Errorf("flow %q: the source has %d leg(s) and %d port(s): name one port for each leg", ring.Name, len(c.Stream.Legs), len(c.Ports))
	case unknown >= 0:
		return ring, fmt.Errorf("flow %q: there is no port %q", ring.Name, c.Ports[unknown])
	case c.Stream.Media != ring.Carries():
		return ring, fmt.Errorf("flow %q: its ring holds %s, and the source is %s", ring.Name, ring.Carries(), c.Stream.Media)
	}
	flow := ring.Flow
	flow.Stream = c.Stream
	flow.Ports = c.Ports
	flow.Grains = ring.Spec.Grains
	flow.Layout = ring.Spec.Layout
	p, err := h.planFlow(flow, h.domain, ring.Spec.HugepageDir)
	if err == nil && !sameRing(ring, p) {
		return ring, fmt.Errorf("flow %q: its ring holds %s, and the source is %s: for another format, change the flow's SDP and reload",
			ring.Name, describeFully(ring), describeFully(p))
	}
	return p, err
}

// parked is a plan without its source.
func parked(p plan.Flow) plan.Flow {
	was := p.Stream
	p.Stream = &sdp.Stream{Media: was.Media, Format: was.Format, Audio: was.Audio, ChannelOrder: was.ChannelOrder}
	p.Ports = nil
	p.Notes = nil
	return p
}

func describeFully(p plan.Flow) string {
	if p.Carries() != sdp.Video {
		return p.Describe()
	}
	format := p.Stream.Format
	return strings.Join([]string{p.Describe(), format.Colorimetry, format.Transfer, format.Range}, " ")
}

func (h *Host) planFlow(flow config.Flow, domain *grainpool.Domain, hugepageDir string) (plan.Flow, error) {
	plans, err := plan.All(&config.Config{HugepageDir: hugepageDir, Flows: []config.Flow{flow}}, domain, h.options.Owner)
	if err != nil {
		return plan.Flow{}, err
	}
	return plans[0], nil
}

// whyNoSwitch says why a flow's ring cannot take the source of a plan as it is, or is empty.
func (f *flow) whyNoSwitch(p plan.Flow) string {
	switch {
	case len(p.Ports) == 0:
	case f.places() && !f.keepsPlacingPort(p):
		return "with zero_copy it must keep one leg on its port: change its SDP or ports and reload"
	case f.splits() && !sameSource(f.configured, p):
		return "its NIC is set up for this one source: change its SDP and reload"
	}
	return ""
}

// switchover is a new connection for a flow, ready to take over.
type switchover struct {
	flow       *flow
	route      route
	connection engine.Connection
}

// prepareSwitch disturbs nothing. If the switch is not committed, unmapUnused undoes it.
func (h *Host) prepareSwitch(f *flow, next route) (switchover, error) {
	s := switchover{flow: f, route: next}
	err := f.onNode(func() (err error) {
		if s.connection, err = f.newConnection(&next.plan); err != nil {
			return err
		}
		h.mutex.Lock()
		defer h.mutex.Unlock()
		return f.mapFor(next.ports)
	})
	return s, err
}

func (h *Host) unmapUnused(flows ...*flow) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, f := range flows {
		f.unmapUnused()
	}
}

// commit takes effect on the cores at the next assign.
func (s switchover) commit() {
	f := s.flow
	f.overruleTake(errors.New("a reload gave it another source meanwhile"))
	f.moving = f.moving || f.core != s.route.core
	f.unassigned = true
	f.route = s.route
	f.previous = f.connection
	f.connection = s.connection
	f.connected = time.Now()
	f.stats.Connect() // the last copy names legs that are gone
}

func (s switchover) announce(log *zap.Logger) {
	p := s.route.plan
	log = log.With(zap.String("flow", p.Name))
	var destinations []string
	for _, leg := range p.Stream.Legs {
		destinations = append(destinations, leg.Destination.String())
	}
	if len(destinations) == 0 {
		log.Info("flow disconnected")
		return
	}
	log.Info("flow connected to a new source", zap.Strings("legs", destinations), zap.Strings("ports", p.Ports))
	for _, note := range p.Notes {
		log.Warn(note)
	}
}
