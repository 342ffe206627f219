package dpdk

/*
#include "shim.h"
*/
import "C"

import (
	"unsafe"
)

// Split sets a device up to cut every packet of one flow at fixed lengths.
// Its one queue then belongs to that flow's ring until the device is opened anew.
// The device is Isolated, so no other traffic uses up a place.
type Split struct {
	Ring             []byte
	Headers, Payload int
}

// NeedsSplit reports whether the device places payloads by buffer split, and so only with a Split.
// Other drivers report the same offload, but cut no further in than the UDP header.
func (p *Port) NeedsSplit() bool {
	const offloads = C.RTE_ETH_RX_OFFLOAD_BUFFER_SPLIT | C.RTE_ETH_RX_OFFLOAD_SCATTER
	return p.Isolated() && p.info.rx_offload_capa&offloads == offloads && p.info.rx_seg_capa.max_nseg >= 3
}

func (p *Port) makeSplitQueue(count C.uint16_t) error {
	// The driver rounds a packet's three segments up to four descriptors.
	p.plan.Depth, p.plan.FixedHeaders, p.plan.FixedPayload = uint32(count)/4, uint32(p.split.Headers), uint32(p.split.Payload)
	return check("make a queue with buffer split",
		C.ing_split_queue(p.id, count, p.pool, p.placePool, unsafe.Pointer(&p.split.Ring[0]), C.size_t(len(p.split.Ring))))
}
