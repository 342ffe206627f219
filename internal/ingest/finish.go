package ingest

import (
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/engine"
)

// retryInterval is how often a flow is tried again that lost its ring, or failed after its change was accepted.
const retryInterval = 5 * time.Second

// Maintain makes the rings again that someone has removed, and goes on with a change that met trouble.
// Call it about once a second.
func (h *Host) Maintain() {
	h.changing.Lock()
	defer h.changing.Unlock()
	h.maintain()
}

// maintain returns the names of the flows whose ring it found removed.
func (h *Host) maintain() (removed []string) {
	if h.domain == nil || h.stopped {
		return nil
	}
	gone := flowsWhere(h.flows, func(f *flow) bool { return f.onAir && f.writer.Gone() })
	h.routing.Lock()
	for _, f := range gone {
		h.log.Error("the flow's ring was removed from the domain, so it is being made again", zap.String("flow", f.plan.Name), zap.Stringer("id", f.plan.Spec.ID))
		h.standInFor(f)
		removed = append(removed, f.plan.Name)
	}
	due := h.unfinished != nil || slices.ContainsFunc(h.flows, (*flow).isDue)
	h.routing.Unlock()
	if due {
		h.finish()
	}
	return removed
}

// standInFor has a flow's ring retired, and another made for the same connection.
func (h *Host) standInFor(f *flow) {
	f.ringRemoved = true
	f.overruleTake(errors.New("its ring was removed meanwhile: try again"))
	h.retiring = append(h.retiring, f)
	h.dropLock(f.plan.Spec.ID)
	flows := slices.Clone(h.flows)
	flows[slices.Index(flows, f)] = &flow{configured: f.configured, route: f.route, remade: true, hadRing: true}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.flows = flows
}

// isDue reports whether finish has something to do for a flow.
func (f *flow) isDue() bool {
	if f.failure != nil {
		return !f.retryAt.IsZero() && time.Now().After(f.retryAt)
	}
	return !f.onAir
}

// finish does what had to wait for the old flows to go: it admits the rest, and deletes the rings that left.
func (h *Host) finish() {
	h.routing.Lock()
	var err error
	if len(h.retiring) > 0 || h.unfinished != nil {
		err = h.propagate()
	}
	due := flowsWhere(h.flows, (*flow).isDue)
	h.noteTrouble(err)
	h.routing.Unlock()
	if errors.Is(err, engine.ErrStalled) {
		return
	}
	if len(due) > 0 {
		h.makeRoom(due)
	}
	for _, f := range due {
		h.admitLate(f)
	}

	h.routing.Lock()
	err = h.propagate()
	h.noteTrouble(err)
	if err == nil && h.unfinished != nil {
		h.log.Info("the change of flows is finished")
		h.mutex.Lock()
		h.unfinished = nil
		h.mutex.Unlock()
	}
	h.routing.Unlock()
	h.tidyDomain()
}

// makeRoom deletes the old rings that give way to those of some flows.
func (h *Host) makeRoom(flows []*flow) {
	for _, f := range flows {
		id := f.plan.Spec.ID
		// Where a ring stays, its successor fails for lack of room, and says so.
		if f.needsOldRoom && f.failure == nil && h.domain.RemoveHeld(id, h.locks[id]) == nil {
			h.dropLock(id)
			f.displaced = true
		}
	}
	h.sweep(h.domain)
}

// admitLate takes a flow from wherever prepare left it on to the air.
func (h *Host) admitLate(f *flow) {
	err := h.claimLate(f)
	if err == nil && h.resets(f) {
		f.writer.Reset()
	}
	// To open a port anew excludes a Connect. To map a ring, which takes longer, must not.
	if err == nil && !f.splits() {
		err = h.attach(f)
	}
	h.routing.Lock()
	defer h.routing.Unlock()
	if err == nil && f.failure != nil {
		err = h.rejoin(f)
	}
	if err == nil && f.splits() {
		err = h.attach(f)
	}
	if err != nil {
		h.fail(f, err)
		return
	}
	h.publish(f)
	h.noteTrouble(h.assign())
}

func (h *Host) claimLate(f *flow) error {
	if f.writer != nil {
		return nil
	}
	if _, err := measureRoom(h.domain, h.config.HugepageDir, false).take([]*flow{f}); err != nil {
		return f.explain(err)
	}
	return h.claimFiles(f, h.domain)
}

// rejoin finds a failed flow its place again among the others, which may have been connected elsewhere since.
func (h *Host) rejoin(f *flow) error {
	r, err := h.fitAmong(f.route, routesOf(h.flows))
	if err != nil {
		return err
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	f.route = r
	f.failure = nil
	return nil
}
