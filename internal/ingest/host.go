// Package ingest puts the parts together: it opens ports, runs polling cores, and
// admits and removes flows. The daemon, replay, demo and bench all run on it.
package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/network/ptp"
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
	// KeepGoing lets the first config take effect without the flows that cannot be admitted.
	KeepGoing bool
	// MayFail, if set, names the flows for which that holds without KeepGoing.
	MayFail func(name string) bool
	// Locks, if set, keeps the flows' locks while no daemon runs.
	Locks LockStore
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

	observations observations
	looks        looks

	// The three locks are taken in this order.
	// changing is held through a change of flows, which can take seconds.
	changing sync.Mutex
	config   *config.Config
	locks    map[uuid.UUID]*os.File // by which the rings of the config count as live, on air or not
	left     []uuid.UUID            // the rings of the flows that left, until they are deleted

	// routing is held while the cores and ports are told of a change, and never while a ring is made.
	// With changing too, it guards the list of flows against all but Status.
	routing  sync.Mutex
	domain   *grainpool.Domain
	retiring []*flow         // off the list, and not yet known to be off the cores
	joined   []feeds         // by port
	still    map[string]bool // the flows whose rings are not to be written, by name
	polling  bool
	stopped  bool

	recordings recordings

	// mutex is held briefly, to change what Status reads. It also guards what Status keeps between calls.
	mutex sync.Mutex
	flows []*flow
	// unfinished is what keeps the last change from its end, and unreleased what only a restart will mend.
	unfinished, unreleased error
	ptpJudge               ptp.Judge
}

// Open starts DPDK, checks that the config's flows fit, and prepares its ports.
// It creates no file, and admits no flow: Start and Apply do that.
func Open(c *config.Config, options Options) (*Host, error) {
	options.Kernel = cmp.Or(options.Kernel, pixels.Kernels()[0])
	if options.Locks == nil {
		options.Locks = noLockStore{}
	}
	whole := c
	c = withRequiredFlows(c, options)
	h := &Host{
		options: options, log: cmp.Or(options.Log, zap.NewNop()), permit: unmanaged.NewPermit(),
		config: c, domainDir: c.Domain, joined: make([]feeds, len(c.Ports)), locks: map[uuid.UUID]*os.File{}, still: map[string]bool{},
	}
	domain, err := grainpool.OpenDomain(c.Domain)
	if err != nil {
		return nil, err
	}
	if _, err := plan.All(c, domain, options.Owner); err != nil {
		return nil, err
	}
	if err := h.open(whole); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	maps.Copy(h.locks, options.Locks.Inherited())
	return h, nil
}

// withRequiredFlows leaves out of a config the flows that may fail. Each of those is checked as it is admitted.
func withRequiredFlows(c *config.Config, options Options) *config.Config {
	required := *c
	required.Flows = slices.DeleteFunc(slices.Clone(c.Flows), func(f config.Flow) bool { return options.mayFail(f.Name) })
	return &required
}

// mayFail reports whether the first config takes effect even if a flow cannot be admitted.
func (o *Options) mayFail(name string) bool {
	return o.KeepGoing || o.MayFail != nil && o.MayFail(name)
}

// Start is the first Apply and Run in one. The ports and threads start before
// any flow's files change, so that a start that is refused leaves the domain as it was.
func (h *Host) Start(c *config.Config) error {
	h.changing.Lock()
	defer h.changing.Unlock()
	change, err := h.prepare(c)
	if err != nil {
		return err
	}
	begin := make(chan struct{})
	defer close(begin)
	if err := h.run(begin); err != nil {
		return errors.Join(err, change.discard())
	}
	_, err = h.carryOut(change)
	return err
}

// StartPorts makes the ports receive, for a caller that polls by itself.
func (h *Host) StartPorts() error {
	h.changing.Lock()
	defer h.changing.Unlock()
	return h.startPorts()
}

func (h *Host) startPorts() error {
	h.routing.Lock()
	defer h.routing.Unlock()
	for _, p := range h.ports {
		if err := p.start(); err != nil {
			return fmt.Errorf("port %q: %w", p.settings.Name, err)
		}
	}
	h.running = true
	h.mutex.Lock()
	for _, f := range h.flows {
		f.connected = time.Now()
	}
	h.mutex.Unlock()
	return h.subscribe()
}

// Run starts the ports, their network duties and the polling threads.
func (h *Host) Run() error {
	h.changing.Lock()
	defer h.changing.Unlock()
	begin := make(chan struct{})
	close(begin)
	return h.run(begin)
}

func (h *Host) run(begin <-chan struct{}) error {
	if err := h.startPorts(); err != nil {
		return err
	}
	if err := h.startCores(begin); err != nil {
		return err
	}
	for _, p := range h.ports {
		p.startDuties()
	}
	h.routing.Lock()
	defer h.routing.Unlock()
	h.polling = !h.options.Replay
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
	return h.abandon()
}

func (h *Host) abandon() error {
	h.routing.Lock()
	defer h.routing.Unlock()
	flows := withRings(h.flows)
	h.retiring = append(h.retiring, flows...)
	h.mutex.Lock()
	h.flows = nil
	h.mutex.Unlock()
	if err := h.assign(); err != nil {
		return err
	}
	h.retiring = slices.DeleteFunc(h.retiring, func(f *flow) bool { return slices.Contains(flows, f) })
	errs := []error{h.subscribe()}
	for _, f := range slices.Backward(flows) {
		err := f.takeBuffersBack()
		if err == nil {
			err = f.release(f.writer.Origin() != grainpool.Reused)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Stop ends reception for good, and settles the pictures that are open.
func (h *Host) Stop() error {
	h.looks.end()
	h.changing.Lock()
	defer h.changing.Unlock()
	h.routing.Lock()
	defer h.routing.Unlock()
	h.stopped = true
	for _, f := range h.flows {
		f.overruleTake(errStopped)
	}
	if err := h.stopCores(); err != nil {
		return err
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, f := range slices.Concat(h.retiring, onAir(h.flows)) {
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
		errs = append(errs, h.stopTiming(p), p.stop())
	}
	h.mutex.Lock()
	flows := slices.Concat(h.retiring, h.flows)
	ports := h.ports
	h.flows, h.retiring, h.ports, h.cores = nil, nil, nil, nil
	h.mutex.Unlock()
	for _, f := range slices.Backward(flows) {
		errs = append(errs, f.release(false))
	}
	for _, p := range ports {
		errs = append(errs, p.close())
	}
	for id, lock := range h.locks {
		errs = append(errs, lock.Close()) // the store has its own
		delete(h.locks, id)
	}
	return errors.Join(errs...)
}
