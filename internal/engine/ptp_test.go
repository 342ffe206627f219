//go:build amd64 && !race

package engine

import (
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func burstToPTPGroup(port uint16) []rx.Frame {
	ip := []byte{0x45, 0, 0, 72, 0, 0, 0, 0, 1, 17, 0, 0, 192, 0, 2, 1, 224, 0, 1, 129}
	udp := append(binary.BigEndian.AppendUint16([]byte{1, 64}, port), 0, 52, 0, 0)
	frame := slices.Concat(make([]byte, 12), []byte{8, 0}, ip, udp, make([]byte, 44))
	return []rx.Frame{{Data: &frame[0], Length: uint32(len(frame))}}
}

func TestPTPIsNeitherStrayNorKeepsACoreAwake(t *testing.T) {
	for port, isPTP := range map[uint16]bool{319: true, 320: true, 321: false} {
		burst := burstToPTPGroup(port)

		// Each poll brings the frame, and takes a tenth of the silence that a nap needs.
		var polls, taken atomic.Int64
		permit := unmanaged.NewPermit()
		in := NewInput(permit, rx.NewQueue(permit, func() ([]rx.Frame, int64) { return burst, polls.Add(1) * idleAfter / 10 }), 0, nil)
		in.TakePTP(permit, func([]byte, rx.Gap) { taken.Add(1) })
		core := NewCore(permit, new(unmanaged.Thread), []*Input{in}, false)
		testkit.Must(t, permit.Err())
		var running sync.WaitGroup
		running.Go(func() { core.Run(false) })
		testkit.Eventually(t, "some polls", func() bool { return polls.Load() > 20 })
		core.Stop()
		running.Wait()
		stray := in.Stats().Dropped[rtp.NoFlow].Count
		if core.napped != isPTP || (taken.Load() > 0) != isPTP || (stray == 0) != isPTP {
			t.Errorf("UDP port %d: napped %t, %d frames taken as PTP, and %d stray", port, core.napped, taken.Load(), stray)
		}
	}
}

// The thread may stall after it has found a queue empty, and before it reads the clock.
func TestPTPMayHaveComeDuringAStall(t *testing.T) {
	times := []int64{100, 101, 5000, 5001}
	bursts := [][]rx.Frame{3: burstToPTPGroup(319)}
	polls := 0
	permit := unmanaged.NewPermit()
	in := NewInput(permit, rx.NewQueue(permit, func() ([]rx.Frame, int64) { return bursts[polls], times[polls] }), 0, nil)
	var came rx.Gap
	in.TakePTP(permit, func(_ []byte, gap rx.Gap) { came = gap })
	core := NewCore(permit, new(unmanaged.Thread), []*Input{in}, false)
	for polls = range times {
		core.Poll()
	}
	if came != (rx.Gap{From: 101, To: 5001}) {
		t.Errorf("the frame came in %+v", came)
	}
}
