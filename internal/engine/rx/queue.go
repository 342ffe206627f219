// Package rx is the seam between a receive queue and the engine. It lets the
// engine be pure Go, and be tested without DPDK.
package rx

import (
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
)

// BurstSize is the most frames that one Receive returns.
const BurstSize = 64

// Flags of a Frame.
const (
	// BadChecksum: the device found the IP or UDP checksum wrong.
	BadChecksum = 1 << iota
	// Split: only the headers are at Data, though all Length bytes there may be used.
	// The rest is at the Place of the BufferPlan's buffer with the serial number Buffer.
	Split
	// HandedOn: another core took the frame from the device. Such frames are the first of a burst.
	HandedOn
)

// Frame is a received Ethernet frame. C code fills these, so the layout is fixed.
type Frame struct {
	Data   *byte
	Length uint32
	Flags  uint16
	// HandTo, if the engine sets it, is one more than the number of the core
	// that gets the frame's buffer at the next Receive.
	HandTo uint16
	// Time is when a capture recorded the frame, in nanoseconds. It is otherwise 0.
	Time   int64
	Buffer uint32
}

// Bytes returns the frame's contents.
func (f *Frame) Bytes() []byte { return unsafe.Slice(f.Data, f.Length) }

// Receive returns the frames that have arrived, without waiting, and the host's
// TAI time in nanoseconds. The frames are valid until the next call.
type Receive = func() (frames []Frame, now int64)

// Queue is a receive queue. One goroutine uses it.
type Queue struct{ receive unmanaged.Func[Receive] }

// NewQueue returns a queue that a polling thread may read.
func NewQueue(permit *unmanaged.Permit, receive Receive) Queue {
	return Queue{unmanaged.Install(permit, receive)}
}

// Receive takes the next burst.
func (q Queue) Receive() (frames []Frame, now int64) { return unmanaged.CallFor(q.receive) }
