// Package replay runs the daemon's engine over a capture, through DPDK's net_pcap.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/usage"
)

const portName = "capture"

// Options describe a replay.
type Options struct {
	Capture, Domain string
	Flows           []config.Flow
	Kernel          *pixels.Kernel
	Log             *zap.Logger
	// Progress, if set, is called now and then with the share that is done.
	Progress func(done float64)
}

// Run replays a capture and leaves its flows in the domain. If no flow got a
// packet it returns the status and an error, and leaves no flow that it made.
func Run(ctx context.Context, options Options) (*status.Document, error) {
	feed, err := startFeed(options.Capture)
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
	document.Warnings = append(document.Warnings, feed.warnings...)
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

// feed writes a capture into a pipe, in the one form that net_pcap always reads.
// net_pcap itself ends in silence at a damaged record, or at a second link type.
type feed struct {
	reader *capture.Reader
	pipe   *os.File
	done   chan struct{}
	// These may be read once done is closed.
	survey   capture.Survey
	warnings []string
}

func startFeed(path string) (*feed, error) {
	reader, err := capture.Open(path)
	if err != nil {
		return nil, err
	}
	frame, at, err := reader.Next()
	var ends [2]int
	switch {
	case errors.Is(err, io.EOF) && reader.Unusable() != "":
		err = fmt.Errorf("the capture %s holds only %s; capture on the wired interface", path, reader.Unusable())
	case errors.Is(err, io.EOF):
		err = fmt.Errorf("the capture %s is empty: it holds no packets; capture again", path)
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("the capture %s is cut short inside its first packet; capture again", path)
	case err != nil:
		err = fmt.Errorf("cannot read the capture %s: %w", path, err)
	default:
		err = unix.Pipe2(ends[:], unix.O_CLOEXEC)
	}
	if err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	_, _ = unix.FcntlInt(uintptr(ends[1]), unix.F_SETPIPE_SZ, 1<<20) // a small pipe is only slower
	f := &feed{reader: reader, pipe: os.NewFile(uintptr(ends[0]), "pipe"), done: make(chan struct{})}
	go f.copy(os.NewFile(uintptr(ends[1]), "pipe"), frame, at)
	return f, nil
}

func (f *feed) device() string { return fmt.Sprintf("net_pcap0,rx_pcap=/proc/self/fd/%d", f.pipe.Fd()) }

func (f *feed) copy(pipe *os.File, frame []byte, at time.Time) {
	defer close(f.done)
	defer pipe.Close()
	out := capture.NewWriter(pipe)
	var err, writeErr error
	for ; err == nil && writeErr == nil; frame, at, err = f.reader.Next() {
		f.survey.Add(frame)
		writeErr = out.Write(frame, at)
	}
	_ = out.Flush() // a write fails only when the replay has been given up
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		f.warnings = []string{fmt.Sprintf("the capture is cut short (truncated) after %d packets; its whole pictures were kept", f.survey.Frames)}
	case err != nil && !errors.Is(err, io.EOF):
		f.warnings = []string{fmt.Sprintf("the capture cannot be read past packet %d: %v; the whole pictures before that were kept", f.survey.Frames, err)}
	}
	if unusable := f.reader.Unusable(); unusable != "" {
		f.warnings = append(f.warnings, "skipped "+unusable)
	}
}

func (f *feed) close() {
	f.pipe.Close()
	f.reader.Close()
}
