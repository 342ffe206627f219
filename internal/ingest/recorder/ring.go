package recorder

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// entry stands before each frame in a ring.
type entry struct {
	time          int64
	droppedBefore uint64
	length        uint32
	kept          uint16
	isSplit       bool
}

const entrySize = uint64(unsafe.Sizeof(entry{}))

// roomFor is what a frame takes in a ring.
func roomFor(kept int) uint64 { return (entrySize + uint64(kept) + 7) &^ 7 }

// ring carries frames from one polling thread to one goroutine. Its positions only grow.
type ring struct {
	// memory goes on past size, so that no frame has to wrap.
	memory []byte
	size   uint64 // a power of two
	_      cpu.CacheLinePad

	written atomic.Uint64
	_       cpu.CacheLinePad

	read atomic.Uint64
	_    cpu.CacheLinePad
}

func newRing(size uint64) *ring {
	return &ring{memory: vmem.Touched[byte](int(size + roomFor(MaxSnapLength))), size: size}
}

// at returns the entry at a position, and the memory after it.
func (r *ring) at(position uint64) (*entry, []byte) {
	offset := position & (r.size - 1)
	return (*entry)(unsafe.Pointer(&r.memory[offset])), r.memory[offset+entrySize:]
}

// oldest returns the first unread frame, or nil. It stays in place until release.
func (r *ring) oldest() (*entry, []byte) {
	position := r.read.Load()
	if position == r.written.Load() {
		return nil, nil
	}
	e, data := r.at(position)
	return e, data[:e.kept]
}

func (r *ring) release() {
	_, data := r.oldest()
	r.read.Add(roomFor(len(data)))
}
