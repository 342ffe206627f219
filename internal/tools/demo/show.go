package demo

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/daemon/web"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	// The pictures are small, so that a laptop carries them all, and the 64 MiB of a container's /dev/shm.
	showFormat     = "640x360p25"
	showFeedDepth  = 8192
	statusInterval = 250 * time.Millisecond
	// The faults come again after this long.
	scriptLength = time.Minute
)

var showPorts = []string{"red", "blue"}

// act is one group of the show.
type act struct {
	name        string
	video, data bool
	channels    int
	// cuts has the part of the script during which each leg is cut.
	cuts [2]struct{ from, to time.Duration }
}

func cast() []act {
	pulled := act{name: "cam5", video: true}
	pulled.cuts[1].from = 10 * time.Second
	pulled.cuts[1].to = 40 * time.Second
	dying := act{name: "cam6", video: true}
	dying.cuts[0].from = 20 * time.Second
	dying.cuts[0].to = 35 * time.Second
	dying.cuts[1] = dying.cuts[0]
	return []act{
		{name: "cam1", video: true, channels: 8, data: true},
		{name: "cam2", video: true, channels: 8, data: true},
		{name: "cam3", video: true, channels: 2},
		{name: "cam4", video: true, channels: 2},
		pulled,
		dying,
		{name: "commentary", channels: 4},
		{name: "desk", channels: 8},
	}
}

// Script tells the viewer which faults are meant.
const Script = "Once a minute, cam5 loses its blue leg and cam6 stops sending, to show how faults look."

// flows numbers the act's streams from first on.
func (a act) flows(first int) (flows []config.Flow) {
	add := func(suffix string, stream *sdp.Stream) {
		flow := config.Flow{Name: a.name + suffix, Stream: stream, Ports: showPorts, Options: config.DefaultOptions()}
		flow.Group = a.name
		flows = append(flows, flow)
	}
	format, _ := sender.ParseFormat(showFormat)
	if a.video {
		add("", sender.Describe(format, first, len(showPorts)))
	}
	if a.channels > 0 {
		sound := st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: a.channels}
		add("-audio", sender.DescribeAudio(sound, first+len(flows), len(showPorts)))
	}
	if a.data {
		add("-data", sender.DescribeData(format, first+len(flows), len(showPorts)))
	}
	return flows
}

func (a act) isCut(leg int) func(time.Duration) bool {
	return func(elapsed time.Duration) bool {
		at := elapsed % scriptLength
		return at >= a.cuts[leg].from && at < a.cuts[leg].to
	}
}

// Show receives several built-in senders on two ports, and serves the page at a HOST:PORT until ctx ends.
// It tells serving the page's URL, and returns the last status.
func Show(ctx context.Context, options Options, address string, serving func(url string)) (last *status.Document, err error) {
	server, err := web.Listen("", address)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	c := &config.Config{Domain: options.Domain}
	for _, name := range showPorts {
		c.Ports = append(c.Ports, config.Port{Name: name, Device: "net_ring"})
	}
	lines, err := addCast(c)
	if err != nil {
		return nil, err
	}
	err = withHost(c, options, showFeedDepth, func(host *ingest.Host, feeds []*dpdk.Feed) error {
		var playing sync.WaitGroup
		defer playing.Wait()
		playing.Go(func() { play(ctx, lines, feeds) })
		serving(server.PageURL())
		for ticks := time.Tick(statusInterval); ; {
			last = host.Status()
			server.Publish(last)
			select {
			case <-ticks:
			case <-ctx.Done():
				return nil
			}
		}
	})
	return last, err
}

// addCast adds the flows of every act to a config, and returns their senders.
func addCast(c *config.Config) (lines []*line, err error) {
	for i, a := range cast() {
		for _, flow := range a.flows(len(c.Flows)) {
			c.Flows = append(c.Flows, flow)
			for leg := range showPorts {
				l, err := newLine(flow.Stream, leg, i+1)
				if err != nil {
					return nil, err
				}
				l.leg = leg
				l.isCut = a.isCut(leg)
				lines = append(lines, l)
			}
		}
	}
	return lines, nil
}
