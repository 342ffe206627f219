package dpdk

/*
#include "shim.h"
*/
import "C"

import (
	"cmp"
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
)

// These fail to compile if C and Go disagree.
var (
	_ [unsafe.Sizeof(rx.Frame{})]byte = [C.sizeof_struct_ing_frame]byte{}
	_ [rx.BurstSize]byte              = [C.ING_BURST]byte{}
	_ [rx.BadChecksum]byte            = [C.ING_BAD_CHECKSUM]byte{}
	_ [rx.HandedOn]byte               = [C.ING_HANDED_ON]byte{}
)

// ReadAhead is the most frames that a receiver takes from its queues at once, after a long backlog.
const ReadAhead = C.ING_AHEAD

// Receiver reads a port's queues.
type Receiver struct {
	c      *C.struct_ing_receiver
	frames *[rx.BurstSize]rx.Frame
	thread *unmanaged.Thread
}

func newReceiver() *Receiver {
	c := (*C.struct_ing_receiver)(touched(C.sizeof_struct_ing_receiver))
	return &Receiver{c: c, frames: (*[rx.BurstSize]rx.Frame)(unsafe.Pointer(&c.frames))}
}

// touched returns zeroed C memory whose pages are present.
func touched(size int) unsafe.Pointer {
	memory := C.malloc(C.size_t(size))
	clear(unsafe.Slice((*byte)(memory), size))
	return memory
}

// Receiver returns one core's reader of a configured port: of so many queues from
// first, and of what other cores hand it. Frames from net_pcap carry their capture's time,
// and those of a port that Stamps the ticks of its clock.
func (p *Port) Receiver(thread *unmanaged.Thread, core, first, queues int) *Receiver {
	r := newReceiver()
	r.thread = thread
	r.c.port, r.c.first_queue, r.c.queues, r.c.max_frame = p.id, C.uint16_t(first), C.uint16_t(queues), C.uint32_t(p.maxFrame)
	r.c.core, r.c.cores = C.uint16_t(core), C.uint16_t(copy(r.c.rings[:], p.rings))
	r.c.most = C.uint16_t(cmp.Or(p.traits().burst, rx.BurstSize))
	r.c.paused = C.ing_paused(p.id)
	r.c.plan = (*C.struct_ing_plan)(unsafe.Pointer(p.plan))
	r.c.scratch = (*C.char)(touched(rx.BurstSize * p.maxFrame))
	if p.Driver() == "net_pcap" || p.stamps {
		C.ing_use_capture_time(r.c, p.info.rx_offload_capa)
	}
	return r
}

// Receive frees the last burst and returns the next.
func (r *Receiver) Receive() ([]rx.Frame, int64) {
	r.thread.CallC(C.ing_receive, unsafe.Pointer(r.c))
	return r.frames[:r.c.held], int64(r.c.now)
}

// Overflow counts the frames that another core had no room for. Ask on the receiver's own thread.
func (r *Receiver) Overflow() uint64 {
	if r.c == nil {
		return 0
	}
	return uint64(r.c.overflow)
}

// Close frees the last burst, and what was read ahead.
func (r *Receiver) Close() {
	if r.c != nil {
		C.ing_release(r.c)
		C.ing_free_ahead(r.c)
		C.free(unsafe.Pointer(r.c.scratch))
		C.free(unsafe.Pointer(r.c))
		r.c, r.frames = nil, nil
	}
}
