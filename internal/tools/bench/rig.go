package bench

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/st2110"
)

const (
	// buffers is how many packets wait at once, as in a NIC's ring.
	buffers = 4096
	grains  = 8
)

// Workload is what to receive.
type Workload struct {
	Format                         st2110.Format
	Flows, PacketSize, Legs, Cores int
	// AudioFlows go with each video flow, in a variant of their own.
	AudioFlows int
	Kernel     *pixels.Kernel
	// Domain is an empty directory on tmpfs.
	Domain string
}

type variant int

const (
	engine variant = iota
	twoPass
	limit
	zeroCopy
	withAudio
)

// rig is a host whose ports are fed from memory, with a worker for each core.
type rig struct {
	Workload
	config  *config.Config
	host    *ingest.Host
	feeds   []*dpdk.Feed
	workers []*worker
	pattern *sender.Pattern
	sound   sound
	rows    int
	period  int64
	packets int // in a grain

	next    uint64 // the index of the engine's next picture
	barrier barrier

	checked int
	placed  uint64
	allocs  []float64 // by the whole process, in each round of the engine
}

func newRig(workload Workload) (r *rig, err error) {
	allowed, err := cpus.Allowed()
	if err != nil {
		return nil, err
	}
	if workload.Cores > len(allowed) || workload.Cores > workload.Flows {
		return nil, usage.Wrong(fmt.Errorf("%d cores is more than this process has (%d), or than there are flows", workload.Cores, len(allowed)))
	}
	if workload.AudioFlows > 0 && workload.Cores > 1 {
		return nil, usage.Wrong(errors.New("audio is measured on one core"))
	}
	name := "bench"
	if workload.AudioFlows > 0 {
		name = "bench-video" // a rig without audio shares the domain
	}
	r = &rig{Workload: workload, pattern: sender.NewPattern(workload.Format.Width), barrier: barrier{parties: int64(workload.Cores)}}
	r.config = &config.Config{Domain: workload.Domain, Cores: allowed[len(allowed)-workload.Cores:]}
	for core, cpu := range r.config.Cores {
		r.config.Ports = append(r.config.Ports, config.Port{Name: fmt.Sprint("feed", core), Device: "net_ring", MTU: workload.PacketSize + sender.Overhead})
		r.workers = append(r.workers, &worker{rig: r, core: core, cpu: cpu, baseline: pixels.Baseline{Kernel: workload.Kernel}})
	}
	for i := range workload.Flows {
		w := r.workers[i%workload.Cores]
		flow := config.Flow{Name: fmt.Sprint(name, i), Stream: sender.Describe(workload.Format, i, workload.Legs), Options: config.DefaultOptions()}
		flow.Ports = slices.Repeat([]string{r.config.Ports[w.core].Name}, workload.Legs)
		flow.Grains, flow.Hugepages = grains, "off"
		// At high rates the default would need a longer ring.
		flow.MaxSkew = min(flow.MaxSkew, 2*time.Second*time.Duration(workload.Format.Rate.Den)/time.Duration(workload.Format.Rate.Num))
		r.config.Flows = append(r.config.Flows, flow)
		if err := w.addFlow(i, flow); err != nil {
			return nil, usage.Wrong(err)
		}
	}
	first := r.workers[0].senders[0]
	r.period, r.packets, r.next = first.Rate.Time(1), first.Packets(), first.Rate.Index(grainpool.Now())&^1
	if r.rows = workload.Format.Height; workload.Format.Scan == st2110.Interlaced {
		r.rows /= 2
	}
	if err := r.addSound(); err != nil {
		return nil, err
	}
	if err := r.open(); err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

func (r *rig) open() (err error) {
	r.host, err = start(r.config, ingest.Options{
		Kernel: r.Kernel,
		Attach: func(port config.Port) (_ *dpdk.Port, err error) {
			w := r.workers[len(r.feeds)]
			if w.feed, err = dpdk.NewFeed(buffers, port.MTU); err != nil {
				return nil, err
			}
			r.feeds = append(r.feeds, w.feed)
			return w.feed.Port, nil
		},
		Wrap: func(port, core int, queue rx.Queue) rx.Receive {
			if port == core {
				r.workers[core].queue = queue
			}
			return (&streamClock{queue, &r.workers[core].clock}).Receive
		},
	})
	return err
}

// start returns a host that is ready to be polled. Even with an error, it may need stop.
func start(c *config.Config, options ingest.Options) (*ingest.Host, error) {
	host, err := ingest.Open(c, options)
	if err == nil {
		_, err = host.Apply(c)
	}
	if err == nil {
		err = host.StartPorts()
	}
	return host, err
}

func stop(host *ingest.Host, feeds []*dpdk.Feed) (err error) {
	if host != nil {
		err = errors.Join(host.Abandon(), host.Close())
	}
	for _, feed := range feeds {
		err = errors.Join(err, feed.Close())
	}
	return err
}

func (r *rig) close() error { return stop(r.host, r.feeds) }

// measure sends every flow once round its ring, and returns the nanoseconds for a packet.
func (r *rig) measure(v variant) (float64, error) {
	times, errs := make([]int64, r.Cores), make([]error, r.Cores)
	var group sync.WaitGroup
	for i, w := range r.workers {
		group.Go(func() { times[i], errs[i] = w.run(v) })
	}
	group.Wait()
	packets := r.Flows * grains * r.packets
	if v == engine {
		r.next += grains
		r.placed += uint64(packets)
		errs = append(errs, r.check(), r.checkSound())
	}
	return float64(slices.Max(times)) / float64(packets), errors.Join(errs...)
}

// check makes sure that the engine did the work: each flow has published every
// picture, and one from each round is compared with what was sent.
func (r *rig) check() error {
	for i, flow := range r.host.Status().Flows[:r.Flows] {
		index := r.next - 1 - uint64(r.checked%grains)
		if int(flow.Grains.Complete)*r.Flows*r.packets != int(r.placed) || flow.Ring.Head != r.next-1 ||
			!r.pattern.Matches(index, r.host.Ring(i).Payload(index), r.rows, false) {
			return fmt.Errorf("the pictures of %s are not the ones that were sent (%+v, %+v); please report this", flow.Name, flow.Grains, flow.Packets)
		}
		r.checked++
	}
	return nil
}

// allocsPerPacket takes the least of the rounds: the loop's own allocations would be in all, and the runtime's are not.
func (r *rig) allocsPerPacket() float64 {
	return slices.Min(r.allocs) / float64(r.Flows*grains*r.packets)
}

// barrier makes the cores' timed stretches overlap, so that they compete for memory.
type barrier struct {
	parties int64
	arrived atomic.Int64
}

func (b *barrier) wait() {
	for all := (b.arrived.Add(1) + b.parties - 1) / b.parties * b.parties; b.arrived.Load() < all; {
		runtime.Gosched()
	}
}
