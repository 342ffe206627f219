package bench

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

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

type variant int

const (
	engine variant = iota
	twoPass
	limit
	zeroCopy
	withAudio
	withTiming
)

// rig is a host whose ports are fed from memory, with a worker for each core.
type rig struct {
	Workload
	config  *config.Config
	host    *ingest.Host
	feeds   []*dpdk.Feed
	workers []*worker
	pattern *sender.Pattern
	rows    int
	rate    grainpool.Rate
	packets int // in a grain

	next    uint64 // the index of the engine's next picture
	barrier barrier

	checked int
	placed  uint64
	allocs  []float64 // by the whole process, in each round of the engine
}

// planRig returns a rig with its config, and no host yet.
func planRig(workload Workload) (r *rig, err error) {
	allowed, err := cpus.Allowed()
	if err != nil {
		return nil, err
	}
	r = &rig{Workload: workload, pattern: sender.NewPattern(workload.Format.Width), barrier: barrier{parties: int64(workload.Cores)}}
	r.config = &config.Config{Domain: workload.Domain, Cores: allowed[len(allowed)-workload.Cores:], Spin: true}
	mtu := workload.PacketSize + sender.Overhead + workload.Headers.size()
	for core, cpu := range r.config.Cores {
		r.config.Ports = append(r.config.Ports, config.Port{Name: fmt.Sprint("feed", core), Device: "net_ring", MTU: mtu})
		r.workers = append(r.workers, &worker{rig: r, core: core, cpu: cpu, baseline: pixels.Baseline{Kernel: workload.Kernel}})
	}
	for i := range workload.Flows {
		w := r.workers[i%workload.Cores]
		w.flows = append(w.flows, i)
		r.config.Flows = append(r.config.Flows, workload.videoFlow(i, r.config.Ports[w.core].Name))
	}

	first, err := sender.New(r.config.Flows[0].Stream, 0, r.pattern, r.PacketSize)
	if err != nil {
		return nil, usage.Wrong(err)
	}
	r.rate = first.Rate
	r.packets = first.Packets()
	r.next = r.rate.Index(grainpool.Now()) &^ 1
	if r.rows = workload.Format.Height; workload.Format.Scan == st2110.Interlaced {
		r.rows /= 2
	}
	r.addLightFlows()
	return r, nil
}

// newRig returns a rig that is ready to measure.
func newRig(workload Workload) (*rig, error) {
	r, err := planRig(workload)
	if err != nil {
		return nil, err
	}
	for _, w := range r.workers {
		if err := w.makeTraffic(); err != nil {
			return nil, err
		}
	}
	withStreamTime := func(port, core int, queue rx.Queue) rx.Receive {
		if port == core {
			r.workers[core].queue = queue
		}
		return (&streamClock{queue, &r.workers[core].clock}).Receive
	}
	if err := r.open(ingest.Options{Wrap: withStreamTime}, buffers); err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

// newTraffic returns the packets of some video flows and those that go with them, from the rig's next picture on.
func (r *rig) newTraffic(flows []int) (*traffic, error) {
	t := &traffic{headers: r.Headers}
	for leg := range r.Legs {
		for i := 0; i < len(flows); i += r.share() {
			s, err := sender.New(r.config.Flows[flows[i]].Stream, leg, r.pattern, r.PacketSize)
			if err != nil {
				return nil, err
			}
			t.video = append(t.video, s)
		}
	}
	for _, flow := range r.config.Flows[r.Flows:] {
		if !slices.ContainsFunc(flows, func(i int) bool { return r.config.Flows[i].Name == flow.Group }) {
			continue
		}
		if err := t.light.add(flow, r.rate.Time(r.next)); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// open gives each core a feed with so many mbufs.
func (r *rig) open(options ingest.Options, mbufs int) (err error) {
	options.Kernel = r.Kernel
	options.Attach = func(port config.Port) (_ *dpdk.Port, err error) {
		w := r.workers[len(r.feeds)]
		if w.feed, err = dpdk.NewFeed(mbufs, port.MTU); err != nil {
			return nil, err
		}
		r.feeds = append(r.feeds, w.feed)
		if r.Cold {
			err = w.feed.FlushFrames()
		}
		return w.feed.Port, err
	}
	r.host, err = start(r.config, options)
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

func (r *rig) close() error {
	err := stop(r.host, r.feeds)
	for _, w := range r.workers {
		if w.staging != nil {
			err = errors.Join(err, w.staging.close())
		}
	}
	return err
}

// addStaging gives each worker what two_pass needs, unless it has that.
func (r *rig) addStaging() (err error) {
	for _, w := range r.workers {
		if err == nil && w.staging == nil {
			w.staging, err = newStaging(w)
		}
	}
	return err
}

// measure sends every flow once round its ring, and returns the nanoseconds for a packet.
func (r *rig) measure(v variant) (float64, error) {
	if v == twoPass {
		if err := r.addStaging(); err != nil {
			return 0, err
		}
	}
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
		errs = append(errs, r.check(), r.workers[0].traffic.light.check(r.host.Domain(), r.next-1))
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
		if r.Timing && flow.Legs[0].Timing == nil {
			return fmt.Errorf("the timing of %s was not analysed; please report this", flow.Name)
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
