package ingest

import (
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/dma"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/memseg"
)

// flow is a flow of the config: a ring and a connection. It is on the air, or has failed, or waits for finish.
type flow struct {
	// configured is the config's plan. The route's differs from it in its source, after a Connect.
	configured plan.Flow
	route

	// The ring's parts, in the order in which they are made.
	writer         *grainpool.Writer
	tagged         grainpool.Spec // what its definition says
	node, pageSize int
	registration   *memseg.Registration
	mapping        *dma.Mapping
	mapped         []*port
	engine         *engine.Flow
	group          *rtp.Group

	// previous is kept alive for the core, which reads it as it swaps.
	connection, previous engine.Connection
	connected            time.Time
	// take is the flow's part in a take that is under way, or nil.
	take *part
	// isStill is true while the ring is not written. The cores then have idle in place of the connection.
	isStill bool
	idle    engine.Connection

	onAir bool
	// unassigned is true until every core has the connection, and moving if that takes the flow to another core.
	unassigned, moving bool
	// failure is why the flow is not admitted. Its plan may then be no more than a name.
	failure error
	// retryAt is when to try it again without a reload, or zero.
	retryAt time.Time
	// waitsForRoom is true if its ring can be made only once old ones are deleted, and needsOldRoom if its own is among them.
	waitsForRoom, needsOldRoom bool
	// displaced is true once that has been deleted.
	displaced bool
	// ringRemoved is true once someone has deleted its files.
	ringRemoved bool
	// remade is true for a flow that stands in for one whose ring was removed.
	remade bool
	// hadRing is true once the domain has had a ring for the flow, which readers may have open.
	hadRing bool

	stats engine.FlowStats // what Status last saw
}

func flowsWhere(flows []*flow, wanted func(*flow) bool) []*flow {
	return slices.DeleteFunc(slices.Clone(flows), func(f *flow) bool { return !wanted(f) })
}

func onAir(flows []*flow) []*flow { return flowsWhere(flows, func(f *flow) bool { return f.onAir }) }

func withRings(flows []*flow) []*flow {
	return flowsWhere(flows, func(f *flow) bool { return f.writer != nil })
}

// routesOf leaves out the flows that have failed.
func routesOf(flows []*flow) (routes []route) {
	for _, f := range flows {
		if f.failure == nil {
			routes = append(routes, f.route)
		}
	}
	return routes
}

// flowNamed returns nil if there is none.
func flowNamed(flows []*flow, name string) *flow {
	for _, f := range flows {
		if f.configured.Name == name {
			return f
		}
	}
	return nil
}

// onNode runs a step of admission, with memory from the node of the flow's first port.
func (f *flow) onNode(step func() error) (err error) {
	cpus.PreferNode(f.route.node(), func() { err = step() })
	return f.explain(err)
}

func (f *flow) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("flow %q: %w", f.configured.Name, err)
}

// claimFiles makes or takes over the ring's files. Readers see nothing of that until they are published.
func (h *Host) claimFiles(f *flow, domain *grainpool.Domain) error {
	return f.onNode(func() (err error) {
		if f.writer, err = domain.Prepare(f.plan.Spec, h.locks[f.plan.Spec.ID]); err != nil {
			return err
		}
		f.tagged = f.plan.Spec
		f.node = cpus.NodeOf(f.writer.Memory())
		f.pageSize, _ = f.writer.PageSize()
		return nil
	})
}

// splits reports whether the flow's port must be opened anew for its ring.
func (r route) splits() bool { return r.places() && r.placing.NeedsSplit() }

// attach gives the ring to an engine and, if it is video, to DPDK and the flow's ports.
func (h *Host) attach(f *flow) error {
	return f.onNode(func() (err error) {
		if !f.takesList() {
			return h.assemble(f)
		}
		if f.registration, err = memseg.Register(f.writer.Memory(), f.plan.Spec.Grains); err != nil {
			return err
		}
		if f.splits() {
			if err := h.prepareSplit(f); err != nil {
				return err
			}
		}
		if f.mapping, err = dma.Map(f.registration); err != nil {
			return err
		}
		if err := f.mapFor(f.portsInUse()); err != nil {
			return err
		}
		return h.assemble(f)
	})
}

// mapFor makes the ring reachable from some ports too.
func (f *flow) mapFor(ports []*port) error {
	for _, p := range ports {
		if f.mapping == nil || slices.Contains(f.mapped, p) {
			continue
		}
		if err := f.mapping.Add(p); err != nil {
			return err
		}
		f.mapped = append(f.mapped, p)
	}
	return nil
}

// portsInUse are those that the flow is on, or is being taken to, and the one that places for it.
func (f *flow) portsInUse() []*port {
	ports := slices.Clone(f.ports)
	if f.take != nil {
		ports = append(ports, f.take.route.ports...)
	}
	if f.places() {
		ports = append(ports, f.placing)
	}
	return ports
}

// unmapUnused undoes mapFor for the ports that the flow is not on. What a device will not give up stays until release.
func (f *flow) unmapUnused() {
	f.mapped = slices.DeleteFunc(f.mapped, func(p *port) bool {
		return !slices.Contains(f.portsInUse(), p) && f.mapping.Release(p) == nil
	})
}

// release gives back the ring's parts, and deletes its files if asked. No core may have the flow.
// After a step that fails, the ring keeps its addresses, which a device may still reach.
func (f *flow) release(deleteFiles bool) error {
	if f.mapping != nil {
		if err := f.mapping.Close(); err != nil {
			return f.explain(err)
		}
	}
	if f.registration != nil {
		if err := f.registration.Close(); err != nil {
			return f.explain(err)
		}
	}
	writer := f.writer
	f.idle = engine.Connection{}
	f.writer, f.registration, f.mapping, f.mapped, f.engine = nil, nil, nil, nil, nil
	switch {
	case writer == nil:
		return nil
	case deleteFiles:
		return writer.Remove()
	}
	return writer.Close()
}

func (f *flow) announce(log *zap.Logger) {
	log = log.With(zap.String("flow", f.plan.Name))
	log.Info("flow admitted", zap.Stringer("id", f.plan.Spec.ID), zap.String("format", f.plan.Describe()),
		zap.Int("grains", f.plan.Spec.Grains), zap.Bool("reused", f.writer.Origin() == grainpool.Reused))
	if f.remade {
		log.Warn("the ring was removed, and has been made again: its readers must reopen it")
	} else if f.replaced() {
		log.Warn("the flow's format, grains or layout changed, so its folder was replaced: its readers must reopen it")
	}
	if _, shortfall := f.writer.PageSize(); shortfall != nil {
		log.Info("using small pages: " + shortfall.Error())
	}
	if f.whyDirect != "" {
		log.Warn("zero_copy is not possible, so the flow takes the direct path: " + f.whyDirect)
	}
	for _, note := range f.plan.Notes {
		log.Warn(note)
	}
}

// replaced reports whether the flow's ring took the place of another with its id.
func (f *flow) replaced() bool { return f.displaced || f.writer.Origin() == grainpool.Replaced }
