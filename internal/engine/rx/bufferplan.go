package rx

import (
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// PlanSize is the most buffers that a BufferPlan tracks.
const PlanSize = 8192

// BufferPlan tells a queue which buffers to give its device. The device fills them in
// order, before anyone has seen what comes, so each place in a ring is a prediction.
//
// Buffers have serial numbers, and so have the runs that describe them. A buffer that is in no
// run is an mbuf's own memory, and takes a whole frame. C code shares a BufferPlan, on
// the polling thread, so the layout is fixed.
type BufferPlan struct {
	// The buffers [Oldest, Taken) are with the device or on their way back.
	Oldest, Taken uint32
	// The runs [OldestRun, EndRun) end after Oldest, and [NextRun, EndRun) after Taken.
	OldestRun, NextRun, EndRun uint32
	// Active is set while a flow plans. The queue then leaves Oldest to the flow.
	Active uint32
	// Prefix is the bytes that the device writes before each frame.
	Prefix uint32
	// Depth is the most buffers that the device holds between bursts.
	Depth uint32
	// FixedHeaders and FixedPayload are set for a device that cuts every frame at the
	// same lengths. It has header buffers of its own, and takes one of ours for each frame.
	FixedHeaders, FixedPayload uint32

	runs [PlanSize]Run
	done [PlanSize]bool
}

// Run is the buffers [First, End), for packets that are cut alike and whose places follow one another.
// Each packet has a buffer for its headers, and then its place.
type Run struct {
	// Place is where in a ring the device writes the first packet's pixels.
	Place      uintptr
	First, End uint32
	// Headers and Length are the bytes of each buffer. Headers is 0 if the device has its own buffers for them.
	Headers, Length uint16
	// The rest is for the engine: the slot, the first place's position there, and the positions in each.
	Slot, From, Groups int32
}

// Buffer is one receive buffer that a device holds, or is going to get.
type Buffer struct {
	// Place is 0 for an mbuf's own memory.
	Place uintptr
	// Length is the bytes of a frame that the buffer takes, or 0 for a whole frame.
	Length     uint32
	Slot, From int32
}

// Bytes returns the part of a ring that a buffer with a Place covers.
func (b *Buffer) Bytes() []byte { return vmem.At(b.Place, int(b.Length)) }

// Before compares serial numbers, which wrap.
func Before(a, b uint32) bool { return int32(a-b) < 0 }

// Run returns the run with a serial number.
func (p *BufferPlan) Run(serial uint32) *Run { return &p.runs[serial%PlanSize] }

// Done is set once neither the device nor a waiting frame uses a buffer. The queue clears it as it takes one.
func (p *BufferPlan) Done(serial uint32) *bool { return &p.done[serial%PlanSize] }

// Find returns a buffer. It searches from a run on, and returns the one at which it stopped.
func (p *BufferPlan) Find(serial, run uint32) (Buffer, uint32) {
	for run != p.EndRun && !Before(serial, p.Run(run).End) {
		run++
	}
	r := p.Run(run)
	switch {
	case run == p.EndRun || Before(serial, r.First):
		return Buffer{}, run
	case r.Headers != 0 && (serial-r.First)%2 == 0:
		return Buffer{Length: uint32(r.Headers)}, run
	}
	place := r.Place + uintptr(r.placesBefore(serial))*uintptr(r.Length)
	return Buffer{Place: place, Length: uint32(r.Length), Slot: r.Slot, From: r.PositionAt(serial)}, run
}

// PositionAt is where the run's places from a buffer on begin. That buffer must not be after End.
func (r *Run) PositionAt(serial uint32) int32 { return r.From + r.placesBefore(serial)*r.Groups }

func (r *Run) placesBefore(serial uint32) int32 {
	buffers := max(int32(serial-r.First), 0)
	if r.Headers != 0 {
		return buffers / 2
	}
	return buffers
}
