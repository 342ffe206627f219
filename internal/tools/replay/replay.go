// Package replay runs the daemon's engine over a capture, through DPDK's net_pcap.
package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/ingest/alarm"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/usage"
)

const portName = "capture"

// Options describe a replay.
type Options struct {
	Capture, Domain string
	// Copy, if set, is the path to read in place of Capture, which is a pipe that has been read.
	Copy   string
	Flows  []config.Flow
	Kernel *pixels.Kernel
	Log    *zap.Logger
	// Warnings go into the status, before those about the capture.
	Warnings []string
	// Progress, if set, is called now and then with the share that is done.
	Progress func(done float64)
}

// Run replays a capture and leaves its flows in the domain. If no flow got a
// packet it returns the status and an error, and leaves no flow that it made.
func Run(ctx context.Context, options Options) (*status.Document, error) {
	feed, err := startFeed(options)
	if err != nil {
		return nil, err
	}
	defer feed.close()
	c := &config.Config{Domain: options.Domain, Ports: []config.Port{{Name: portName, Device: feed.device()}}}
	for _, loaded := range options.Flows {
		flow, err := loaded.AmongFlows(options.Flows)
		if err != nil {
			return nil, usage.Wrong(fmt.Errorf("flow %q: %w", loaded.Name, err))
		}
		flow.Ports = []string{portName, portName}[:len(flow.Stream.Legs)]
		flow.Timing = false // the feed does that
		c.Flows = append(c.Flows, flow)
	}
	host, err := ingest.Open(c, ingest.Options{Kernel: options.Kernel, Log: options.Log, Replay: true})
	if err != nil {
		return nil, err
	}
	document, err := play(ctx, host, c, feed, options)
	return document, errors.Join(err, host.Close())
}

func play(ctx context.Context, host *ingest.Host, c *config.Config, feed *feed, options Options) (*status.Document, error) {
	if _, err := host.Apply(c); err != nil {
		return nil, err
	}
	if err := host.StartPorts(); err != nil {
		return nil, err
	}
	// Reading the pipe blocks, so an empty burst is the end.
	for polls := 0; host.Poll(0) > 0; polls++ {
		if polls%256 != 0 {
			continue
		}
		if ctx.Err() != nil {
			return nil, errors.New("interrupted; the flows hold what came so far")
		}
		if options.Progress != nil {
			options.Progress(feed.reader.Progress())
		}
	}
	if err := host.Stop(); err != nil {
		return nil, err
	}
	document := host.Status()
	document.Ports[0].Device, document.Cores = options.Capture, []status.Core{}
	select {
	case <-feed.done:
	case <-time.After(5 * time.Second):
		return nil, fmt.Errorf("net_pcap stopped before the end of %s: %s", options.Capture, strings.Join(dpdk.Messages(), "; "))
	}
	document.Warnings = slices.Concat(document.Warnings, options.Warnings, feed.warnings)
	streams := feed.recent.streams()
	for i := range document.Flows {
		flow := &document.Flows[i]
		alarm.AddSeeming(flow, alarm.Seeming(flow, streams))
		feed.judge.describe(flow, feed.reader.HasPollTimes())
	}
	var wanted []string
	for _, flow := range document.Flows {
		for _, leg := range flow.Legs {
			if leg.Received > 0 {
				return document, nil
			}
			wanted = append(wanted, strings.TrimSuffix(fmt.Sprintf("%s:%d from %s", leg.Group, leg.UDPPort, leg.Source), " from "))
		}
	}
	return document, errors.Join(fmt.Errorf("no flow got a packet: the SDP wants %s, and the capture holds %s; use the SDP that belongs to this capture",
		strings.Join(wanted, " or "), &feed.survey), host.Abandon())
}
