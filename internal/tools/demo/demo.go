// Package demo runs the main job with a built-in sender, and checks every grain and sample that comes out.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	packetSize               = 1200
	feedDepth                = 16384
	portName                 = "demo"
	camera     sender.Camera = 0
)

// The places of the flows in the config.
const (
	videoFlow = iota
	audioFlow
	dataFlow
)

// Options describe a demo.
type Options struct {
	Domain   string
	Duration time.Duration
	Kernel   *pixels.Kernel
	Log      *zap.Logger
	// Started, if set, is told the video flow once it exists.
	Started func(flow config.Flow)
}

// Result is the status at the end, and what the reader found.
type Result struct {
	*status.Document
	Sent  int `json:"pictures_sent"`
	Exact int `json:"pictures_exact"`
	Wrong int `json:"pictures_wrong"`
	// A sample is one of every channel.
	SamplesSent  int `json:"samples_sent"`
	SamplesExact int `json:"samples_exact"`
	SamplesWrong int `json:"samples_wrong"`
	// Each picture is sent with one grain of data.
	DataSent  int `json:"data_grains_sent"`
	DataExact int `json:"data_grains_exact"`
	DataWrong int `json:"data_grains_wrong"`
}

func newConfig(domain string) *config.Config {
	video, _ := sender.ParseFormat("1080p59.94")
	audio := st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 8}
	flow := func(name string, stream *sdp.Stream) config.Flow {
		f := config.Flow{Name: name, Stream: stream, Ports: []string{portName}, Options: config.DefaultOptions()}
		f.Group = "demo"
		f.Grains = 8 // this fits the 64 MiB of a container's /dev/shm
		return f
	}
	return &config.Config{Domain: domain, Ports: []config.Port{{Name: portName, Device: "net_ring"}}, Flows: []config.Flow{
		videoFlow: flow("demo", sender.Describe(video, videoFlow, 1)),
		audioFlow: flow("demo-audio", sender.DescribeAudio(audio, audioFlow, 1)),
		dataFlow:  flow("demo-data", sender.DescribeData(video, dataFlow, 1)),
	}}
}

// Run sends 1080p59.94 with its sound and data at the real rate, until the duration is over or ctx ends.
func Run(ctx context.Context, options Options) (result Result, err error) {
	c := newConfig(options.Domain)
	err = withHost(c, options, feedDepth, func(host *ingest.Host, feeds []*dpdk.Feed) error {
		source, err := newSource(c.Flows, feeds[0])
		if err != nil {
			return err
		}
		if options.Started != nil {
			options.Started(c.Flows[videoFlow])
		}
		ctx, cancel := context.WithTimeout(ctx, options.Duration)
		defer cancel()
		if err := result.sendAndCheck(ctx, source, host.Domain(), c.Flows); err != nil {
			return err
		}
		result.Document = host.Status()
		return result.verdict()
	})
	return result, err
}

// withHost receives a config's flows while use runs. Each port has a feed in place of a NIC.
func withHost(c *config.Config, options Options, depth int, use func(*ingest.Host, []*dpdk.Feed) error) (err error) {
	var feeds []*dpdk.Feed
	host, err := ingest.Open(c, ingest.Options{Kernel: options.Kernel, Log: options.Log, Attach: func(config.Port) (*dpdk.Port, error) {
		feed, err := dpdk.NewFeed(depth, 0)
		if err != nil {
			return nil, err
		}
		feeds = append(feeds, feed)
		return feed.Port, nil
	}})
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, host.Close())
		for _, feed := range feeds {
			err = errors.Join(err, feed.Close())
		}
	}()
	if _, err := host.Apply(c); err != nil {
		return err
	}
	if err := host.Run(); err != nil {
		return err
	}
	return use(host, feeds)
}

func (r *Result) sendAndCheck(ctx context.Context, source *source, domain *grainpool.Domain, flows []config.Flow) error {
	video, err := domain.Open(flows[videoFlow].FlowID())
	if err != nil {
		return err
	}
	defer video.Close()
	audio, err := domain.OpenAudio(flows[audioFlow].FlowID())
	if err != nil {
		return err
	}
	defer func() { _ = audio.Close() }() // it was only read
	data, err := domain.OpenData(flows[dataFlow].FlowID())
	if err != nil {
		return err
	}
	defer data.Close()

	rows := video.Info().Slices
	holdsPicture := func(index uint64, payload []byte) bool { return source.pattern.Matches(index, payload, rows, false) }
	holdsData := func(index uint64, payload []byte) bool { return bytes.Equal(payload, source.data.Grain(index)) }
	sound := listener{format: flows[audioFlow].Stream.Audio}
	first := source.video.Rate.Index(grainpool.Now()) + 2
	end := new(ending)
	var checking sync.WaitGroup
	checking.Go(func() { r.Exact, r.Wrong = checkGrains(video, first, end, holdsPicture) })
	checking.Go(func() { r.DataExact, r.DataWrong = checkGrains(data, first, end, holdsData) })
	checking.Go(func() { sound.listen(audio, source.sampleAt(first), end) })
	end.Store(source.send(ctx, first))
	checking.Wait()
	r.Sent = source.pictures
	r.DataSent = source.pictures
	r.SamplesSent = source.samples
	r.SamplesExact = sound.exact
	r.SamplesWrong = sound.wrong
	return nil
}

func (r *Result) verdict() error {
	const tooBusy = "could be read back in time: this host is too busy; try again"
	switch {
	case r.Wrong+r.SamplesWrong+r.DataWrong > 0:
		return fmt.Errorf("%d pictures, %d samples and %d grains of data were offered as good and differ from what was sent; please report this",
			r.Wrong, r.SamplesWrong, r.DataWrong)
	case r.Exact == 0:
		return errors.New("no picture " + tooBusy)
	case r.SamplesExact == 0:
		return errors.New("no sound " + tooBusy)
	case r.DataExact == 0:
		return errors.New("no ancillary data " + tooBusy)
	}
	return nil
}
