// Package demo runs the main job with a built-in sender, and checks every grain that comes out.
package demo

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

const (
	packetSize = 1200
	feedDepth  = 16384
)

// Options describe a demo.
type Options struct {
	Domain   string
	Duration time.Duration
	Kernel   *pixels.Kernel
	Log      *zap.Logger
	// Started, if set, is told the flow once it exists.
	Started func(flow config.Flow)
}

// Result is the status at the end, and what the reader found.
type Result struct {
	*status.Document
	Sent  int `json:"pictures_sent"`
	Exact int `json:"pictures_exact"`
	Wrong int `json:"pictures_wrong"`
}

// Run sends 1080p59.94 at its real rate, until the duration is over or ctx ends.
func Run(ctx context.Context, options Options) (result Result, err error) {
	format, _ := sender.ParseFormat("1080p59.94")
	flow := config.Flow{Name: "demo", Stream: sender.Describe(format, 0, 1), Ports: []string{"demo"}, Options: config.DefaultOptions()}
	flow.Grains = 8 // this fits the 64 MiB of a container's /dev/shm
	c := &config.Config{Domain: options.Domain, Ports: []config.Port{{Name: "demo", Device: "net_ring"}}, Flows: []config.Flow{flow}}
	var feed *dpdk.Feed
	host, err := ingest.Open(c, ingest.Options{Kernel: options.Kernel, Log: options.Log, Attach: func(config.Port) (*dpdk.Port, error) {
		if feed, err = dpdk.NewFeed(feedDepth, 0); err != nil {
			return nil, err
		}
		return feed.Port, nil
	}})
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, host.Close(), feed.Close()) }()
	if _, err := host.Apply(c); err != nil {
		return result, err
	}
	if err := host.Run(); err != nil {
		return result, err
	}
	reader, err := host.Domain().Open(flow.FlowID())
	if err != nil {
		return result, err
	}
	defer reader.Close()
	pattern := sender.NewPattern(format.Width)
	source, err := sender.New(flow.Stream, 0, pattern, packetSize)
	if err != nil {
		return result, err
	}
	if options.Started != nil {
		options.Started(flow)
	}

	ctx, cancel := context.WithTimeout(ctx, options.Duration)
	defer cancel()
	first, finished := source.Rate.Index(grainpool.Now())+2, make(chan struct{})
	var checking sync.WaitGroup
	checking.Go(func() { result.Exact, result.Wrong = check(reader, pattern, first, finished) })
	result.Sent = send(ctx, feed, source, first)
	close(finished)
	checking.Wait()
	result.Document = host.Status()
	switch {
	case result.Wrong > 0:
		return result, fmt.Errorf("%d pictures were offered as good and differ from what was sent; please report this", result.Wrong)
	case result.Exact == 0:
		return result, errors.New("no picture could be read back in time: this host is too busy; try again")
	}
	return result, nil
}

// send paces whole pictures, at least one, and returns how many.
func send(ctx context.Context, feed *dpdk.Feed, source *sender.Sender, index uint64) (sent int) {
	packets, period := int64(source.Packets()), source.Rate.Time(1)
	for ; sent == 0 || ctx.Err() == nil; index, sent = index+1, sent+1 {
		// After a stall, go on from the present, as a camera would.
		if present := source.Rate.Index(grainpool.Now()); present > index+6 {
			index = present
		}
		source.Begin(index)
		for done := int64(0); done < packets; {
			count := min(rx.BurstSize, packets-done)
			if grainpool.Now() < source.Rate.Time(index)+done*period*9/10/packets || !feed.Send(int(count), source.Next) {
				time.Sleep(500 * time.Microsecond)
				continue
			}
			done += count
		}
	}
	return sent
}

// check reads each grain as an MXL application would, until the sender has finished.
func check(reader *grainpool.Reader, pattern *sender.Pattern, index uint64, finished <-chan struct{}) (exact, wrong int) {
	rows := reader.Info().Slices
	for {
		grain, err := reader.Read(index, 200*time.Millisecond)
		switch {
		case errors.Is(err, grainpool.ErrTooEarly), errors.Is(err, grainpool.ErrGone):
			select {
			case <-finished:
				return exact, wrong
			default:
				continue
			}
		case errors.Is(err, grainpool.ErrTooLate):
			index = max(index+1, reader.Head())
			continue
		case err == nil:
			matches := pattern.Matches(index, grain.Payload, rows, false) || delayed(pattern, grain, rows)
			if intact := reader.Check(grain) == nil; intact && matches {
				exact++
			} else if intact {
				wrong++
			}
		}
		index++
	}
}

// delayed recognises a picture that waited over half a second in the queue, as
// when the demo is suspended. The engine rightly gives that an index near the present.
func delayed(pattern *sender.Pattern, grain grainpool.Grain, rows int) bool {
	for back := uint64(25); back < 60000; back++ {
		if pattern.Matches(grain.Index-back, grain.Payload, rows, false) {
			return true
		}
	}
	return false
}
