package ingest

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/usage"
)

// core is one polling thread. Its inputs are the host's ports, in order.
type core struct {
	*engine.Core
	cpu, node int
	done      chan struct{} // nil unless the thread was started

	// What Status last saw.
	stats  engine.CoreStats
	inputs []inputSample
	load   loadMeter
}

func (h *Host) makeCores() error {
	list := h.config.Cores
	if len(list) == 0 {
		cpu, err := cpus.Choose(h.ports[0].Node())
		if err != nil {
			return err
		}
		list = []int{cpu}
	}
	for i, cpu := range list {
		if err := cpus.Check(cpu); err != nil {
			return usage.Wrong(err)
		}
		var inputs []*engine.Input
		thread := new(unmanaged.Thread)
		for _, p := range h.ports {
			inputs = append(inputs, h.newInput(p, i, thread))
		}
		h.cores = append(h.cores, &core{
			Core: engine.NewCore(h.permit, thread, inputs, h.options.Replay),
			cpu:  cpu, node: cpus.Node(cpu), inputs: make([]inputSample, len(inputs)),
		})
	}
	return nil
}

// startCores pins the polling threads, which begin to poll once begin is closed.
func (h *Host) startCores(begin <-chan struct{}) error {
	if err := h.permit.Err(); err != nil {
		h.log.Warn("this build polls under Go's scheduler, whose pauses can cost packets at high rates; build it for x86-64 with a plain go build of a tested Go release", zap.Error(err))
		// Each polling thread then keeps one of the runtime's processors for itself.
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), len(h.cores)+2))
	}
	var taken []int
	for _, c := range h.cores {
		taken = append(taken, c.cpu)
	}
	if err := cpus.Vacate(taken); err != nil {
		return err
	}
	for _, c := range h.cores {
		started := make(chan error)
		c.done = make(chan struct{})
		go func() {
			defer close(c.done)
			runtime.LockOSThread() // never unlocked, so the pinned thread ends with the goroutine
			err := cpus.Pin(0, c.cpu)
			if started <- err; err == nil {
				<-begin
				c.Run(h.config.Spin, h.livePorts()...)
			}
		}()
		if err := <-started; err != nil {
			return err
		}
	}
	return nil
}

// livePorts numbers the ports whose queues a network has filled during the start.
func (h *Host) livePorts() (numbers []int) {
	for _, p := range h.ports {
		if p.captureFile() == "" && h.options.Attach == nil {
			numbers = append(numbers, p.number)
		}
	}
	return numbers
}

func (h *Host) stopCores() error {
	if !slices.ContainsFunc(h.cores, func(c *core) bool { return c.done != nil }) {
		return nil
	}
	for _, c := range h.cores {
		if c.Stop(); c.done == nil {
			continue
		}
		select {
		case <-c.done:
			c.done = nil
		case <-time.After(3 * time.Second):
			return fmt.Errorf("core %d: %w", c.cpu, engine.ErrStalled)
		}
	}
	return cpus.Vacate(nil)
}

// checkCores refuses a change while a polling thread would not take it.
func (h *Host) checkCores() error {
	for _, c := range h.cores {
		if err := c.Do(func() {}); err != nil {
			return fmt.Errorf("core %d: %w: try again when it does, or restart ingestd", c.cpu, err)
		}
	}
	return nil
}

// noCore is the core of a flow that has none yet.
const noCore = -1

// chooseCore leaves a flow on its core, and gives a new one the least loaded core on the node of
// its first port. But flows that share a destination share its packets, and so a core.
func (h *Host) chooseCore(r route, others []route) (int, error) {
	loads := make([]float64, len(h.cores))
	shared := noCore
	for _, other := range others {
		loads[other.core] += other.plan.BitRate() * float64(len(other.ports))
		if r.sharesPacketsWith(other) {
			if shared != noCore && shared != other.core {
				return 0, fmt.Errorf("its legs share their addresses with flows on two cores: put it before %q in the config, and restart", other.plan.Name)
			}
			shared = other.core
		}
	}
	if shared != noCore {
		return shared, nil
	}
	if r.core != noCore {
		return r.core, nil
	}
	best := 0
	node := r.node()
	for i, c := range h.cores {
		near, bestNear := c.node == node, h.cores[best].node == node
		if near && !bestNear || near == bestNear && loads[i] < loads[best] {
			best = i
		}
	}
	return best, nil
}

// loadMeter gives the share of about the last second that a core spent on packets.
type loadMeter struct {
	at, busy int64
	share    float64
}

func (m *loadMeter) update(stats engine.CoreStats) float64 {
	if elapsed := stats.Now - m.at; elapsed >= int64(time.Second) || elapsed < 0 {
		*m = loadMeter{stats.Now, stats.Busy, min(1, max(0, float64(stats.Busy-m.busy)/float64(elapsed)))}
	}
	return m.share
}
