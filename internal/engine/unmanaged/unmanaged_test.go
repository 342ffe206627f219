//go:build amd64 && !race

package unmanaged

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

type node struct {
	next  *node
	bytes []byte
	count int
}

var (
	shared = new(node)
	table  = map[int]int{}
	mutex  sync.Mutex
	signal = make(chan int, 1)
)

//go:noinline
func link(n *node) { n.next = n }

func TestCheckRefusesWhatNeedsTheRuntime(t *testing.T) {
	for path, fn := range map[string]func(){
		"link calls runtime.gcWriteBarrier": func() { link(shared) },
		"runtime.makeslice":                 func() { shared.count = len(make([]byte, shared.count)) },
		"runtime.map":                       func() { table[shared.count]++ },
		"lockSlow":                          func() { mutex.Lock() },
		"runtime.chansend":                  func() { signal <- 1 },
		"time.":                             func() { time.Sleep(time.Second) },
		"runtime.entersyscall":              func() { _, _, _ = unix.Syscall(unix.SYS_GETPID, 0, 0, 0) },
		"runtime.wb":                        func() { *shared.next = *shared },
	} {
		wantRefused(t, path, fn)
	}
}

func wantRefused(t *testing.T, path string, fn func()) {
	t.Helper()
	var thread Thread
	inside := true
	permit := NewPermit()
	look := Install(permit, func() { inside = thread.inside })
	testkit.Must(t, permit.Err())
	Install(permit, fn)
	if err := permit.Err(); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("for %s, the error is %v", path, err)
	}
	if thread.Run(look); inside {
		t.Errorf("for %s, Run left the runtime", path)
	}
}

var (
	variable              = func() {}
	stringer fmt.Stringer = time.Second
)

func TestCheckRefusesACallThatItCannotFollow(t *testing.T) {
	for _, fn := range []func(){func() { variable() }, func() { _ = stringer.String() }, sync.Locker(&mutex).Lock} {
		wantRefused(t, "calls through a variable", fn)
	}
}

func TestCheckTakesASwitchWithAJumpTable(t *testing.T) {
	testkit.Must(t, Check(func() {
		switch n := &shared.count; *n {
		case 0:
			*n += 3
		case 1:
			*n *= 5
		case 2:
			*n ^= 7
		case 3:
			*n -= 11
		case 4:
			*n |= 13
		case 5:
			*n <<= 2
		case 6:
			*n &= 17
		case 7:
			*n >>= 1
		}
	}))
}

func TestStoreRefusesPartOfAWord(t *testing.T) {
	var place [3]uint32
	store := func() { Store(&place, [3]uint32{1, 2, 3}) }
	wantRefused(t, "storeOfPartOfAWord", store)
	defer func() {
		if message := fmt.Sprint(recover()); !strings.Contains(message, "12 bytes") || place != [3]uint32{} {
			t.Errorf("Store left %v, and said %s", place, message)
		}
	}()
	store()
}

func TestOnlyATestedReleaseHasAPermit(t *testing.T) {
	for release, tested := range map[string]bool{
		"go1.26.0": true, "go1.26.8-X:nodwarf5": true, "go1.26.2 (Red Hat 1.26.2-1.el9)": true,
		"go1.27.0": false, "go1.27rc1": false, "go1.260": false, "devel go1.27-5c8b2e1": false,
	} {
		if err := newPermit(release).Err(); (err == nil) != tested || err != nil && !strings.Contains(err.Error(), release) {
			t.Errorf("%s gives %v", release, err)
		}
	}
}

func installed(t *testing.T, fn func()) Func[func()] {
	permit := NewPermit()
	result := Install(permit, fn)
	testkit.Must(t, permit.Err())
	return result
}

