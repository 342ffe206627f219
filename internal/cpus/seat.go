package cpus

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// spareThreads is more than the daemon keeps busy at once.
const spareThreads = 12

// Seat keeps one goroutine on one CPU.
//
// Go preempts a goroutine after 10 ms. One that is locked to its thread then sleeps
// until a second thread has run and woken it, which on a busy host takes longer than
// a receive ring lasts. A goroutine that calls Yield more often is never preempted.
type Seat struct {
	thread      int
	own, others unix.CPUSet
}

// Take pins the calling goroutine to a CPU. others is where its thread goes when it has left.
func Take(cpu int, others []int) (*Seat, error) {
	makeSpareThreads()
	s := &Seat{}
	s.own.Set(cpu)
	for _, other := range others {
		s.others.Set(other)
	}
	runtime.LockOSThread()
	s.thread = unix.Gettid()
	return s, Pin(0, cpu)
}

// makeSpareThreads leaves the runtime enough idle threads. One that it made during Yield would inherit the pin.
var makeSpareThreads = sync.OnceFunc(func() {
	var locked, done sync.WaitGroup
	locked.Add(spareThreads)
	for range spareThreads {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
})

// Yield passes through the scheduler unlocked, so the same thread takes the goroutine
// straight back. If another thread was quicker, the two change places.
func (s *Seat) Yield() {
	runtime.UnlockOSThread()
	runtime.Gosched()
	runtime.LockOSThread()
	if thread := unix.Gettid(); thread != s.thread {
		// Both masks have been accepted before, and the old thread may have ended.
		_ = unix.SchedSetaffinity(s.thread, &s.others)
		_ = unix.SchedSetaffinity(0, &s.own)
		s.thread = thread
	}
}

// Leave gives the thread back to the runtime.
func (s *Seat) Leave() {
	_ = unix.SchedSetaffinity(0, &s.others)
	runtime.UnlockOSThread()
}
