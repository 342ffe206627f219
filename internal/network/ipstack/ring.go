package ipstack

import (
	"sync/atomic"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

type letter struct {
	length int
	came   rx.Gap
	data   [1536]byte
}

// Ring carries copies of frames from one polling thread to one goroutine.
type Ring struct {
	letters       []letter
	written, read atomic.Uint64
}

// NewRing returns an empty ring with room for so many frames.
func NewRing(frames int) *Ring { return &Ring{letters: vmem.Touched[letter](frames)} }

// Put copies a frame if there is room. It never waits.
func (r *Ring) Put(frame []byte, came rx.Gap) bool {
	slots := uint64(len(r.letters))
	written := r.written.Load()
	slot := &r.letters[written%slots]
	if len(frame) > len(slot.data) || written-r.read.Load() == slots {
		return false
	}
	slot.length = copy(slot.data[:], frame)
	slot.came = came
	r.written.Store(written + 1)
	return true
}

// Drain passes each waiting frame to handle, which must not keep it.
func (r *Ring) Drain(handle func(frame []byte, came rx.Gap)) {
	written := r.written.Load()
	for read := r.read.Load(); read != written; read++ {
		slot := &r.letters[read%uint64(len(r.letters))]
		handle(slot.data[:slot.length], slot.came)
		r.read.Store(read + 1)
	}
}
