package replicate

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

const (
	sampleSize      = 4
	entryHeaderSize = 16
	maxEntrySize    = 1 << 28
)

// entryHeader starts an entry, in which audio travels. count samples of each channel follow, in turn.
type entryHeader struct {
	// end is one past the index of the last sample.
	end, count atomic.Uint64
}

// entries lie side by side, outside Go's heap, so that one registration covers them.
type entries struct {
	memory []byte
	number int
	stride int
	// Each has room for so many samples of so many channels.
	samples, channels int
}

func newEntries(number, samples, channels int) (*entries, error) {
	const cacheLine = 64
	e := &entries{number: number, samples: samples, channels: channels}
	e.stride = vmem.RoundUp(e.size(samples), cacheLine)
	memory, err := unix.Mmap(-1, 0, number*e.stride, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("cannot have %d bytes of memory for audio on its way: %w", number*e.stride, err)
	}
	e.memory = memory
	return e, nil
}

// size is the bytes that count samples of each channel take, with their header.
func (e *entries) size(count int) int { return entryHeaderSize + sampleSize*e.channels*count }

func (e *entries) bytes(entry, count int) []byte { return e.memory[entry*e.stride:][:e.size(count)] }

func (e *entries) header(entry int) *entryHeader {
	return (*entryHeader)(unsafe.Pointer(&e.memory[entry*e.stride]))
}

func (e *entries) payload(entry, count int) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(&e.memory[entry*e.stride+entryHeaderSize])), e.channels*count)
}

func (e *entries) close() { _ = unix.Munmap(e.memory) } // it fails only for memory that is not mapped

// entrySamples is how many samples of each channel fit one of a target's entries.
func entrySamples(d *description, audio grainpool.Audio) int {
	return int(d.Bounce.EntrySize-entryHeaderSize) / sampleSize / audio.Channels
}
