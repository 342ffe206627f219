package ingest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/memseg"
)

func testFlow(n int, format string) config.Flow {
	parsed, _ := sender.ParseFormat(format)
	flow := config.Flow{Name: fmt.Sprint("cam", n), Stream: sender.Describe(parsed, n, 1), Ports: []string{"red"}, Options: config.DefaultOptions()}
	flow.Grains = 8
	return flow
}

func testFlows(count int, format string) (flows []config.Flow) {
	for n := range count {
		flows = append(flows, testFlow(n, format))
	}
	return flows
}

type testHost struct {
	*Host
	t    *testing.T
	base config.Config
}

func openHost(t *testing.T, device string, options Options, cores ...int) *testHost {
	return openHostIn(t, testkit.Domain(t), device, options, cores...)
}

func openHostIn(t *testing.T, domain, device string, options Options, cores ...int) *testHost {
	h := &testHost{t: t, base: config.Config{Domain: domain, Cores: cores, Ports: []config.Port{{Name: "red", Device: device}}}}
	var err error
	h.Host, err = Open(&h.base, options)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, h.Close()) })
	return h
}

func (h *testHost) try(flows ...config.Flow) (Changes, error) {
	c := h.base
	c.Flows = flows
	return h.Apply(&c)
}

func (h *testHost) apply(flows ...config.Flow) Changes {
	h.t.Helper()
	changes, err := h.try(flows...)
	testkit.Must(h.t, err)
	return changes
}

// holdings is what a flow takes from the process and the domain.
type holdings struct {
	lists, descriptors, files int
	mappings                  string
}

func (h *testHost) holdings() holdings {
	descriptors, _ := os.ReadDir("/proc/self/fd")
	files, _ := os.ReadDir(h.base.Domain)
	maps, err := os.ReadFile("/proc/self/maps")
	testkit.Must(h.t, err)
	held := holdings{lists: memseg.Count().Flows, descriptors: len(descriptors), files: len(files)}
	for line := range strings.Lines(string(maps)) {
		// Rings and their reservations lie between 2^37 and 2^39, and DPDK's own tables below.
		start, _ := strconv.ParseUint(line[:strings.Index(line, "-")], 16, 64)
		if start >= 1<<32 && start < 1<<39 && !strings.Contains(line, "[anon: Go") || strings.Contains(line, h.base.Domain) {
			held.mappings += line
		}
	}
	return held
}

func TestAThousandCyclesLeaveNothing(t *testing.T) {
	h := openHost(t, "net_null0", Options{})
	steady, passing := testFlow(0, "64x16p50"), testFlow(1, "64x16p50")
	h.apply(steady)
	testkit.Must(t, h.StartPorts())
	before := h.holdings()
	for cycle := range 1000 {
		passing.Layout = []grainpool.Layout{grainpool.Files, grainpool.Pool}[cycle%2]
		if h.apply(steady, passing); memseg.Count().Flows != 2 {
			t.Fatalf("two flows use %+v", memseg.Count())
		}
		h.apply(steady)
	}
	if after := h.holdings(); after != before {
		t.Errorf("before: %+v\nafter: %+v", before, after)
	}
}

func TestAFailurePartWayUndoesEverything(t *testing.T) {
	h := openHost(t, "net_null0", Options{})
	flows := testFlows(5, "64x16p50")
	h.apply(flows[:2]...)
	// Something that is not ours has the last flow's id.
	testkit.Must(t, os.Mkdir(filepath.Join(h.base.Domain, flows[4].FlowID().String()+".mxl-flow"), 0o755))
	before := h.holdings()
	if _, err := h.try(flows[1:]...); err == nil || !strings.Contains(err.Error(), "cam4") {
		t.Fatalf("the error is %v", err)
	}
	if after := h.holdings(); after != before || len(h.Status().Flows) != 2 {
		t.Errorf("before: %+v\nafter: %+v", before, after)
	}
}

func TestTheBudgetAllowsASwapWhenFull(t *testing.T) {
	h := openHost(t, "net_null0", Options{})
	free := memseg.Count().Free
	flows := testFlows(free+1, "64x16p50")
	h.apply(flows[:free]...)
	if _, err := h.try(flows...); !errors.As(err, new(*memseg.BudgetError)) {
		t.Fatalf("one flow too many gives %v", err)
	}
	changes := h.apply(flows[1:]...)
	if !slices.Equal(changes.Removed, []string{"cam0"}) || len(changes.Added) != 1 || changes.Unchanged != free-1 || h.holdings().files != free {
		t.Errorf("%+v", changes)
	}
}

