package grainpool

import (
	"math"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	flowSuffix     = ".mxl-flow"
	definitionFile = "flow_def.json"
	headerFile     = "data"
	accessFile     = "access"
	grainsDir      = "grains"
	poolFile       = "pool.data"
	channelsFile   = "channels"

	headerVersion = 1
	payloadOffset = 8192
	flagInvalid   = 1
)

// format is what a flow carries, as its header numbers it.
type format uint32

const (
	formatVideo format = 1
	formatAudio format = 2
	formatData  format = 3
)

func (f format) String() string {
	switch f {
	case formatVideo:
		return "video"
	case formatAudio:
		return "audio"
	case formatData:
		return "data"
	}
	return "unknown"
}

// flowHeader is the file "data", as the MXL SDK lays it out on 64-bit Linux.
type flowHeader struct {
	version, size               uint32
	id                          [16]byte
	format                      format
	flags                       uint32
	rate                        Rate
	commitHint, syncHint        uint32
	payloadLocation             uint32
	deviceIndex                 int32
	_                           [72]byte
	sliceSizes                  [4]uint32
	grainCount                  uint32
	_                           [44]byte
	head                        atomic.Uint64
	lastWriteTime, lastReadTime atomic.Int64
	_                           [1824]byte
	inode                       uint64
	syncCounter                 atomic.Uint32
	_                           uint32
}

// audioShape is what an audio flow has in the place of sliceSizes.
type audioShape struct{ channels, length uint32 }

func (h *flowHeader) audio() *audioShape { return (*audioShape)(unsafe.Pointer(&h.sliceSizes)) }

const flowHeaderSize = int(unsafe.Sizeof(flowHeader{}))

// grainHeader starts each slot.
type grainHeader struct {
	version, size uint32
	index         atomic.Uint64
	flags         atomic.Uint32
	grainSize     uint32
	// slices is totalSlices | validSlices<<16: Go has no 16-bit atomics.
	slices atomic.Uint32
}

func asFlowHeader(memory []byte) *flowHeader {
	return (*flowHeader)(unsafe.Pointer(&memory[:flowHeaderSize][0]))
}

func asGrainHeader(slot []byte) *grainHeader {
	return (*grainHeader)(unsafe.Pointer(&slot[:payloadOffset][0]))
}

// The futex operations lack FUTEX_PRIVATE_FLAG, because readers are other processes.
const (
	futexWait = 0
	futexWake = 1
)

func (h *flowHeader) wake() {
	h.syncCounter.Add(1)
	// A wake never blocks, so the Go scheduler need not hear of it. It cannot fail on mapped memory.
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&h.syncCounter)), futexWake, math.MaxInt32)
}

// wait sleeps while the counter is still seen. Its caller tests again whatever ends the wait.
func (h *flowHeader) wait(seen uint32, limit time.Duration) {
	timeout := unix.NsecToTimespec(int64(limit))
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&h.syncCounter)), futexWait, uintptr(seen), uintptr(unsafe.Pointer(&timeout)), 0, 0)
}
