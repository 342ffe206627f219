// Package ingest puts the parts together: it opens ports, runs polling cores, and
// admits and removes flows. The daemon, replay, demo and bench all run on it.
package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest/plan"
)

// Options are what a config file does not say. All may be left out.
type Options struct {
	// Owner tags the flows, so that the same daemon knows them after a restart.
	Owner  string
	Kernel *pixels.Kernel
	Log    *zap.Logger
	// Attach, if set, supplies each port's device once DPDK has started.
	Attach func(config.Port) (*dpdk.Port, error)
	// Wrap, if set, stands between each receive queue and its core.
	Wrap func(port, core int, queue rx.Queue) rx.Receive
	// Replay takes the clock from the frames, and starts rings empty even where their files are reused.
	Replay bool
}

// Host is a set of ports, cores and flows.
type Host struct {
	options   Options
	log       *zap.Logger
	ports     []*port
	cores     []*core
	running   bool
	permit    *unmanaged.Permit
	domainDir string

	// changing is held through a change of flows, which can take seconds.
	changing sync.Mutex
	config   *config.Config
	domain   *grainpool.Domain

	// mutex is held briefly. It guards flows, and what Status keeps between calls.
	mutex sync.Mutex
	flows []*flow
}

// Open starts DPDK, checks that the config's flows fit, and prepares its ports.
// It creates no file, and admits no flow: Apply does that.
func Open(c *config.Config, options Options) (*Host, error) {
	options.Kernel = cmp.Or(options.Kernel, pixels.Kernels()[0])
	h := &Host{options: options, log: cmp.Or(options.Log, zap.NewNop()), permit: unmanaged.NewPermit(), config: c, domainDir: c.Domain}
	if _, _, err := h.plan(c); err != nil {
		return nil, err
	}
	if err := h.open(); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func (h *Host) plan(c *config.Config) (*grainpool.Domain, []plan.Flow, error) {
	domain, err := grainpool.OpenDomain(c.Domain)
	if err != nil {
		return nil, nil, err
	}
	plans, err := plan.All(c, domain, h.options.Owner)
	return domain, plans, err
}

// StartPorts makes the ports receive, for a caller that polls by itself.
func (h *Host) StartPorts() error {
	h.changing.Lock()
	defer h.changing.Unlock()
	for _, p := range h.ports {
		if err := p.start(); err != nil {
			return fmt.Errorf("port %q: %w", p.settings.Name, err)
		}
	}
	h.running = true
	h.mutex.Lock()
	for _, f := range h.flows {
		f.admitted = time.Now()
	}
	h.mutex.Unlock()
	return h.subscribe()
}

// Run starts the ports, their network duties and the polling threads.
func (h *Host) Run() error {
	if err := h.StartPorts(); err != nil {
		return err
	}
	if err := h.startCores(); err != nil {
		return err
	}
	for _, p := range h.ports {
		p.startDuties()
	}
	return nil
}

// Poll turns one core's loop once, for a caller that did not Run. It returns the number of frames.
func (h *Host) Poll(core int) int { return h.cores[core].Poll() }

// PollAll polls as Run does, until no frame is left.
func (h *Host) PollAll(core int) { h.cores[core].PollAll() }

// Ring returns the writer of flow i, in the config's order, for the benchmark's baselines.
func (h *Host) Ring(i int) *grainpool.Writer { return h.flows[i].writer }

// Domain is where the flows are. It is set by the first Apply.
func (h *Host) Domain() *grainpool.Domain { return h.domain }

// Abandon removes every flow, and deletes those whose files this host made.
func (h *Host) Abandon() error {
	h.changing.Lock()
	defer h.changing.Unlock()
	flows := h.flows
	errs := []error{errors.Join(h.mutePlacing(flows), h.setFlows(nil))}
	if errors.Is(errs[0], engine.ErrStalled) {
		return errs[0]
	}
	for _, f := range slices.Backward(flows) {
		err := f.takeBuffersBack()
		if err == nil {
			err = f.abandon()
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Stop ends reception for good, and settles the pictures that are open.
func (h *Host) Stop() error {
	h.changing.Lock()
	defer h.changing.Unlock()
	if err := h.stopCores(); err != nil {
		return err
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, f := range h.flows {
		if err := f.drain(h.cores[f.core].Stats().Now); err != nil {
			return err
		}
	}
	return nil
}

// Close stops everything, leaves the multicast groups and gives back what was
// taken, in the reverse order. The flows stay in the domain.
func (h *Host) Close() error {
	// A stalled thread may still write to a ring, so everything stays as it is until the process ends.
	if err := h.Stop(); err != nil {
		return err
	}
	h.changing.Lock()
	defer h.changing.Unlock()
	var errs []error
	for _, p := range h.ports {
		errs = append(errs, p.stop())
	}
	h.mutex.Lock()
	flows, ports := h.flows, h.ports
	h.flows, h.ports, h.cores = nil, nil, nil
	h.mutex.Unlock()
	for _, f := range slices.Backward(flows) {
		errs = append(errs, f.release(false))
	}
	for _, p := range ports {
		errs = append(errs, p.close())
	}
	return errors.Join(errs...)
}