func anonymousMemory(t *testing.T) int {
	debug.FreeOSMemory()
	text, err := os.ReadFile("/proc/self/status")
	testkit.Must(t, err)
	total := 0
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); words[0] == "RssAnon:" || words[0] == "VmPTE:" {
			kib, _ := strconv.Atoi(words[1])
			total += kib << 10
		}
	}
	return total
}

func TestAFlowTakesUnderAMebibyteBesideItsRing(t *testing.T) {
	const count = 16
	h := openHost(t, "net_null0", Options{})
	flows := testFlows(count, "1080p59.94")
	for i := range flows {
		flows[i].Hugepages = "off"
	}
	before := anonymousMemory(t)
	h.apply(flows...)
	each := (anonymousMemory(t) - before) / count
	if t.Logf("%d KiB for each flow", each>>10); each >= 1<<20 || each < 100<<10 {
		t.Fail()
	}
}

// threadsOn counts the threads that may run on a CPU.
func threadsOn(cpu int) (count int) {
	tasks, _ := filepath.Glob("/proc/self/task/*")
	for _, task := range tasks {
		var set unix.CPUSet
		if thread, _ := strconv.Atoi(filepath.Base(task)); unix.SchedGetaffinity(thread, &set) == nil && set.IsSet(cpu) {
			count++
		}
	}
	return count
}

func TestOtherThreadsStayOffThePollingCore(t *testing.T) {
	allowed, _ := cpus.Allowed()
	if len(allowed) < 2 {
		testkit.Missing(t, "two cores")
	}
	h := openHost(t, "net_null0", Options{}, allowed[1])
	testkit.Must(t, h.Run())
	for range 20 {
		runtime.GC()
		h.apply(testFlow(0, "64x16p50"))
		h.apply()
	}
	testkit.Eventually(t, "the poller to be alone", func() bool { return threadsOn(allowed[1]) == 1 })
}

// openFedHost returns a host whose port is a feed. The frames carry no time, and
// a clock that stands still at now makes a test independent of the machine's speed.
func openFedHost(t *testing.T, cores ...int) (h *testHost, feed *dpdk.Feed, now int64) {
	now = grainpool.Now()
	t.Cleanup(func() { testkit.Must(t, feed.Close()) })
	h = openHost(t, "net_ring", Options{
		Attach: func(config.Port) (_ *dpdk.Port, err error) {
			if feed, err = dpdk.NewFeed(2048, 0); err != nil {
				return nil, err
			}
			return feed.Port, nil
		},
		Wrap: func(_, _ int, queue rx.Queue) rx.Receive { return stoppedClock{queue, now}.Receive },
	}, cores...)
	return h, feed, now
}

// wantPictures waits for so many grains of each flow, and compares them with the test pattern.
func (h *testHost) wantPictures(first, count uint64, flows ...config.Flow) {
	h.t.Helper()
	for _, flow := range flows {
		reader, err := h.Domain().Open(flow.FlowID())
		testkit.Must(h.t, err)
		for index := first; index < first+count; index++ {
			grain, err := reader.Read(index, time.Minute)
			if err != nil || !sender.NewPattern(flow.Stream.Format.Width).Matches(index, grain.Payload, grain.Slices, flow.Payload == "raw") {
				h.t.Errorf("%s, picture %d: %v", flow.Name, index-first, err)
			}
		}
		reader.Close()
	}
}

// Flows that convert and pack differently share each burst, and so the core's batch. The last is sent, and not wanted.
func TestUnlikeFlowsShareABurst(t *testing.T) {
	const pictures = 4
	h, feed, now := openFedHost(t)
	flows := []config.Flow{testFlow(0, "1920x40p50"), testFlow(1, "1280x50p50"), testFlow(2, "1920x30p50"), testFlow(3, "1920x45p50"), testFlow(4, "1920x40p50")}
	flows[2].Payload = "raw"
	h.apply(flows[:4]...)
	testkit.Must(t, h.StartPorts())
	var senders []*sender.Sender
	for i, size := range []int{1200, 1200, 1260, 1425, 1200} {
		s, err := sender.New(flows[i].Stream, 0, sender.NewPattern(flows[i].Stream.Format.Width), size)
		testkit.Must(t, err)
		senders = append(senders, s)
	}
	first := grainpool.Rate{Num: 50, Den: 1}.Index(now)
	for index := first; index < first+pictures; index++ {
		for _, s := range senders {
			s.Begin(index)
		}
		for left := slices.Clone(senders); len(left) > 0; left = slices.DeleteFunc(left, (*sender.Sender).Done) {
			for _, s := range left {
				feed.Send(1, s.Next)
			}
		}
		h.PollAll(0)
	}
	h.wantPictures(first, pictures, flows[:4]...)
}

