package ingest

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// snapshot is all that a rejected change must leave alone.
type snapshot struct {
	holdings
	files, status string
}

func (h *testHost) snapshot() snapshot {
	h.t.Helper()
	s := snapshot{holdings: h.holdings()}
	testkit.Must(h.t, filepath.WalkDir(h.base.Domain, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := os.ReadFile(path) // a folder has none
		s.files += fmt.Sprintln(path, info.Sys().(*syscall.Stat_t).Ino, crc32.ChecksumIEEE(content))
		return nil
	}))
	d := h.Status()
	for i := range d.Flows {
		if d.Flows[i].State != "failed" {
			d.Flows[i].Alarms = nil // no_packets comes with time
		}
	}
	text, err := json.Marshal([]any{d.Flows, d.Memseg, d.Alarms, d.Ports[0].Groups})
	testkit.Must(h.t, err)
	s.status = string(text)
	return s
}

func (h *testHost) expectAsBefore(before snapshot) {
	h.t.Helper()
	after := h.snapshot()
	if after == before {
		return
	}
	was, is := strings.Split(fmt.Sprintf("%+v", before), "\n"), strings.Split(fmt.Sprintf("%+v", after), "\n")
	only := func(these, others []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(others, line) }), "\n")
	}
	h.t.Fatalf("only before:\n%s\nonly after:\n%s", only(was, is), only(is, was))
}

// everyKindOfChange returns flows, and others that keep one, switch one, lengthen one, reuse one, drop one and add one.
func everyKindOfChange() (old, next []config.Flow) {
	old = testFlows(5, smallFormat)
	next = append(slices.Clone(old[:4]), testFlow(5, smallFormat))
	next[1] = withSource(next[1], 11)
	next[2].Grains++
	next[3].OnLoss = "conceal"
	return old, next
}

func (h *testHost) expectEveryKindOfChange(changes Changes) {
	h.t.Helper()
	const want = "{Added:[cam5] Removed:[cam4] Changed:[cam1 cam2 cam3] Unchanged:1 Reopen:[cam2] Failed:[] Warnings:[]}"
	if got := fmt.Sprintf("%+v", changes); got != want {
		h.t.Errorf("got %s", got)
	}
	h.expectFlows("cam0 cam1 cam2 cam3 cam5")
}

// expectFlows checks that exactly some flows are on air, each with one list, one group and one folder.
func (h *testHost) expectFlows(want string) {
	h.t.Helper()
	d := h.Status()
	var names []string
	for i, flow := range d.Flows {
		names = append(names, flow.Name)
		if flow.Registrations != 1 || h.Ring(i).Gone() {
			h.t.Errorf("%+v", flow)
		}
	}
	count := len(names)
	if held := h.holdings(); strings.Join(names, " ") != want || held.lists != count || held.files != count || d.Ports[0].Groups != count || len(d.Alarms) > 0 {
		h.t.Errorf("want %s, got %+v and %+v", want, d, held)
	}
}

// stall stands between a core and its queue, and can keep the core there.
type stall struct {
	queue    rx.Queue
	on, felt atomic.Bool
}

func (s *stall) Receive() ([]rx.Frame, int64) {
	for s.on.Load() {
		s.felt.Store(true)
		time.Sleep(time.Millisecond)
	}
	s.felt.Store(false)
	return s.queue.Receive()
}

func (s *stall) begin(t *testing.T) {
	s.on.Store(true)
	testkit.Eventually(t, "the core to stall", s.felt.Load)
}

// openStallingHost runs a host whose domain has 8 MiB.
func openStallingHost(t *testing.T, options Options) (*testHost, *stall) {
	s := new(stall)
	options.Wrap = func(_, _ int, queue rx.Queue) rx.Receive {
		s.queue = queue
		return s.Receive
	}
	h := openHostIn(t, smallDomain(t, "8m"), "net_pcap0,tx_pcap=/dev/null", options)
	t.Cleanup(func() { s.on.Store(false) })
	return h, s
}

