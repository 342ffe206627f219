package ingest

import (
	"context"
	"slices"

	"github.com/ingestd/ingestd/internal/engine"
)

// SetWriting stops or resumes the writing of a flow's ring. While it is stopped, the head stands still and the
// groups are left, but the flow keeps its connection. It holds for whichever flow has that name, now or later.
func (h *Host) SetWriting(name string, writing bool) error {
	_ = h.lockBetweenTakes(context.Background(), []string{name}) // only a context can make it fail
	defer h.routing.Unlock()
	if h.stopped {
		return errStopped
	}
	if h.still[name] != writing {
		return nil
	}
	f := flowNamed(h.flows, name)
	if f != nil && f.onAir {
		if err := h.checkCores(); err != nil {
			return err
		}
	}
	if writing && f != nil && f.onAir {
		// A connection is used only once.
		s, err := h.prepareSwitch(f, f.route)
		if err != nil {
			return err
		}
		h.mutex.Lock()
		s.commit()
		h.mutex.Unlock()
	}
	if writing {
		delete(h.still, name)
	} else {
		h.still[name] = true
	}
	if f != nil {
		h.noteTrouble(h.propagate())
	}
	return nil
}

func (h *Host) withoutStill(routes []route) []route {
	return slices.DeleteFunc(slices.Clone(routes), func(r route) bool { return h.still[r.plan.Name] })
}

func (f *flow) idleConnection() (_ engine.Connection, err error) {
	if f.idle == (engine.Connection{}) {
		f.idle, err = f.newConnection(new(parked(f.plan)))
	}
	return f.idle, f.explain(err)
}