func TestTwoCoresShareOneQueue(t *testing.T) {
	allowed, _ := cpus.Allowed()
	if len(allowed) < 2 {
		testkit.Missing(t, "two cores")
	}
	h, feed, now := openFedHost(t, allowed[:2]...)
	// By rate, the large flow gets one core and the three small ones the other. The twin shares cam1's packets.
	flows := append([]config.Flow{testFlow(0, "640x64p50")}, testFlows(4, "192x32p50")[1:]...)
	flows[3].Stream = sender.Describe(flows[3].Stream.Format, 3, 2)
	flows[3].Ports = []string{"red", "red"}
	twin := flows[1]
	twin.Name, twin.Payload = "twin", "raw"
	h.apply(append(flows, twin)...)
	testkit.Must(t, h.Run())

	const pictures = 6
	first := grainpool.Rate{Num: 50, Den: 1}.Index(now)
	for _, flow := range flows {
		for leg := range flow.Stream.Legs {
			s, err := sender.New(flow.Stream, leg, sender.NewPattern(flow.Stream.Format.Width), 1200)
			testkit.Must(t, err)
			for index := range uint64(pictures) {
				for s.Begin(first + index); !s.Done(); {
					testkit.Eventually(t, "room in the feed", func() bool { return feed.Send(1, s.Next) })
				}
			}
		}
	}
	h.wantPictures(first, pictures, append(flows, twin)...)
	var placement []string
	for _, flow := range h.Status().Flows {
		placement = append(placement, fmt.Sprint(slices.Index(allowed, flow.Core), flow.Legs[0].Dispatch))
	}
	if want := []string{"0none", "1software", "1software", "1software", "1software"}; !slices.Equal(placement, want) {
		t.Errorf("cores and dispatch are %v, want %v", placement, want)
	}
}

type stoppedClock struct {
	queue rx.Queue
	now   int64
}

func (c stoppedClock) Receive() ([]rx.Frame, int64) {
	frames, _ := c.queue.Receive()
	return frames, c.now
}

func TestZeroCopyFallsBackAndSaysWhy(t *testing.T) {
	placed := func(edit func(*config.Flow)) config.Flow {
		flow := testFlow(0, "64x16p50")
		flow.Payload, flow.ZeroCopy = "raw", true
		edit(&flow)
		return flow
	}
	able := placed(func(*config.Flow) {})
	null, pcap := openHost(t, "net_null0", Options{}), openHost(t, "net_pcap0,tx_pcap=/dev/null", Options{})
	for _, c := range []struct {
		host   *testHost
		reason string
		flows  []config.Flow
	}{
		{null, "net_null", []config.Flow{able}},
		{pcap, "v210", []config.Flow{placed(func(f *config.Flow) { f.Payload = "v210" })}},
		{pcap, "conceal", []config.Flow{placed(func(f *config.Flow) { f.OnLoss = "conceal" })}},
		{pcap, "two legs", []config.Flow{placed(func(f *config.Flow) {
			f.Stream, f.Ports = sender.Describe(f.Stream.Format, 0, 2), []string{"red", "red"}
		})}},
		{pcap, "shares the queue", []config.Flow{able, testFlow(1, "64x16p50")}},
		{pcap, "", []config.Flow{able}},
	} {
		c.host.apply()
		c.host.apply(c.flows...)
		if flow := c.host.Status().Flows[0]; !strings.Contains(flow.PathReason, c.reason) || (flow.Path == "dma") != (c.reason == "") {
			t.Errorf("for %q the path is %s: %s", c.reason, flow.Path, flow.PathReason)
		}
	}
	if _, err := pcap.try(able, testFlow(1, "64x16p50")); err == nil || !strings.Contains(err.Error(), "disturb") {
		t.Errorf("a second flow on a placing queue gives %v", err)
	}
}
