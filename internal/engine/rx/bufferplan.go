package rx

import (
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// PlanSize is the most buffers that a BufferPlan tracks.
const PlanSize = 8192

// Buffer is one receive buffer that a device holds, or is going to get.
type Buffer struct {
	// Place is where in a ring the device writes. It is 0 for an mbuf's own memory.
	Place uintptr
	// Length is the bytes of a frame that the buffer takes, or 0 for a whole frame.
	Length uint32
	// Done is set once neither the device nor a waiting frame uses the buffer.
	Done uint32
	// The rest is for the engine: the slot of a Place, and the positions that it covers there.
	Slot, From, To int32
	_              int32
}

// Bytes returns the part of a ring that a buffer with a Place covers.
func (b *Buffer) Bytes() []byte { return vmem.At(b.Place, int(b.Length)) }

// BufferPlan tells a queue which buffers to give its device. The device fills them in
// order, before anyone has seen what comes, so each Place is a prediction.
//
// Buffers have serial numbers. [Oldest, Taken) are with the device or on their way
// back, and [Taken, Planned) are next. If it needs more, the queue adds whole-frame
// buffers itself. C code shares a BufferPlan, on the polling thread, so the layout is fixed.
type BufferPlan struct {
	Oldest, Taken, Planned uint32
	// Active is set while a flow plans. The queue then leaves Oldest to the flow.
	Active uint32
	// Prefix is the bytes that the device writes before each frame.
	Prefix uint32
	// Depth is the most buffers that the device holds between bursts.
	Depth uint32
	// FixedHeaders and FixedPayload are set for a device that cuts every frame at the
	// same lengths. It has header buffers of its own, and takes one of ours for each frame.
	FixedHeaders, FixedPayload uint32
	Buffers                    [PlanSize]Buffer
}

// At returns the buffer with a serial number.
func (p *BufferPlan) At(serial uint32) *Buffer { return &p.Buffers[serial%PlanSize] }
