package bench

import (
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

func twoCores(b *testing.B) (other, polling int) {
	allowed, _ := cpus.Allowed()
	if len(allowed) < 2 {
		b.Skip("this needs two cores")
	}
	return allowed[0], allowed[len(allowed)-1]
}

func percentile(samples []float64, share float64) float64 {
	slices.Sort(samples)
	return samples[int(share*float64(len(samples)-1))]
}

func futex(word *uint32, operation, value uintptr) {
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), operation, value, 0, 0, 0)
}

// BenchmarkWake times a picture's last packet, from the queue to a blocked reader
// running on another core, beside a bare futex wake between the same two threads.
func BenchmarkWake(b *testing.B) {
	const pictures = 1000
	readerCPU, pollingCPU := twoCores(b)
	r, err := newRig(workload(b, "1080p59.94", func(w *Workload) { w.Flows = 1 }))
	testkit.Must(b, err)
	defer func() { testkit.Must(b, r.close()) }()
	reader, err := r.host.Domain().Open(r.config.Flows[0].FlowID())
	testkit.Must(b, err)
	defer reader.Close()
	page, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	testkit.Must(b, err)
	word, epoch := (*uint32)(unsafe.Pointer(&page[0])), time.Now()

	var awake atomic.Int64
	go func() {
		runtime.LockOSThread()
		_ = cpus.Pin(0, readerCPU)
		for i := range uint32(pictures) {
			_, _ = reader.Read(r.next+uint64(i), time.Minute)
			awake.Store(int64(time.Since(epoch)))
			for atomic.LoadUint32(word) == i {
				futex(word, 0, uintptr(i))
			}
			awake.Store(int64(time.Since(epoch)))
		}
	}()
	runtime.LockOSThread()
	testkit.Must(b, cpus.Pin(0, pollingCPU))
	latency := func(wake func()) float64 {
		// Both waits spin, as a polling thread does.
		for asleep, start := false, time.Now(); !asleep; {
			asleep = time.Since(start) > 300*time.Microsecond
		}
		awake.Store(0)
		start, end := int64(time.Since(epoch)), int64(0)
		for wake(); end == 0; {
			end = awake.Load()
		}
		return float64(end-start) / 1e3
	}
	w := r.workers[0]
	w.clock = streamTime{start: w.traffic.video[0].Rate.Time(r.next), step: float64(r.rate.Time(1)) / float64(r.packets)}
	var ours, bare []float64
	for i := range uint64(pictures) {
		w.traffic.video[0].Begin(r.next + i)
		for left := r.packets - 1; left > 0; left -= rx.BurstSize {
			w.feed.Send(min(left, rx.BurstSize), w.traffic.video[0].Next)
			r.host.Poll(0)
		}
		r.host.Poll(0)
		w.feed.Send(1, w.traffic.video[0].Next)
		ours = append(ours, latency(func() { r.host.Poll(0) }))
		bare = append(bare, latency(func() { atomic.AddUint32(word, 1); futex(word, 1, 1) }))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(percentile(ours, 0.5), "µs_median")
	b.ReportMetric(percentile(ours, 0.99), "µs_p99")
	b.ReportMetric(percentile(bare, 0.5), "µs_bare_median")
	b.ReportMetric(percentile(bare, 0.99), "µs_bare_p99")
}

const emptyLoop = `#include <stdio.h>
#include <time.h>
static long now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1000000000L + t.tv_nsec; }
int main(void) {
	long last = now(), end = last + 1000000000L, longest = 0;
	for (long t; (t = now()) < end; last = t)
		if (t - last > longest)
			longest = t - last;
	printf("%ld\n", longest);
}`

// BenchmarkGaps gives the longest gap between polls in each of several seconds,
// beside that of an empty C loop on the same core while the same disturbance goes on.
func BenchmarkGaps(b *testing.B) {
	const seconds = 9
	_, pollingCPU := twoCores(b)
	loop := filepath.Join(b.TempDir(), "loop")
	testkit.Run(b, "cc", "-O2", "-o", loop, testkit.Write(b, b.TempDir(), "loop.c", emptyLoop))
	format, _ := sender.ParseFormat("720p50")
	// net_null never lets the loop rest, and a capture has the first flow write pictures and wake readers.
	capture := filepath.Join(testkit.Domain(b), "test.pcap")
	testkit.Run(b, testkit.Binary(b), "gen", "--format", "720p50", "--pictures", "60", "-o", capture)
	c := &config.Config{
		Domain: testkit.Domain(b), Cores: []int{pollingCPU}, Spin: true,
		Ports: []config.Port{{Name: "null", Device: "net_null0"}, {Name: "capture", Device: "net_pcap0,rx_pcap=" + capture}},
	}
	for i := range 38 {
		c.Flows = append(c.Flows, config.Flow{Name: strconv.Itoa(i), Stream: sender.Describe(format, i, 1), Ports: []string{"null"}, Options: config.DefaultOptions()})
	}
	c.Flows[0].Ports = []string{"capture"}
	fewer := *c
	fewer.Flows = c.Flows[:37]
	scrape := func(host *ingest.Host) { _, _ = json.Marshal(host.Status()) }
	reload := func(host *ingest.Host) { _, _ = host.Apply(c); _, _ = host.Apply(&fewer) }
	collect := func(*ingest.Host) { runtime.GC() }
	for _, disturbance := range []struct {
		name string
		jobs []func(*ingest.Host)
	}{
		{"quiet", nil}, {"scrapes", []func(*ingest.Host){scrape}}, {"reloads", []func(*ingest.Host){reload}},
		{"collection", []func(*ingest.Host){collect}}, {"all", []func(*ingest.Host){scrape, reload, collect}},
	} {
		b.Run(disturbance.name, func(b *testing.B) {
			var ours, empty []float64
			for range seconds {
				host, err := ingest.Open(&fewer, ingest.Options{})
				testkit.Must(b, err)
				_, err = host.Apply(&fewer)
				testkit.Must(b, err)
				during := func(measure func()) {
					ctx, cancel := context.WithCancel(b.Context())
					var group sync.WaitGroup
					for _, job := range disturbance.jobs {
						group.Go(func() {
							for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
								job(host)
							}
						})
					}
					measure()
					cancel()
					group.Wait()
				}
				testkit.Must(b, cpus.Vacate(c.Cores))
				during(func() {
					out, err := exec.Command("taskset", "-c", strconv.Itoa(pollingCPU), loop).Output()
					testkit.Must(b, err)
					ns, _ := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
					empty = append(empty, ns/1e3)
				})
				runtime.GC()
				testkit.Must(b, host.Run())
				during(func() { time.Sleep(time.Second) })
				status := host.Status()
				if ours = append(ours, status.Cores[0].LongestGapUS); status.Flows[0].Grains.Complete == 0 {
					b.Fatalf("no picture came: %+v", status.Flows[0])
				}
				testkit.Must(b, host.Close())
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(percentile(ours, 0.5), "µs_median")
			b.ReportMetric(percentile(ours, 1), "µs_worst")
			b.ReportMetric(percentile(empty, 0.5), "µs_C_median")
			b.ReportMetric(percentile(empty, 1), "µs_C_worst")
		})
	}
}
