package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

// BenchmarkTenViewers gives the share of a core that ten viewers of 32 cameras cost, with the work of the viewers' own
// HTTP clients included. A small flow is received beside them, and must lose nothing. Run it with -benchtime 20x.
func BenchmarkTenViewers(b *testing.B) {
	r := newRig(b, 32, 1920, 1080)
	host, overflow := receiveLive(b, r.domain.Dir())
	r.setEdit(func(document *status.Document) bool {
		document.Flows = append(document.Flows, host.Status().Flows...)
		return true
	})
	time.Sleep(time.Second)
	idle := coreShare(b, func() { time.Sleep(5 * time.Second) })
	before := host.Status().Flows[0]

	ctx, stop := context.WithCancel(b.Context())
	var viewers sync.WaitGroup
	var seen viewing
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 40
	for range 10 {
		seen.start(ctx, b, &viewers, r.PageURL())
	}
	watched := coreShare(b, func() {
		for b.Loop() {
			time.Sleep(time.Second)
		}
	})
	stop()
	viewers.Wait()

	after := host.Status().Flows[0]
	spoilt := after.Grains.Damaged + after.Grains.Missed - before.Grains.Damaged - before.Grains.Missed
	if after.Packets.Lost+overflow.Load()+spoilt > 0 || after.Grains.Complete == before.Grains.Complete {
		b.Errorf("the live flow has %+v and %+v, and %d packets did not fit its queue", after.Grains, after.Packets, overflow.Load())
	}
	perViewer := 10 * b.Elapsed().Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(watched-idle, "cores")
	b.ReportMetric(float64(seen.pictures.Load())/perViewer, "pictures/s/viewer")
	b.ReportMetric(float64(seen.bytes.Load())*8e-6/perViewer, "Mbit/s/viewer")
	b.ReportMetric(float64(after.Grains.Complete-before.Grains.Complete), "live-pictures")
}

// viewing counts what the viewers got.
type viewing struct{ pictures, bytes atomic.Int64 }

// start asks as often as the page does.
func (v *viewing) start(ctx context.Context, b *testing.B, running *sync.WaitGroup, url string) {
	repeat := func(interval time.Duration, ask func() error) {
		running.Go(func() {
			for ticks := time.Tick(interval); ctx.Err() == nil; <-ticks {
				if err := ask(); err != nil {
					b.Error(err)
				}
			}
		})
	}
	for route, interval := range map[string]time.Duration{"view": 500 * time.Millisecond, "levels": 200 * time.Millisecond} {
		repeat(interval, func() error {
			_, body, err := request(http.MethodGet, url+"live/"+route)
			v.bytes.Add(int64(len(body)))
			return err
		})
	}
	var newest uint64
	repeat(400*time.Millisecond, func() error {
		index, files, err := pictures(url, newest)
		for _, picture := range index.Pictures {
			newest = max(newest, picture.Serial)
		}
		for _, file := range files {
			v.bytes.Add(int64(len(file)))
		}
		v.pictures.Add(int64(len(files) - 1))
		return err
	})
}

// coreShare is the processor time of all threads but the polling one, which spins whatever happens.
func coreShare(b *testing.B, during func()) float64 {
	used := func() (total time.Duration) {
		threads, err := filepath.Glob("/proc/self/task/*")
		testkit.Must(b, err)
		var own unix.CPUSet
		testkit.Must(b, unix.SchedGetaffinity(0, &own))
		for _, thread := range threads {
			id, _ := strconv.Atoi(filepath.Base(thread))
			var cpus unix.CPUSet
			text, err := os.ReadFile(filepath.Join(thread, "schedstat"))
			if err != nil || unix.SchedGetaffinity(id, &cpus) != nil || cpus != own {
				continue
			}
			var ran time.Duration
			_, err = fmt.Sscan(string(text), &ran)
			testkit.Must(b, err)
			total += ran
		}
		return total
	}
	began, before := time.Now(), used()
	during()
	return float64(used()-before) / float64(time.Since(began))
}

// receiveLive sends 640x360p25 into a real host. What does not fit the queue is lost and counted, as in a NIC.
func receiveLive(b *testing.B, domain string) (*ingest.Host, *atomic.Uint64) {
	const queueDepth = 4096
	format, err := sender.ParseFormat("640x360p25")
	testkit.Must(b, err)
	flow := config.Flow{Name: "live", Stream: sender.Describe(format, 0, 1), Ports: []string{"red"}, Options: config.DefaultOptions()}
	c := &config.Config{Domain: domain, Ports: []config.Port{{Name: "red", Device: "net_ring"}}, Flows: []config.Flow{flow}}
	var feed *dpdk.Feed
	host, err := ingest.Open(c, ingest.Options{Attach: func(config.Port) (port *dpdk.Port, err error) {
		if feed, err = dpdk.NewFeed(queueDepth, 0); err != nil {
			return nil, err
		}
		return feed.Port, nil
	}})
	testkit.Must(b, err)
	b.Cleanup(func() { testkit.Must(b, errors.Join(host.Close(), feed.Close())) })
	testkit.Must(b, host.Start(c))
	packets, err := sender.New(flow.Stream, 0, sender.NewPattern(format.Width), 1200)
	testkit.Must(b, err)
	overflow := new(atomic.Uint64)
	index := packets.Rate.Index(grainpool.Now())
	every(b, 5*time.Millisecond, func() {
		for ; packets.Rate.Time(index) <= grainpool.Now(); index++ {
			for packets.Begin(index); !packets.Done(); {
				if !feed.Send(1, packets.Next) {
					overflow.Add(1)
					break
				}
			}
		}
	})
	return host, overflow
}
