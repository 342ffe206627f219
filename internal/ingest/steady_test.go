//go:build amd64 && !race

package ingest

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestTheLoopNeedsNoRuntimeWithAnyKernel(t *testing.T) {
	for _, kernel := range pixels.Kernels() {
		t.Run(kernel.Name, func(t *testing.T) {
			h := openHost(t, "net_null0", Options{Kernel: kernel})
			flows := testFlows(3, "64x16p50")
			flows[1].Payload = "raw"
			flows[2].Stream.Format.Depth = 8
			h.apply(flows...)
			testkit.Must(t, h.permit.Err())
			if !h.Status().Cores[0].Unmanaged {
				t.Error("the status says that the core polls as a goroutine")
			}
		})
	}
}

func TestAQueueThatNeedsTheRuntimeShowsInTheStatus(t *testing.T) {
	var kept []rx.Frame
	h := openHost(t, "net_null0", Options{Wrap: func(_, _ int, queue rx.Queue) rx.Receive {
		return func() ([]rx.Frame, int64) {
			frames, now := queue.Receive()
			kept = slices.Clone(frames)
			return kept, now
		}
	}})
	testkit.Must(t, h.Run())
	testkit.Eventually(t, "frames", func() bool { runtime.GC(); return h.Status().Ports[0].Received > 0 })
	if h.Status().Cores[0].Unmanaged {
		t.Error("the status says that the core polls outside the runtime")
	}
}

func TestPicturesArriveWhileTheWorldIsStopped(t *testing.T) {
	capture, flow := filepath.Join(t.TempDir(), "test.pcap"), testFlow(0, "64x16p50")
	testkit.Run(t, testkit.Binary(t), "gen", "--format", "64x16p50", "--pictures", "3000", "-o", capture)
	h := openHost(t, "net_pcap0,rx_pcap="+capture, Options{})
	h.apply(flow)
	testkit.Must(t, h.Run())
	complete := func() uint64 { return h.Status().Flows[0].Grains.Complete }
	testkit.Eventually(t, "a first picture", func() bool { return complete() > 0 })
	before := complete()
	testkit.WhileTheWorldIsStopped(t, `head() { od -An -tu8 -j200 -N8 "$1"; }; first=$(head "$1"); until [ $(($(head "$1") - first)) -gt 10 ]; do :; done`,
		filepath.Join(h.base.Domain, flow.FlowID().String()+".mxl-flow", "data"))
	if complete() == before {
		t.Error("the head moved, and no picture is complete")
	}
}

func TestPollingFaultsInNoPages(t *testing.T) {
	capture := filepath.Join(t.TempDir(), "test.pcap")
	testkit.Run(t, testkit.Binary(t), "gen", "--format", "640x360p50", "--pictures", "40", "-o", capture)
	allowed, _ := cpus.Allowed()
	// With one core the mbufs follow a plan, and with two they are in a ring.
	for cores := min(2, len(allowed)) - 1; cores >= 0; cores-- {
		t.Run(fmt.Sprint(cores+1), func(t *testing.T) {
			unpaced := Options{Wrap: func(_, _ int, queue rx.Queue) rx.Receive { return queue.Receive }}
			h := openHost(t, "net_pcap0,rx_pcap="+capture, unpaced, allowed[:cores+1]...)
			// The capture is of the second flow, so that with two cores every frame is handed on.
			h.apply(testFlow(1, "640x360p50"), testFlow(0, "640x360p50"))
			testkit.Must(t, h.StartPorts())
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			var before, after unix.Rusage
			frames := 0
			testkit.Must(t, unix.Getrusage(unix.RUSAGE_THREAD, &before))
			for range 400 {
				frames += h.Poll(0)
				h.Poll(cores)
			}
			testkit.Must(t, unix.Getrusage(unix.RUSAGE_THREAD, &after))
			// Code and the stack may still have a page or two to come.
			if faults := after.Minflt - before.Minflt; faults > 5 || frames < 8192 {
				t.Errorf("%d page faults for %d frames", faults, frames)
			}
		})
	}
}

func TestReloadsAndStatusLeaveTheLoopOutsideTheRuntime(t *testing.T) {
	h := openHost(t, "net_pcap0,tx_pcap=/dev/null", Options{})
	testkit.Must(t, h.Run())
	placed := testFlow(1, "64x16p50")
	placed.Payload, placed.ZeroCopy = "raw", true
	for range 5 {
		h.apply(testFlow(0, "64x16p50"))
		runtime.GC()
		h.apply(placed)
		h.Status()
	}
	if stats := h.cores[0].stats; stats.ManagedRequests != 0 || stats.Polls == 0 {
		t.Errorf("%+v", stats)
	}
	var heap []byte
	testkit.Must(t, h.cores[0].Do(func() { heap = make([]byte, 1<<20) }))
	if h.Status(); h.cores[0].stats.ManagedRequests != 1 || heap == nil {
		t.Errorf("a request that allocates: %+v", h.cores[0].stats)
	}
}
