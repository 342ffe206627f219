package dpdk

/*
#include <rte_eth_ring.h>
#include "shim.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rx"
)

// Feed stands in for a NIC: what is written into its mbufs arrives on a net_ring port.
type Feed struct {
	// Port is the receiving side. Feed.Close closes it.
	Port    *Port
	ring    *C.struct_rte_ring
	batch   *Receiver
	flushes bool
}

var feeds atomic.Uint32

// NewFeed returns a feed that can have depth frames of up to mtu bytes on their way.
func NewFeed(depth, mtu int) (*Feed, error) { return newFeed(depth, PortOptions{MTU: mtu}) }

// NewPlacedFeed returns a feed whose port has a Plan, for SendSplit. One thread must use both its ends.
func NewPlacedFeed(depth, mtu int) (*Feed, error) {
	return newFeed(2*depth, PortOptions{MTU: mtu, Placement: true})
}

func newFeed(depth int, options PortOptions) (*Feed, error) {
	name := C.CString(fmt.Sprintf("feed%d", feeds.Add(1)))
	defer C.free(unsafe.Pointer(name))
	// Beyond depth, mbufs wait in the receiver's last burst and its thread's cache.
	mbufs := depth + 8*rx.BurstSize
	ring := C.rte_ring_create(name, C.uint(mbufs), C.SOCKET_ID_ANY, C.RING_F_SP_ENQ|C.RING_F_SC_DEQ|C.RING_F_EXACT_SZ)
	if ring == nil {
		return nil, check("make a ring", -C.ENOMEM)
	}
	id := C.rte_eth_from_ring(ring)
	if id < 0 {
		C.rte_ring_free(ring)
		return nil, check("make a net_ring port", -C.ENODEV)
	}
	port, err := newPort(C.uint16_t(id))
	f := &Feed{Port: port, ring: ring, batch: newReceiver()}
	if err == nil {
		port.placedFeed = options.Placement
		err = port.makePools(mbufs, options)
	}
	if err == nil && port.plan != nil {
		port.plan.Depth = uint32(depth)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Send calls fill for each of count frames, at most rx.BurstSize, and sends them.
// fill writes into an mbuf and returns the length. Send is false if the feed is full.
func (f *Feed) Send(count int, fill func(buffer []byte) int) bool {
	frames := f.batch.frames[:count]
	if C.ing_feed_alloc(f.Port.pool, f.batch.c, C.uint(count)) != 0 {
		return false
	}
	for i := range frames {
		frames[i].Length = uint32(fill(frames[i].Bytes()))
	}
	if f.flushes {
		C.ing_feed_flush(f.batch.c, C.uint(count))
	}
	return C.ing_feed_send(f.ring, f.batch.c, C.uint(count)) == 0
}

// FlushFrames has Send leave each frame in memory and in no cache, as some NICs do.
func (f *Feed) FlushFrames() error {
	if runtime.GOARCH != "amd64" {
		return errors.New("packets can be flushed from the caches only on x86-64")
	}
	f.flushes = true
	return nil
}

// Mute has a configured feed's port transmit nothing. Its IGMP would otherwise
// go into the ring that it receives from, which takes only one sender.
func (f *Feed) Mute() { f.Port.info.max_tx_queues = 0 }

// Waiting is the number of frames that have been sent and not received.
func (f *Feed) Waiting() int { return int(C.rte_ring_count(f.ring)) }

// SendSplit scatters a frame over the next buffers of the port's Plan, and sends it.
func (f *Feed) SendSplit(frame []byte) bool {
	return C.ing_feed_split(f.ring, f.Port.placePool, (*C.char)(unsafe.Pointer(&frame[0])), C.uint32_t(len(frame))) == 0
}

// Close closes the port, if it is still open, and frees the ring.
func (f *Feed) Close() error {
	err := f.Port.Close()
	f.batch.Close()
	C.rte_ring_free(f.ring)
	f.ring = nil
	return err
}
