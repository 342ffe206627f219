package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

var soakTime = flag.Duration("soak", 0, "how long TestSoak runs; scripts/soak sets it")

const (
	soakSamples   = 30
	statusReaders = 100
	// soakSlackKiB is what the Go heap may swing by between collections.
	soakSlackKiB = 2048
)

// footprint is what the daemon holds.
type footprint struct{ privateKiB, sharedKiB, descriptors, mappings, lists int }

func measure(t *testing.T, d *testkit.Daemon) footprint {
	t.Helper()
	read := func(name string) string {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", d.Pid, name))
		testkit.Must(t, err)
		return string(text)
	}
	kib := func(key string) int {
		n, err := strconv.Atoi(regexp.MustCompile(key + `:\s*(\d+)`).FindStringSubmatch(read("status"))[1])
		testkit.Must(t, err)
		return n
	}
	budget := d.Status().Memseg
	f := footprint{kib("RssAnon"), kib("RssShmem"), 1 << 30, 0, budget.Limit - budget.Free}
	for line := range strings.Lines(read("maps")) {
		if strings.Contains(line, "/") { // the runtime's anonymous mappings come and go with its threads
			f.mappings++
		}
	}
	for range 5 { // the status file is open for a moment each time it is written
		entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", d.Pid))
		testkit.Must(t, err)
		f.descriptors = min(f.descriptors, len(entries))
		time.Sleep(70 * time.Millisecond)
	}
	return f
}

func TestSoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("scripts/soak runs this")
	}
	s, began := newStudio(t), time.Now()
	// Both senders' timestamps wrap halfway. One declares its offset from the host's clock, and one runs free.
	shift := -st2110.Timestamp(grainpool.Now() + int64(*soakTime/2))
	locked, free := liveStream(t, 0, 1), liveStream(t, 1, 1)
	locked.Legs[0].ClockOffset = shift
	ports, flows := []string{redPort}, []string{s.flow(t, "locked", locked), s.flow(t, "free", free)}
	s.configure(t, ports, flows...)
	d := s.start(t)
	startCamera(t, s.outside, "red", shot{stream: locked, stampShift: shift})
	startCamera(t, s.outside, "red", shot{stream: free, stampShift: shift})
	viewers := []*viewer{startViewer(t, s.domain, d.Status().Flows[0]), startViewer(t, s.domain, d.Status().Flows[1])}

	var reads, failures atomic.Int64
	for range statusReaders {
		repeat(t, func() {
			if _, err := status.Read(s.runtime); err != nil {
				failures.Add(1)
			}
			reads.Add(1)
			time.Sleep(rand.N(2 * time.Second))
		})
	}

	var samples []footprint
	for len(samples) < soakSamples {
		// A flow comes and goes before each sample.
		for _, flows := range [][]string{append(slices.Clip(flows), s.flow(t, "guest", liveStream(t, 2, 1))), flows} {
			s.configure(t, ports, flows...)
			before := d.Status().Memseg.Flows
			testkit.Must(t, d.Signal(syscall.SIGHUP))
			// At a low priority on a busy machine, that can take minutes.
			for d.Status().Memseg.Flows == before {
				if time.Sleep(100 * time.Millisecond); time.Since(began) > 2**soakTime+time.Minute {
					t.Fatal("gave up waiting for a reload")
				}
			}
		}
		time.Sleep(time.Until(began.Add(*soakTime * time.Duration(len(samples)+1) / soakSamples)))
		samples = append(samples, measure(t, d))
		pictures := []int{len(viewers[0].seen()), len(viewers[1].seen())}
		t.Logf("%v: %+v, timestamp %d, good pictures %v, status reads %d",
			time.Since(began).Round(time.Second), samples[len(samples)-1], st2110.Timestamp(grainpool.Now())+shift, pictures, reads.Load())
	}

	if n := failures.Load(); n > 0 {
		t.Errorf("%d status reads failed", n)
	}
	for i, v := range viewers {
		v.checkWhole(t)
		var quarters [4]int
		for _, s := range v.seen() {
			quarters[min(4*s.at.Sub(began) / *soakTime, 3)]++
		}
		if slices.Contains(quarters[:], 0) {
			t.Errorf("in the run's quarters, %s had %v good pictures", flows[i], quarters)
		}
	}
	for _, flow := range d.Status().Flows {
		t.Logf("%s: %+v, %+v", flow.Name, flow.Grains, flow.Clock)
	}
	// The first fifth lets the Go heap reach its working size.
	first := samples[soakSamples/5-1]
	for i, f := range samples[soakSamples/5:] {
		if f.privateKiB > first.privateKiB+soakSlackKiB || f.sharedKiB > first.sharedKiB ||
			f.descriptors != first.descriptors || f.mappings != first.mappings || f.lists != first.lists {
			t.Fatalf("the daemon grew from %+v to %+v at sample %d", first, f, i+soakSamples/5+1)
		}
	}
}