func smallDomain(t *testing.T, size string) string {
	dir := t.TempDir()
	if unix.Mount("tmpfs", dir, "tmpfs", 0, "size="+size) != nil {
		testkit.Missing(t, "root, to mount tmpfs")
	}
	t.Cleanup(func() { testkit.Must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

func TestEachStepOfAReloadCanFailAndChangeNothing(t *testing.T) {
	h, core := openStallingHost(t, Options{Owner: "test"})
	old, good := everyKindOfChange()
	h.apply(old...)
	testkit.Must(t, h.Run())
	last := testFlow(6, smallFormat)
	folderOfLast := filepath.Join(h.base.Domain, last.FlowID().String()+".mxl-flow")
	add := func(c *config.Config, edit func(*config.Flow)) {
		flow := last
		edit(&flow)
		c.Flows = append(c.Flows, flow)
	}
	asItIs := func(*config.Flow) {}

	for _, step := range []struct {
		want string
		// spoil edits the config, and may set a trap. It returns what takes that away.
		spoil func(c *config.Config) (undo func())
	}{
		{"spin needs a restart", func(c *config.Config) func() { c.Spin = true; return nil }},
		{"options.json", func(*config.Config) func() {
			path := testkit.Write(t, h.base.Domain, "options.json", "{")
			return func() { testkit.Must(t, os.Remove(path)) }
		}},
		{"two flows have the name", func(c *config.Config) func() { add(c, func(f *config.Flow) { f.Name = "cam0" }); return nil }},
		{"it is empty", func(c *config.Config) func() {
			c.Flows = c.Flows[1:]
			c.Failed = []config.FailedFlow{{Name: "cam0", Err: errors.New("it is empty")}}
			return nil
		}},
		{"need at least 6", func(c *config.Config) func() {
			add(c, func(f *config.Flow) { f.Grains, f.Stream, f.Ports = 2, twoLegs(f.Stream, 6), []string{"red", "red"} })
			return nil
		}},
		{"memseg lists", func(c *config.Config) func() {
			c.Flows = append(c.Flows, testFlows(140, "64x16p50")[12:]...)
			return nil
		}},
		{"needs room beside its old one", func(c *config.Config) func() { c.Flows[2].Grains = 1000; return nil }},
		{"not an NMOS flow definition", func(c *config.Config) func() {
			add(c, asItIs)
			testkit.Must(t, os.Mkdir(folderOfLast, 0o755))
			testkit.Write(t, folderOfLast, "flow_def.json", "[")
			return func() { testkit.Must(t, os.RemoveAll(folderOfLast)) }
		}},
		{"another writer holds it", func(c *config.Config) func() {
			add(c, asItIs)
			p, err := h.planFlow(last, h.domain, "")
			testkit.Must(t, err)
			other, err := h.domain.Create(p.Spec)
			testkit.Must(t, err)
			return func() { testkit.Must(t, other.Remove()) }
		}},
	} {
		c := h.base
		c.Flows = slices.Clone(good)
		undo := step.spoil(&c)
		before := h.snapshot()
		if _, err := h.Apply(&c); err == nil || !strings.Contains(err.Error(), step.want) {
			t.Fatalf("want %q, got %v", step.want, err)
		}
		h.expectAsBefore(before)
		if undo != nil {
			undo()
		}
		h.expectEveryKindOfChange(h.apply(good...))
		h.apply(old...)
	}

	t.Log("a core that stalls before the checks, and after the rings are built")
	before := h.snapshot()
	c := h.base
	c.Flows = good
	change, err := h.prepare(&c)
	testkit.Must(t, err)
	core.begin(t)
	_, late := h.carryOut(change)
	_, early := h.Apply(&c)
	if !errors.Is(early, engine.ErrStalled) || !errors.Is(late, engine.ErrStalled) {
		t.Fatalf("got %v and %v", early, late)
	}
	core.on.Store(false)
	h.expectAsBefore(before)
	h.expectEveryKindOfChange(h.apply(good...))
}

// With one more descriptor each time, the reload gets one file further.
func TestAReloadCanRunOutOfDescriptorsAnywhere(t *testing.T) {
	h := openHost(t, "net_null0", Options{Owner: "test"})
	old, good := everyKindOfChange()
	h.apply(old...)
	testkit.Must(t, h.StartPorts())
	var usual unix.Rlimit
	testkit.Must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &usual))
	before := h.snapshot()
	// It takes three to delete a scratch folder. With fewer, that is left for the next reload.
	least := uint64(before.descriptors) + 2
	for limit := least; ; limit++ {
		testkit.Must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: usual.Max}))
		changes, err := h.try(good...)
		testkit.Must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &usual))
		if err == nil {
			h.expectEveryKindOfChange(changes)
			if limit == least {
				t.Error("no reload was rejected")
			}
			return
		}
		h.expectAsBefore(before)
	}
}

func TestACoreThatStallsAfterTheCommitIsAnAlarmAndLeaksNothing(t *testing.T) {
	var core *stall
	var armed atomic.Bool
	// The locks are handed over between the commit and the cores' swap.
	h, core := openStallingHost(t, Options{Owner: "test", Locks: spyStore(func() {
		if armed.Swap(false) {
			core.begin(t)
		}
	})})
	old, good := everyKindOfChange()
	h.apply(old...)
	testkit.Must(t, h.Run())
	armed.Store(true)
	changes := h.apply(good...)
	if alarms := h.Status().Alarms; len(changes.Warnings) != 1 || len(alarms) != 1 || alarms[0].Code != "change_unfinished" {
		t.Errorf("%+v, %+v", changes, alarms)
	}
	core.on.Store(false)
	h.Maintain()
	h.expectFlows("cam0 cam1 cam2 cam3 cam5")
}

func TestACoreThatStallsOnItsBacklogHoldsNoReloadForEver(t *testing.T) {
	h, core := openStallingHost(t, Options{Owner: "test"})
	old, good := everyKindOfChange()
	h.apply(old...)
	core.on.Store(true)
	testkit.Must(t, h.Run())
	core.begin(t)
	if _, err := h.try(good...); !errors.Is(err, engine.ErrStalled) {
		t.Errorf("the reload gave %v", err)
	}
}

type spyStore func()

func (spyStore) Inherited() map[uuid.UUID]*os.File { return nil }
func (kept spyStore) Keep(uuid.UUID, *os.File)     { kept() }
func (spyStore) Drop(uuid.UUID)                    {}

func twoLegs(stream *sdp.Stream, n int) *sdp.Stream { return sender.Describe(stream.Format, n, 2) }
