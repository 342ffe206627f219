package ingest

import (
	"cmp"
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine"
)

// part is one flow's share of a take that is under way. Each step of a take holds the routing lock, and no wait does.
type part struct {
	switchover
	position int // in the request
	node     int // of the new source's first port
	// gate is nil where the flow just swaps: it is not being received, or its sources cannot be on two cores at once.
	gate *engine.Gate
	// isJoined is false if no port had room for the new source beside the old.
	isJoined bool
	// isBetweenCores is true while it is unknown which core has the flow.
	isBetweenCores bool

	outcome Outcome
	over    chan struct{} // closed once the outcome stands
}

func (p *part) hasGate() bool { return p.gate != nil }
func (p *part) isReady() bool { return !p.isJoined || p.gate.IsReady() }
func (p *part) isDone() bool  { return p.gate.IsDone() }

func (p *part) isOver() bool {
	select {
	case <-p.over:
		return true
	default:
		return false
	}
}

func (p *part) end(outcome Outcome) {
	p.flow.take = nil
	p.outcome = outcome
	close(p.over)
}

func standing(parts []*part) []*part { return slices.DeleteFunc(slices.Clone(parts), (*part).isOver) }

// overruleTake ends the flow's take, if it has one. Its gate may have swapped, so the caller gives it a new connection, or retires it.
func (f *flow) overruleTake(why error) {
	if p := f.take; p != nil {
		f.moving = f.moving || p.isBetweenCores
		p.end(Outcome{Err: f.explain(why)})
	}
}

// routesAhead are those that the takes under way lead to.
func (h *Host) routesAhead() (routes []route) {
	for _, f := range h.flows {
		if f.take != nil {
			routes = append(routes, f.take.route)
		}
	}
	return routes
}

// lockBetweenTakes takes the routing lock, even if it fails, at a time when none of some flows is in a take.
func (h *Host) lockBetweenTakes(ctx context.Context, names []string) error {
	for {
		h.routing.Lock()
		busy := slices.IndexFunc(h.flows, func(f *flow) bool { return f.take != nil && slices.Contains(names, f.configured.Name) })
		if busy < 0 || ctx.Err() != nil {
			return ctx.Err()
		}
		over := h.flows[busy].take.over
		h.routing.Unlock()
		select {
		case <-over:
		case <-ctx.Done():
		}
	}
}

// beginTake joins the groups of the switches that have no outcome yet, and puts a gate before each flow.
// It gives an outcome to those that it refuses.
func (h *Host) beginTake(ctx context.Context, switches []Switch, outcomes []Outcome) (parts []*part) {
	var names []string
	for _, s := range switches {
		names = append(names, s.Flow)
	}
	err := h.lockBetweenTakes(ctx, names)
	defer h.routing.Unlock()
	if err == nil && !h.stopped {
		err = h.checkCores()
	}
	for i, s := range switches {
		refusal := &outcomes[i].Err
		if *refusal = cmp.Or(*refusal, err, checkNamedOnce(switches, i)); *refusal != nil {
			continue
		}
		p := &part{position: i, over: make(chan struct{})}
		if *refusal = h.preparePart(p, s); *refusal == nil {
			parts = append(parts, p)
		}
	}
	if len(parts) == 0 {
		return nil
	}
	if err := h.join(h.routesAfterTakes()); err != nil {
		for _, p := range parts {
			p.end(Outcome{})
			outcomes[p.position].Err = err
			h.unmapUnused(p.flow)
		}
		return nil
	}
	h.raiseGates(parts)
	return parts
}

func (h *Host) preparePart(p *part, s Switch) error {
	f, next, err := h.routeTo(s.Flow, s.To)
	if err != nil {
		return err
	}
	if p.switchover, err = h.prepareSwitch(f, next); err != nil {
		h.unmapUnused(f)
		return err
	}
	p.node = next.node()
	f.take = p
	return nil
}

func (h *Host) routesAfterTakes() []route {
	return append(routesOf(flowsWhere(h.flows, func(f *flow) bool { return f.take == nil })), h.routesAhead()...)
}

// cut has the gates of a take cut at a time, or as soon as they can.
func (h *Host) cut(parts []*part, at int64) {
	for _, p := range parts {
		if p.hasGate() {
			p.claimQueue()
		}
	}
	h.routing.Lock()
	defer h.routing.Unlock()
	if h.stopped {
		return
	}
	var gates []*engine.Gate
	h.mutex.Lock()
	for _, p := range standing(parts) {
		if p.hasGate() {
			gates = append(gates, p.gate)
			p.isBetweenCores = p.gate.ChangesCores()
			p.flow.unassigned = p.flow.unassigned || p.isBetweenCores
		}
	}
	h.mutex.Unlock()
	var cores []*engine.Core
	for _, c := range h.cores {
		cores = append(cores, c.Core)
	}
	h.noteTrouble(engine.Cut(cores, gates, at))
}

// cancelTake takes away the gates of a take that has not been cut, and leaves its groups.
func (h *Host) cancelTake(parts []*part, why error) {
	h.routing.Lock()
	defer h.routing.Unlock()
	for _, p := range standing(parts) {
		p.end(Outcome{Err: why})
	}
	if !h.stopped {
		h.noteTrouble(h.propagate())
	}
}

// endTake makes the new connections the flows' own, and leaves the old groups.
func (h *Host) endTake(parts []*part) {
	h.routing.Lock()
	defer h.routing.Unlock()
	parts = standing(parts)
	if len(parts) == 0 {
		return
	}
	var again []*port
	h.mutex.Lock()
	for _, p := range parts {
		if sameSource(p.flow.plan, p.route.plan) {
			again = append(again, p.route.ports...)
		}
		p.succeed()
	}
	h.mutex.Unlock()
	h.noteTrouble(h.propagate())
	for _, p := range h.ports {
		if slices.Contains(again, p) {
			p.reportGroups()
		}
	}
	for _, p := range parts {
		p.warn(h.log)
	}
}

func (p *part) succeed() {
	f := p.flow
	outcome := Outcome{At: grainpool.Now()}
	hasSwapped := p.hasGate() && p.isDone()
	if hasSwapped {
		outcome.At = p.gate.CutAt()
	}
	p.end(outcome)
	p.route.plan = inGroupOf(p.route.plan, f.configured) // a reload may have changed that
	if hasSwapped {
		f.core = p.route.core // it is there already, and must not be taken off the cores to move
	}
	p.commit()
}

// warn logs what is doubtful about the new source. Whoever asked for the take logs the rest.
func (p *part) warn(log *zap.Logger) {
	log = log.With(zap.String("flow", p.route.plan.Name))
	for _, note := range p.route.plan.Notes {
		log.Warn(note)
	}
	if p.hasGate() && p.isJoined && !p.gate.IsReady() {
		log.Warn("the new source had not come by the time of the switch")
	}
}
