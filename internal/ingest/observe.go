package ingest

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ingestd/ingestd/internal/engine/rx"
)

// observation has an observer for each core.
type observation struct {
	port   int
	byCore []rx.Observer
}

// observations has a lock of its own, so that one can begin or end under any other.
type observations struct {
	mutex sync.Mutex
	all   []*observation
}

// observe shows a port's frames to an observer on each core. Each frame is seen once, on the core that took it from the device.
// Once stop has returned nil, none of them is called again.
func (h *Host) observe(p *port, newObserver func(core int) rx.Observer) (stop func() error, err error) {
	cores := h.cores
	added := &observation{port: p.number}
	for i := range cores {
		added.byCore = append(added.byCore, newObserver(i))
	}
	o := &h.observations
	stop = func() error {
		o.mutex.Lock()
		defer o.mutex.Unlock()
		o.all = slices.DeleteFunc(o.all, func(other *observation) bool { return other == added })
		return o.tell(cores, p.number)
	}
	o.mutex.Lock()
	o.all = append(o.all, added)
	err = o.tell(cores, p.number)
	o.mutex.Unlock()
	if err != nil {
		_ = stop() // the core that refused the observer refuses this too
		return nil, err
	}
	return stop, nil
}

func (o *observations) tell(cores []*core, port int) error {
	var errs []error
	for i, c := range cores {
		var observers []rx.Observer
		for _, one := range o.all {
			if one.port == port {
				observers = append(observers, one.byCore[i])
			}
		}
		if err := c.SetObservers(port, observers); err != nil {
			errs = append(errs, fmt.Errorf("core %d: %w", c.cpu, err))
		}
	}
	return errors.Join(errs...)
}
