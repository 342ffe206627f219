package dpdk

/*
#include "shim.h"
*/
import "C"

import (
	"errors"
	"net"
	"slices"
	"unsafe"
)

type mac = [6]byte

func cMACs(list ...mac) *C.struct_rte_ether_addr {
	// A new slice of the C type, which is aligned more strictly.
	converted := make([]C.struct_rte_ether_addr, len(list))
	for i, address := range list {
		*(*mac)(unsafe.Pointer(&converted[i])) = address
	}
	return unsafe.SliceData(converted)
}

// multicastFilter is what a device has been told to let in.
type multicastFilter struct {
	// listed is in the order of arrival.
	listed []mac
	// all is set while the device lets in all multicast, or says that it does.
	all bool
}

// MulticastLimit is how many multicast addresses the device is likely to let in, or 0 if no limit is known.
func (p *Port) MulticastLimit() int {
	limit := p.traits().multicastLimit
	if len(p.multicast.listed) > limit {
		return 0 // its PF has accepted more
	}
	return limit
}

// SetMulticast lets in exactly these addresses, or all multicast where the device has no such
// filter or too small a one. Addresses that stay are not disturbed, and keep their places in a full filter.
// It returns those for which a VF has no place: its PF may refuse it all multicast without a word.
func (p *Port) SetMulticast(addresses []net.HardwareAddr) (doubtful []net.HardwareAddr, err error) {
	if !p.started || p.Isolated() {
		return nil, nil
	}
	var wanted []mac
	for _, address := range addresses {
		wanted = append(wanted, mac(address))
	}
	if p.traits().addsMulticast {
		err = p.addAndRemove(wanted)
	} else {
		p.replaceList(wanted)
	}
	unlisted := without(wanted, p.multicast.listed)
	allErr := p.setAllMulticast(len(unlisted) > 0 && !p.traits().listOnly)
	if p.traits().multicastLimit == 0 {
		return nil, errors.Join(err, allErr)
	}
	for _, address := range unlisted {
		doubtful = append(doubtful, address[:])
	}
	return doubtful, err // a refusal of all multicast is to be expected, and costs only the doubtful
}

func without(list, unwanted []mac) []mac {
	return slices.DeleteFunc(slices.Clone(list), func(address mac) bool { return slices.Contains(unwanted, address) })
}

func (p *Port) addAndRemove(wanted []mac) error {
	filter := &p.multicast
	for _, address := range without(filter.listed, wanted) {
		if err := check("remove a multicast address", C.rte_eth_dev_mac_addr_remove(p.id, cMACs(address))); err != nil {
			return err
		}
		filter.listed = without(filter.listed, []mac{address})
	}
	for _, address := range without(wanted, filter.listed) {
		if C.rte_eth_dev_mac_addr_add(p.id, cMACs(address), 0) != 0 {
			break // the filter is full
		}
		filter.listed = append(filter.listed, address)
	}
	return nil
}

func (p *Port) replaceList(wanted []mac) {
	old := p.multicast.listed
	list := append(without(old, without(old, wanted)), without(wanted, old)...)
	if limit := p.traits().multicastLimit; limit > 0 {
		// A longer list is accepted, and can stop every group.
		list = list[:min(len(list), limit)]
	}
	if !slices.Equal(list, old) && C.rte_eth_dev_set_mc_addr_list(p.id, cMACs(list...), C.uint32_t(len(list))) == 0 {
		p.multicast.listed = list
	}
}

func (p *Port) setAllMulticast(on bool) error {
	if on == p.multicast.all {
		return nil
	}
	if !on {
		// If this fails, the device only lets in more than it needs to.
		p.multicast.all = C.rte_eth_allmulticast_disable(p.id) != 0
		return nil
	}
	result := C.rte_eth_allmulticast_enable(p.id)
	if result != 0 {
		result = C.rte_eth_promiscuous_enable(p.id)
	}
	// A device with no filter at all lets everything in.
	if result != 0 && result != -C.ENOTSUP {
		return check("let multicast into the device", result)
	}
	p.multicast.all = true
	return nil
}

// An isolated device's rules match any tag.
func (p *Port) filtersVLAN() bool {
	return p.vlan != 0 && !p.Isolated() && p.info.rx_offload_capa&C.RTE_ETH_RX_OFFLOAD_VLAN_FILTER != 0
}

// SetVLANFilter lets the port's VLAN into a started device, if that has such a filter.
func (p *Port) SetVLANFilter() error {
	if !p.filtersVLAN() {
		return nil
	}
	return check("let the VLAN into the device", C.rte_eth_dev_vlan_filter(p.id, C.uint16_t(p.vlan), 1))
}
