package bench

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/memseg"
	"github.com/ingestd/ingestd/st2110"
)

const (
	// A placed flow needs a port to itself, and DPDK has 32.
	maxPlacedFlows = 16
	placedDepth    = buffers / maxPlacedFlows
)

// placedRig is the zero_copy variant: raw flows whose feeds write into the rings, untimed.
type placedRig struct {
	*rig
	host    *ingest.Host
	feeds   []*dpdk.Feed
	senders []*sender.Sender
	clock   streamTime
	next    uint64
	frame   []byte
}

// newPlacedRig returns nil where the workload cannot be placed.
func newPlacedRig(r *rig) (*placedRig, error) {
	flows := min(r.Flows, maxPlacedFlows, memseg.Count().Free)
	isPlain := r.Legs == 1 && r.Cores == 1 && r.share() == 1 && !r.Plant && !r.Cold && r.Headers == Headers{}
	if flows == 0 || !isPlain || r.Format.Scan == st2110.Segmented || r.PacketSize < 256 || r.packets < placedDepth {
		return nil, nil
	}
	z := &placedRig{rig: r, frame: make([]byte, sender.Overhead+r.PacketSize)}
	c := &config.Config{Domain: r.Domain}
	for i, flow := range r.config.Flows[:flows] {
		flow.Name, flow.Payload, flow.ZeroCopy = fmt.Sprint("placed", i), "raw", true
		flow.Ports = []string{flow.Name}
		c.Ports, c.Flows = append(c.Ports, config.Port{Name: flow.Name, Device: "net_ring", MTU: len(z.frame)}), append(c.Flows, flow)
		s, err := sender.New(flow.Stream, 0, r.pattern, r.PacketSize)
		if err != nil {
			return nil, err
		}
		z.senders, z.next = append(z.senders, s), s.Rate.Index(grainpool.Now())&^1
	}
	var err error
	z.host, err = start(c, ingest.Options{
		Kernel: r.Kernel,
		Attach: func(port config.Port) (*dpdk.Port, error) {
			feed, err := dpdk.NewPlacedFeed(placedDepth, port.MTU)
			if err != nil {
				return nil, err
			}
			z.feeds = append(z.feeds, feed)
			return feed.Port, nil
		},
		Wrap: func(_, _ int, queue rx.Queue) rx.Receive { return (&streamClock{queue, &z.clock}).Receive },
	})
	if err != nil {
		return nil, errors.Join(err, z.close())
	}
	return z, nil
}

func (z *placedRig) close() error { return stop(z.host, z.feeds) }

func (z *placedRig) measure() (float64, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	z.clock = streamTime{start: z.senders[0].Rate.Time(z.next), step: float64(z.rate.Time(1)) / float64(z.packets*len(z.senders))}
	before, spent := z.host.Status().Flows[0].Packets, int64(0)
	for sent := 0; sent < grains*z.packets; sent += placedDepth {
		for i, s := range z.senders {
			for n := sent; n < min(sent+placedDepth, grains*z.packets); n++ {
				if s.Done() {
					s.Begin(z.next + uint64(n/z.packets))
				}
				if !z.feeds[i].SendSplit(z.frame[:s.Next(z.frame)]) {
					return 0, errors.New("the feed ran out of buffers; please report this")
				}
			}
		}
		spent += timed(func() { z.host.PollAll(0) })
	}
	z.next += grains
	for i, flow := range z.host.Status().Flows {
		p := flow.Packets
		copied := (p.Placed - p.InPlace) - (before.Placed - before.InPlace)
		if before.Placed > 0 && copied > 0 || flow.Grains.Complete*uint64(z.packets) != p.Placed || !z.pattern.Matches(z.next-1, z.host.Ring(i).Payload(z.next-1), z.rows, true) {
			return 0, fmt.Errorf("the pictures of %s were not placed as sent (%+v, %+v); please report this", flow.Name, flow.Grains, p)
		}
	}
	return float64(spent) / float64(len(z.senders)*grains*z.packets), nil
}
