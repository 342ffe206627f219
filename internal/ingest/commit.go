package ingest

import (
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/ingest/plan"
)

// commit makes the last checks of a change, joins its groups, and makes its flows the host's.
// After an error the host is as it was.
func (h *Host) commit(c *change) error {
	h.routing.Lock()
	defer h.routing.Unlock()
	if err := h.checkCores(); err != nil {
		return err
	}
	switches, routes, err := h.reroute(c)
	if err == nil {
		err = h.join(routes)
	}
	if err != nil {
		h.unmapUnused(onAir(h.flows)...)
		return err
	}

	h.config = c.config
	h.domain = c.domain
	for _, f := range onAir(c.leaving) {
		h.left = append(h.left, f.plan.Spec.ID)
		f.overruleTake(errors.New("a reload removed it meanwhile, or made its ring anew"))
	}
	h.retiring = append(h.retiring, onAir(c.leaving)...)
	h.mutex.Lock()
	h.flows = c.flows
	for f, configured := range c.kept {
		if f.configured.Spec.GroupHint != configured.Spec.GroupHint || f.configured.Timing != configured.Timing {
			c.switched = append(c.switched, f)
		}
		f.configured = configured
		f.plan = inGroupOf(f.plan, configured)
		if sameSource(f.plan, configured) {
			f.plan = configured // its SDP may say something new beside the addresses
		}
	}
	for _, s := range switches {
		s.commit()
		c.switched = append(c.switched, s.flow)
	}
	h.mutex.Unlock()
	for _, f := range c.coming {
		if f.engine != nil {
			h.publish(f)
		}
	}
	h.noteTrouble(h.propagate())
	for _, s := range switches {
		s.announce(h.log)
	}
	return nil
}

// reroute gives each flow of a change its source and core, as things stand now: a Connect may have come since prepare.
func (h *Host) reroute(c *change) (switches []switchover, routes []route, err error) {
	var switching []*flow
	for _, f := range c.flows {
		next, kept := c.kept[f]
		switch {
		case !kept:
		case sameSource(f.configured, next) || sameSource(f.plan, next):
			routes = append(routes, f.route)
		default:
			switching = append(switching, f)
		}
	}
	for _, f := range switching {
		next, err := h.fitAmong(h.withPlan(f.route, c.kept[f]), routes)
		if err != nil {
			return nil, nil, err
		}
		s, err := h.prepareSwitch(f, next)
		if err != nil {
			return nil, nil, err
		}
		switches = append(switches, s)
		routes = append(routes, next)
	}
	for _, optional := range []bool{false, true} {
		for _, f := range c.coming {
			if f.failure != nil || c.optional[f] != optional {
				continue
			}
			err := h.routeNewFlow(f, flowNamed(c.leaving, f.plan.Name), routes)
			switch {
			case err == nil:
				routes = append(routes, f.route)
			case optional:
				f.failure = errors.Join(err, f.release(false))
			default:
				return nil, nil, err
			}
		}
	}
	return switches, routes, nil
}

// routeNewFlow gives a flow that is not on air its core, and what a Connect gave the flow that it succeeds, if any.
func (h *Host) routeNewFlow(f, old *flow, others []route) (err error) {
	next := f.route
	inherits := old != nil && old.keepsConnectionUnder(f.configured)
	if inherits {
		p, err := h.planConnection(f.configured, Connection{old.plan.Stream, old.plan.Ports})
		if err == nil && f.places() && !f.keepsPlacingPort(p) {
			err = fmt.Errorf("flow %q: zero_copy needs one leg on its own port", p.Name)
		}
		if err != nil {
			return fmt.Errorf("the changed flow cannot keep the source that it was connected to; connect it to its own SDP first: %w", err)
		}
		next = h.withPlan(next, p)
	}
	if f.route, err = h.fitAmong(next, others); err != nil || !inherits || f.engine == nil {
		return err
	}
	s, err := h.prepareSwitch(f, f.route)
	f.connection = s.connection
	return err
}

// keepsConnectionUnder reports whether a Connect has given the flow a source, and a new plan says nothing new of that.
func (f *flow) keepsConnectionUnder(next plan.Flow) bool {
	was := f.configured
	return was.Stream != nil && !sameSource(f.plan, was) && sameSource(was, next) && was.Stream.Format == next.Stream.Format
}

// resets reports whether a flow's ring is emptied as it goes on air.
func (h *Host) resets(f *flow) bool { return h.options.Replay && f.writer.Origin() == grainpool.Reused }

// publish shows readers a flow that has its engine, and has it go to its core at the next assign.
func (h *Host) publish(f *flow) {
	if err := f.writer.Publish(); err != nil {
		h.fail(f, f.explain(err))
		return
	}
	h.keepLock(f)
	h.mutex.Lock()
	f.onAir = true
	f.hadRing = true
	f.unassigned = true
	f.connected = time.Now()
	h.mutex.Unlock()
	f.announce(h.log)
}

// fail gives up on a flow that was accepted and is not on air. It is tried again later.
func (h *Host) fail(f *flow, cause error) {
	var err error
	if f.splits() && f.registration != nil {
		err = h.retire(f) // its port may have been opened for its ring
	} else {
		err = f.release(false)
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	f.failure = errors.Join(cause, err)
	f.retryAt = time.Now().Add(retryInterval)
}

// propagate brings the cores and the ports into line with the flows, and retires those that left.
// It can be called again after an error.
func (h *Host) propagate() error {
	if err := h.assign(); err != nil {
		return errors.Join(err, h.subscribe()) // a core may still write to the rings that leave
	}
	err := errors.Join(h.subscribe(), h.followTiming())
	h.unmapUnused(onAir(h.flows)...)
	for _, f := range onAir(h.flows) {
		err = errors.Join(err, f.retag())
	}
	for _, f := range h.retiring {
		if err := h.retire(f); err != nil {
			h.log.Error("a ring could not be given back", zap.Error(err))
			h.mutex.Lock()
			h.unreleased = err
			h.mutex.Unlock()
		}
	}
	h.retiring = nil
	return err
}

// retag has the ring's definition follow the flow's group, and its source's channel order.
func (f *flow) retag() error {
	if f.tagged == f.plan.Spec {
		return nil
	}
	err := f.writer.Retag(f.plan.Spec.GroupHint, f.plan.Spec.Audio.ChannelOrder)
	if err != nil && !f.writer.Gone() { // Maintain makes such a ring anew
		return f.explain(err)
	}
	f.tagged = f.plan.Spec
	return nil
}

// noteTrouble raises an alarm for what went wrong after a commit. Only finish clears it.
func (h *Host) noteTrouble(err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err != nil && h.unfinished == nil {
		h.log.Error("a change of flows was accepted and is not finished, so it will be tried again", zap.Error(err))
	}
	if err != nil {
		h.unfinished = err
	}
}
