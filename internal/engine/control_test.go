//go:build amd64 && !race

package engine

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

var arpFrame = slices.Concat(make([]byte, 12), []byte{8, 6}, make([]byte, 46))

// runCore polls a queue that always has an ARP frame, until the test ends.
func runCore(t *testing.T, permit *unmanaged.Permit, tap Tap) *Core {
	burst := []rx.Frame{{Data: &arpFrame[0], Length: uint32(len(arpFrame))}}
	queue := rx.NewQueue(permit, func() ([]rx.Frame, int64) { return burst, 1 })
	core := NewCore(permit, new(unmanaged.Thread), []*Input{NewInput(permit, queue, 0, tap)}, false)
	var running sync.WaitGroup
	running.Go(func() { core.Run(true) })
	t.Cleanup(func() { core.Stop(); running.Wait() })
	return core
}

func collectUntil(t *testing.T, what string, count *atomic.Int64) {
	for range 5 {
		before := count.Load()
		testkit.Eventually(t, what, func() bool { runtime.GC(); return count.Load() > before })
	}
}

func TestATapThatAllocatesIsRefused(t *testing.T) {
	var kept []byte
	var frames atomic.Int64
	permit := unmanaged.NewPermit()
	runCore(t, permit, func(frame []byte) bool {
		kept = slices.Clone(frame)
		frames.Add(int64(len(kept)))
		return true
	})
	if err := permit.Err(); err == nil || !strings.Contains(err.Error(), "TestATapThatAllocatesIsRefused.func1 calls runtime.") {
		t.Errorf("the permit's error is %v", err)
	}
	collectUntil(t, "the tap to get frames from a goroutine", &frames)
}

func TestAQueueThatAllocatesTakesARunningCoreBackToTheRuntime(t *testing.T) {
	var frames, polls atomic.Int64
	permit := unmanaged.NewPermit()
	core := runCore(t, permit, func([]byte) bool { return frames.Add(1) > 0 })
	testkit.Must(t, permit.Err())
	collectUntil(t, "frames", &frames)
	testkit.Must(t, core.SetQueue(0, rx.NewQueue(permit, func() ([]rx.Frame, int64) {
		return make([]rx.Frame, 0, 1+polls.Add(1)%9), 1
	})))
	collectUntil(t, "polls of the new queue", &polls)
	if permit.Err() == nil {
		t.Error("the permit stands")
	}
}
