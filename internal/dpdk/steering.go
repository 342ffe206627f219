package dpdk

/*
#include "shim.h"
*/
import "C"

import (
	"fmt"
	"net/netip"
	"unsafe"

	"github.com/ingestd/ingestd/internal/network/ipv4"
)

// Isolated reports whether the kernel keeps the device's traffic, but for what Steer claims.
func (p *Port) Isolated() bool { return p.traits().sharedWithKernel }

// InterfaceIndex is the kernel's number for an Isolated device, or 0.
func (p *Port) InterfaceIndex() int { return int(p.info.if_index) }

// CanSteer reports whether the device takes rte_flow rules and has so many queues.
func (p *Port) CanSteer(queues int) bool {
	return int(p.info.max_rx_queues) >= queues && C.ing_has_rules(p.id) != 0
}

// Steer has the device put a destination's packets on a queue, until remove is called.
func (p *Port) Steer(destination netip.AddrPort, queue int) (remove func() error, err error) {
	var rule *C.struct_rte_flow
	address := ipv4.Number(destination.Addr())
	if err := check("add an rte_flow rule", C.ing_steer(p.id, C.uint32_t(address), C.uint16_t(destination.Port()), C.uint16_t(queue), &rule)); err != nil {
		return nil, err
	}
	return func() error {
		var cause C.struct_rte_flow_error
		return check("remove an rte_flow rule", C.rte_flow_destroy(p.id, rule, &cause))
	}, nil
}

func (p *Port) makeRings(cores int) error {
	for core := len(p.rings); core < cores && cores > 1; core++ {
		name := C.CString(fmt.Sprintf("hand%d.%d", p.id, core))
		ring := C.rte_ring_create(name, descriptors, C.SOCKET_ID_ANY, C.RING_F_SC_DEQ)
		C.free(unsafe.Pointer(name))
		if ring == nil {
			return check("make a ring between cores", -C.ENOMEM)
		}
		p.rings = append(p.rings, ring)
	}
	return nil
}
