package dpdk

/*
#include "shim.h"
*/
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rx"
)

// These fail to compile if C and Go disagree.
var (
	_ [unsafe.Sizeof(rx.BufferPlan{})]byte = [C.sizeof_struct_ing_plan]byte{}
	_ [rx.Split]byte                       = [C.ING_SPLIT]byte{}
)

// virtioHeader is the bytes that a virtio device with mergeable buffers writes before a frame.
const virtioHeader = 12

// WhyNoPlacement says why the device cannot write payloads into a ring, or is empty if it can.
func (p *Port) WhyNoPlacement() string {
	switch driver := p.Driver(); {
	case driver == "net_virtio" && p.info.rx_offload_capa&C.RTE_ETH_RX_OFFLOAD_SCATTER == 0:
		return "the virtio device has no mergeable receive buffers (mrg_rxbuf)"
	case driver == "net_virtio", driver == "net_pcap", p.placedFeed, p.NeedsSplit():
		return ""
	default:
		return fmt.Sprintf("the %s driver cannot place payloads", driver)
	}
}

// Plan says where the device writes. It is nil unless the port was configured for placement.
func (p *Port) Plan() *rx.BufferPlan { return p.plan }

func (p *Port) makePlacePool(count, room int) (err error) {
	if p.placePool, err = p.newPool("places", count, room, true); err != nil {
		return err
	}
	p.plan = (*rx.BufferPlan)(unsafe.Pointer(C.ing_plan_of(p.placePool)))
	if p.Driver() == "net_virtio" {
		p.plan.Prefix, p.plan.Depth = virtioHeader, descriptors
	}
	return nil
}