func TestCodeRunsOnWhileTheWorldIsStopped(t *testing.T) {
	path := testkit.Write(t, t.TempDir(), "count", "12345678")
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	testkit.Must(t, err)
	defer file.Close()
	page, err := unix.Mmap(int(file.Fd()), 0, 8, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	testkit.Must(t, err)
	count := (*atomic.Uint64)(unsafe.Pointer(&page[0]))
	count.Store(0)

	var thread Thread
	var stop atomic.Bool
	ring := []node{{bytes: make([]byte, 1)}, {bytes: make([]byte, 2)}}
	loop := func() {
		for !stop.Load() {
			Store(&shared.next, &ring[count.Add(1)%2])
			Store(&shared.bytes, shared.next.bytes)
		}
	}
	run := installed(t, loop)
	var group sync.WaitGroup
	group.Go(func() { thread.Run(run) })
	defer func() { stop.Store(true); group.Wait() }()
	testkit.Eventually(t, "the loop to start", func() bool { return count.Load() > 0 })
	for range 20 {
		runtime.GC()
	}
	testkit.WhileTheWorldIsStopped(t, `first=$(cksum <"$1"); while [ "$(cksum <"$1")" = "$first" ]; do :; done`, path)
	stop.Store(true)
	group.Wait()
	if last := &ring[count.Load()%2]; shared.next != last || len(shared.bytes) != len(last.bytes) || &shared.bytes[0] != &last.bytes[0] {
		t.Errorf("Store left %+v, not %+v", shared, last)
	}
}

//go:noinline
func faultyStep(kind string) {
	if kind == "index" {
		shared.bytes[shared.count+1]++
	}
	shared.next.next.count++
}

// The service manager restarts a process that ends. One that hung would be a silent stop.
func TestAFaultEndsTheProcess(t *testing.T) {
	if kind := os.Getenv("UNMANAGED_FAULT"); kind != "" {
		var thread Thread
		var collected atomic.Bool
		go func() { time.Sleep(50 * time.Millisecond); runtime.GC(); collected.Store(true) }()
		fn := func() {
			// A collection takes the thread's processor away, as in a daemon that has run for a while.
			for wait := true; wait; {
				wait = !collected.Load()
			}
			faultyStep(kind)
		}
		thread.Run(installed(t, fn))
	}
	for kind, line := range map[string]string{"index": "shared.count+1]++", "nil": "next.next.count++"} {
		child := testkit.Try(t, "env", "UNMANAGED_FAULT="+kind, os.Args[0], "-test.run", t.Name(), "-test.timeout", "1m")
		if child.Code != 2 || !strings.HasPrefix(child.Stderr, "SIGSEGV") {
			t.Errorf("a fault of the kind %s gives %+v", kind, child)
		}
		for _, frame := range []string{`faultyStep\n\s+\S+/unmanaged_test.go:` + lineOf(t, line), `TestAFaultEndsTheProcess.func\d\n`} {
			if !regexp.MustCompile(frame).MatchString(child.Stderr) {
				t.Errorf("the trace of the kind %s lacks %s:\n%s", kind, frame, child.Stderr)
			}
		}
	}
}

// lineOf finds the first line of this file that has a text.
func lineOf(t *testing.T, text string) string {
	source, err := os.ReadFile("unmanaged_test.go")
	testkit.Must(t, err)
	before, _, _ := strings.Cut(string(source), text)
	return fmt.Sprint(1 + strings.Count(before, "\n"))
}

//go:noinline
func busyStep() {
	for i := range 1 << 20 {
		shared.count ^= i
	}
}

func TestAProfileNamesTheFunctions(t *testing.T) {
	var thread Thread
	busy := installed(t, func() { busyStep() })
	path := filepath.Join(t.TempDir(), "profile")
	testkit.Eventually(t, "a profile with the lines of busyStep", func() bool {
		file, err := os.Create(path)
		testkit.Must(t, err)
		testkit.Must(t, pprof.StartCPUProfile(file))
		for range 200 {
			thread.Run(busy)
		}
		pprof.StopCPUProfile()
		testkit.Must(t, file.Close())
		top := testkit.Run(t, "go", "tool", "pprof", "-top", "-lines", "-symbolize=none", path)
		return regexp.MustCompile(`busyStep \S+/unmanaged_test.go:\d+`).MatchString(top)
	})
}
