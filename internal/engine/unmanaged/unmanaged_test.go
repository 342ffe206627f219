//go:build amd64 && !race

package unmanaged

import (
	"os"
	"runtime"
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
		var thread Thread
		if err := thread.Allow(func() {}, fn); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("for %s, the error is %v", path, err)
		}
		inside := true
		if thread.Run(func() { inside = thread.inside }); inside {
			t.Errorf("for %s, Run left the runtime", path)
		}
	}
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
	testkit.Must(t, thread.Allow(loop))
	var group sync.WaitGroup
	group.Go(func() { thread.Run(loop) })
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
		testkit.Must(t, thread.Allow(fn))
		thread.Run(fn)
	}
	for _, kind := range []string{"index", "nil"} {
		child := testkit.Try(t, "env", "UNMANAGED_FAULT="+kind, os.Args[0], "-test.run", t.Name(), "-test.timeout", "1m")
		if child.Code != 2 || !strings.HasPrefix(child.Stderr, "SIGSEGV") {
			t.Errorf("a fault of the kind %s gives %+v", kind, child)
		}
	}
}
