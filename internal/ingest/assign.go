package ingest

import (
	"errors"
	"fmt"

	"github.com/ingestd/ingestd/internal/engine"
)

// assign gives the cores the flows that are on air. A flow that moves leaves its old core first.
func (h *Host) assign() error {
	if err := h.mutePlacing(h.retiring); err != nil {
		return err
	}
	flows := onAir(h.flows)
	tieGroups(flows)
	if staying := flowsWhere(flows, func(f *flow) bool { return !f.moving }); len(staying) < len(flows) {
		if err := h.deal(staying); err != nil {
			return err
		}
	}
	if err := h.deal(flows); err != nil {
		return err
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, f := range flows {
		f.unassigned = f.take != nil && f.take.isBetweenCores
		f.moving = false
		f.isStill = h.still[f.plan.Name]
	}
	return nil
}

func (h *Host) deal(flows []*flow) error {
	assignments := make([]engine.Assignment, len(flows))
	for i, f := range flows {
		var err error
		if assignments[i], err = h.assignmentOf(f); err != nil {
			return err
		}
	}
	var errs []error
	for i, c := range h.cores {
		if err := c.Assign(i, assignments); err != nil {
			errs = append(errs, fmt.Errorf("core %d: %w", c.cpu, err))
		}
	}
	return errors.Join(errs...)
}

func (h *Host) assignmentOf(f *flow) (a engine.Assignment, err error) {
	a = f.assignment(f.connection)
	switch {
	case h.still[f.plan.Name]:
		a.IsStill = true
		a.Inputs = nil
		a.Connection, err = f.idleConnection()
	case f.take != nil:
		a.Gate = f.take.gate
	}
	return a, err
}

// assignment tells the cores of a connection on a route.
func (r route) assignment(c engine.Connection) engine.Assignment {
	a := engine.Assignment{Connection: c, Core: r.core}
	for _, p := range r.ports {
		a.Inputs = append(a.Inputs, p.number)
	}
	if r.places() {
		a.PlacesOn = r.placing.number
	}
	return a
}
