package ingest

import (
	"errors"
	"slices"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/memseg"
)

// change is the way from the host's flows to those of a config. Until it is committed, nobody sees it.
type change struct {
	config *config.Config
	domain *grainpool.Domain
	first  bool

	// flows is all the config's, in its order. Each is kept or coming.
	flows []*flow
	// kept has the flows that keep their ring, each with its new plan.
	kept            map[*flow]plan.Flow
	coming, leaving []*flow
	// optional has the coming flows whose failure does not reject the change.
	optional map[*flow]bool

	// For the report: the kept flows with a new source or group, and the names of those whose ring had been removed.
	switched []*flow
	remade   []string
}

// prepare checks a config and builds its new rings. After an error, nothing of that is left.
func (h *Host) prepare(next *config.Config) (*change, error) {
	h.routing.Lock()
	c, err := h.compare(next)
	h.routing.Unlock()
	if err != nil {
		return nil, err
	}
	if err := h.build(c); err != nil {
		return nil, errors.Join(err, c.discard())
	}
	return c, nil
}

// compare sorts the flows into those that are kept, come and leave.
func (h *Host) compare(next *config.Config) (*change, error) {
	if h.stopped {
		return nil, errStopped
	}
	if err := h.checkCores(); err != nil {
		return nil, err
	}
	if len(h.retiring) > 0 || slices.ContainsFunc(h.flows, func(f *flow) bool { return !f.onAir && f.failure == nil }) {
		return nil, errors.New("the last change of flows is not finished: try again in a moment")
	}
	domain, err := grainpool.OpenDomain(next.Domain)
	if err != nil {
		return nil, err
	}
	if err := config.CheckDistinct(next.Flows); err != nil {
		return nil, usage.Wrong(err)
	}
	c := &change{config: next, domain: domain, first: h.domain == nil, kept: map[*flow]plan.Flow{}, optional: map[*flow]bool{}}
	wanted := h.planAll(next, domain)
	var plans []plan.Flow
	for _, r := range routesOf(wanted) {
		plans = append(plans, r.plan)
	}
	for _, f := range wanted {
		old := flowNamed(h.flows, f.configured.Name)
		c.optional[f] = c.first && h.options.mayFail(f.configured.Name) || old != nil && old.failure != nil
		switch {
		case f.failure != nil && !c.optional[f]:
			return nil, usage.Wrong(f.failure)
		case f.failure == nil && old != nil && h.keepsRing(old, f.route):
			c.kept[old] = f.configured
			c.flows = append(c.flows, old)
			continue
		case f.failure == nil && f.plan.ZeroCopy:
			f.choosePath(plans)
		}
		c.flows = append(c.flows, f)
		c.coming = append(c.coming, f)
	}
	c.leaving = flowsWhere(h.flows, func(f *flow) bool { return !slices.Contains(c.flows, f) })
	return c, nil
}

// planAll returns a flow without a ring for each of a config's, in its order.
func (h *Host) planAll(c *config.Config, domain *grainpool.Domain) (flows []*flow) {
	for _, described := range c.Flows {
		p, err := h.planFlow(described, domain, c.HugepageDir)
		if err != nil {
			flows = append(flows, failedFlow(config.FailedFlow{Name: described.Name, ID: described.FlowID(), Err: err}))
			continue
		}
		flows = append(flows, &flow{configured: p, route: h.withPlan(route{core: noCore}, p)})
	}
	for _, failed := range c.Failed {
		flows = slices.Insert(flows, min(failed.Position, len(flows)), failedFlow(failed))
	}
	return flows
}

func failedFlow(failed config.FailedFlow) *flow {
	f := &flow{failure: failed.Err}
	f.configured.Name = failed.Name
	f.configured.Spec.ID = failed.ID
	f.plan = f.configured
	return f
}

// keepsRing reports whether a flow can stay on air as it is, with at most a new source.
func (h *Host) keepsRing(f *flow, next route) bool {
	switch {
	case !f.onAir || !sameRing(f.configured, next.plan):
		return false
	case sameSource(f.configured, next.plan):
		return true
	case f.whyDirect != "" && len(next.ports) > 0 && !slices.Equal(f.plan.Ports, next.plan.Ports):
		return false // the choice of path depends on the ports
	}
	// A port that places is opened anew when its flow leaves, which ends the mappings of other rings.
	takesPlacingPort := slices.ContainsFunc(h.flows, func(other *flow) bool { return other != f && other.onAir && other.ownsPortOf(next) })
	return !takesPlacingPort && f.whyNoSwitch(next.plan) == ""
}

// build makes the rings of the coming flows. Those that may fail go last, so that they take no room from the others.
func (h *Host) build(c *change) error {
	required := flowsWhere(c.coming, func(f *flow) bool { return !c.optional[f] })
	optional := flowsWhere(c.coming, func(f *flow) bool { return c.optional[f] && f.failure == nil })
	leaving := onAir(c.leaving)
	budget := memseg.Count()
	budget.Flows -= lists(leaving...)
	budget.Free += lists(leaving...)
	h.sweep(c.domain)
	free := measureRoom(c.domain, c.config.HugepageDir, c.first)

	// check says why there is no room for some flows. The room is theirs once they are built.
	check := func(flows ...*flow) (room, error) {
		if err := budget.Fits(lists(flows...)); err != nil {
			return free, usage.Wrong(err)
		}
		return free.take(flows)
	}
	taken := func(left room, flows int) {
		free = left
		budget.Flows += flows
		budget.Free -= flows
	}
	left, err := check(required...)
	if err != nil {
		return err
	}
	for _, f := range required {
		if err := h.buildRing(c, f, leaving); err != nil {
			return err
		}
	}
	taken(left, lists(required...))
	for _, f := range optional {
		left, err := check(f)
		if err = f.explain(err); err == nil {
			err = h.buildRing(c, f, leaving)
		}
		if err != nil {
			f.failure = errors.Join(err, f.release(false))
			continue
		}
		taken(left, lists(f))
	}
	return nil
}

// buildRing goes as far as it can without disturbing a flow or a file. finish does the rest.
func (h *Host) buildRing(c *change, f *flow, leaving []*flow) error {
	if f.waitsForRoom {
		return h.holdOldRing(c.domain, f)
	}
	if err := h.claimFiles(f, c.domain); err != nil {
		return err
	}
	h.routing.Lock()
	waits := slices.ContainsFunc(leaving, f.mustWaitFor)
	h.routing.Unlock()
	if waits || f.splits() || h.resets(f) || f.takesList() && memseg.Count().Free == 0 {
		return nil
	}
	return h.attach(f)
}

// discard undoes prepare.
func (c *change) discard() error {
	var errs []error
	for _, f := range slices.Backward(c.coming) {
		errs = append(errs, f.release(false))
	}
	c.domain.Sweep()
	return errors.Join(errs...)
}
