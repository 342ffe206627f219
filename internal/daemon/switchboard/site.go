package switchboard

import (
	"fmt"
	"slices"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// site is a config as it was loaded. It works out lines, and changes nothing.
type site struct {
	config *config.Config
	domain *grainpool.Domain
	ports  map[string]Port
	// flows has the config's flows and those that await a source, and order their names with those that failed.
	flows []config.Flow
	order []string
}

func newSite(c *config.Config, ports []ingest.PortAddress) (*site, error) {
	domain, err := grainpool.OpenDomain(c.Domain)
	if err != nil {
		return nil, err
	}
	s := &site{config: c, domain: domain, ports: map[string]Port{}}
	for _, p := range ports {
		s.ports[p.Name] = Port(p)
	}
	plain := c.Flows
	for position := range len(c.Flows) + len(c.Awaiting) + len(c.Failed) {
		failed := slices.IndexFunc(c.Failed, func(f config.FailedFlow) bool { return f.Position == position })
		awaiting := slices.IndexFunc(c.Awaiting, func(f config.AwaitingFlow) bool { return f.Position == position })
		switch {
		case failed >= 0:
			s.order = append(s.order, c.Failed[failed].Name)
			continue
		case awaiting >= 0:
			s.flows = append(s.flows, c.Awaiting[awaiting].Flow)
		default:
			s.flows = append(s.flows, plain[0])
			plain = plain[1:]
		}
		s.order = append(s.order, s.flows[len(s.flows)-1].Name)
	}
	return s, nil
}

// find returns a flow's line.
func (s *site) find(lines []*line, flow string) (*line, error) {
	if l := lineNamed(lines, flow); l != nil {
		return l, nil
	}
	for _, failed := range s.config.Failed {
		if failed.Name == flow {
			return nil, usage.Wrong(fmt.Errorf("%w; correct that and reload, before the flow is switched", failed.Err))
		}
	}
	return nil, usage.Wrong(fmt.Errorf("there is no flow %s: see \"ingestd flows\"", textfile.Excerpt(flow)))
}

// asConfigured is a flow's line with the config's own source, not yet planned.
func (s *site) asConfigured(f config.Flow) *line {
	l := &line{configured: f, live: f, ring: plan.Flow{Flow: f}}
	for _, name := range legPorts(f) {
		l.ports = append(l.ports, s.ports[name])
	}
	return l
}

// among is a config with the flows of some lines as they are on air. Ancillary data takes its rate from the video there.
func (s *site) among(lines []*line) *config.Config {
	c := &config.Config{HugepageDir: s.config.HugepageDir}
	for _, l := range lines {
		if l.hasRing() && l.live.Carries() == sdp.Video {
			c.Flows = append(c.Flows, l.live)
		}
	}
	return c
}

// withMedia is a flow with the stream of an SDP, or with the config's own for none.
func (s *site) withMedia(f config.Flow, sdpText string, lines []*line) (config.Flow, error) {
	f, err := f.AmongFlows(s.among(lines).Flows)
	if err != nil || sdpText == "" {
		return f, err
	}
	return f.WithSDP([]byte(sdpText))
}

// resolve returns a line with a record in force, beside the other lines. Its errors are the user's.
func (s *site) resolve(old *line, r record, lines []*line) (*line, error) {
	l := s.asConfigured(old.configured)
	l.record = r
	described, err := s.withMedia(l.configured, r.mediaSDP(), lines)
	if err != nil {
		return nil, wrongFor(l.name(), err)
	}
	if l.live = described; !l.hasRing() {
		return l, nil
	}
	var models []config.Flow
	if r.Connection != nil {
		if l.live, err = withLegs(described, *r.Connection, l.ports); err != nil {
			return nil, wrongFor(l.name(), err)
		}
		models = []config.Flow{old.ring.Flow, l.configured, described}
	}
	if l.ring, err = s.planLike(l.live, lines, models); err != nil {
		return nil, err
	}
	l.definition = l.ring.Spec.Definition()
	return l, nil
}

// planLike gives a flow the ring of the first model that it fits, or else its own.
// The default count of grains depends on the legs, and readers must not lose their ring over that.
func (s *site) planLike(f config.Flow, lines []*line, models []config.Flow) (plan.Flow, error) {
	among := s.among(lines)
	planOne := func(f config.Flow) (plan.Flow, error) { return plan.One(f, among, s.domain, s.config.RuntimeDir) }
	for _, model := range models {
		if f.Grains != 0 || model.Stream == nil {
			continue
		}
		wanted, err := planOne(model)
		if err != nil {
			continue
		}
		pinned := f
		pinned.Grains = wanted.Spec.Grains
		if p, err := planOne(pinned); err == nil && plan.SameRing(wanted, p) {
			return p, nil
		}
	}
	return planOne(f)
}

// hostConfig is the config that gives the host the rings of some lines.
func (s *site) hostConfig(lines []*line) *config.Config {
	c := *s.config
	c.Flows = nil
	c.Awaiting = nil
	for _, l := range lines {
		if l.hasRing() {
			c.Flows = append(c.Flows, l.ring.Flow)
		}
	}
	return &c
}

// dataLast orders lines so that ancillary data is worked out after the video that gives it its rate.
func dataLast(lines []*line) []*line {
	var first, last []*line
	for _, l := range lines {
		if l.configured.Carries() == sdp.Data {
			last = append(last, l)
		} else {
			first = append(first, l)
		}
	}
	return append(first, last...)
}

// followers returns the lines, beside the leaders, whose rate may come from a leader's video.
func followers(lines, leaders []*line) (found []*line) {
	for _, l := range lines {
		f := l.configured
		leads := func(leader *line) bool {
			return leader.configured.Carries() == sdp.Video && leader.configured.GroupName() == f.GroupName()
		}
		if f.Carries() == sdp.Data && !f.HasFormat() && lineNamed(leaders, f.Name) == nil && slices.ContainsFunc(leaders, leads) {
			found = append(found, l)
		}
	}
	return found
}

func wrongFor(flow string, err error) error { return usage.Wrong(fmt.Errorf("flow %q: %w", flow, err)) }
