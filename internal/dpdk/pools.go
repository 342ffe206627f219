package dpdk

/*
#include "shim.h"
*/
import "C"

import (
	"fmt"
	"unsafe"
)

const (
	standardRoom = 2048
	// steeredMbufs is the pool of a queue that rules fill. The first queue gets the rest, since it may hand frames on.
	steeredMbufs = descriptors + ReadAhead + 1024
	// xdpRoom makes an mbuf fill a page. The AF_XDP driver takes its pool to have no
	// gaps, and the kernel silently drops a frame in an mbuf beyond that size.
	xdpRoom = 4096 - C.RTE_CACHE_LINE_SIZE - C.sizeof_struct_rte_mbuf - C.RTE_PKTMBUF_HEADROOM
)

// FrameRoom is the data that one mbuf holds: a whole frame, so that chains are rare.
func (o PortOptions) FrameRoom() int {
	return max(standardRoom, (o.MTU+frameOverhead+128+1023)/1024*1024)
}

// mbufs is enough for what a driver posts to its queues, and for the rings through which cores hand frames on.
func (o PortOptions) mbufs(driver traits) int {
	rings := max(o.Queues, 1) * max(driver.ringsPerQueue, 1)
	return (rings+max(o.Cores, 1))*descriptors - 1
}

// MemoryMiB is the most heap that a port takes. Without hugepages, an mbuf may use a page alone.
func (o PortOptions) MemoryMiB() int {
	return (o.mbufs(traitsOf[o.Driver])+2*transmitDescriptors)*((o.FrameRoom()+512+4095)/4096*4096)>>20 + 4
}

func (p *Port) makePools(mbufs int, options PortOptions) (err error) {
	for queue := 1; options.Steered && queue < options.Queues; queue++ {
		pool, err := p.newPool(fmt.Sprintf("queue%d.", queue), steeredMbufs, options.FrameRoom(), false)
		if err != nil {
			return err
		}
		p.queuePools, mbufs = append(p.queuePools, pool), mbufs-steeredMbufs
	}
	if options.Placement && p.WhyNoPlacement() == "" && p.NeedsSplit() == (p.split != nil) {
		if err := p.makePlacePool(mbufs, options.FrameRoom()); err != nil {
			return err
		}
		if p.split == nil {
			mbufs = 2 * transmitDescriptors
		}
	}
	p.pool, err = p.newPool("mbufs", mbufs, options.FrameRoom(), false)
	return err
}

func (p *Port) poolOf(queue int) *C.struct_rte_mempool {
	switch {
	case queue > 0 && len(p.queuePools) > 0:
		return p.queuePools[queue-1]
	case p.placePool != nil && p.split == nil:
		return p.placePool
	}
	return p.pool
}

func (p *Port) newPool(kind string, count, room int, placing bool) (*C.struct_rte_mempool, error) {
	name := C.CString(fmt.Sprintf("%s%d", kind, p.id))
	defer C.free(unsafe.Pointer(name))
	var pool *C.struct_rte_mempool
	var flags C.uint
	if p.isSoftware() {
		// It needs no I/O addresses, so its mbufs may cross pages and lie close together.
		flags = C.RTE_MEMPOOL_F_NO_IOVA_CONTIG
	} else if p.Driver() == "net_af_xdp" {
		flags, room = C.RTE_MEMPOOL_F_NO_SPREAD, xdpRoom
	}
	create := func(node int) C.int {
		return C.ing_pool(name, C.uint(count), C.uint16_t(room), C.int(node), flags, cBool(placing), &pool)
	}
	result := create(p.Node())
	if result < 0 {
		result = create(-1) // without hugepages, DPDK's heap is on one node only
	}
	return pool, check("make the port's mbufs", result)
}
