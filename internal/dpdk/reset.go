package dpdk

/*
#include "shim.h"
*/
import "C"

import "errors"

// AsksForReset reports whether the device has asked for Reset since the last call.
// A VF does when its PF is reset, and receives nothing until then.
func (p *Port) AsksForReset() bool { return C.ing_take_reset(p.id) != 0 }

// MayHaveMissedReset is true for a device that can miss one, if nothing has arrived since the last call.
// Only then is ForgottenByPF worth asking, since a lost answer would cost pictures.
func (p *Port) MayHaveMissedReset() bool {
	var stats C.struct_rte_eth_stats
	if !p.started || !p.traits().missesResets || p.refusedByPF || C.rte_eth_stats_get(p.id, &stats) != 0 {
		return false
	}
	silent := stats.ipackets == p.arrived
	p.arrived = stats.ipackets
	return silent
}

// ForgottenByPF asks the PF whether it knows the device. That takes a second if the PF is down,
// and no filter may be set meanwhile.
func (p *Port) ForgottenByPF() bool { return p.askPF() != 0 }

// askPF repeats the port's VLAN, or VLAN 0. No other call of the driver returns the PF's answer.
func (p *Port) askPF() C.int { return C.rte_eth_dev_vlan_filter(p.id, C.uint16_t(p.vlan), 1) }

// greetPF reports whether the PF knows a device that has just started.
func (p *Port) greetPF() bool {
	if !p.traits().missesResets {
		return true
	}
	result := p.askPF()
	// A PF that does the VF's tagging refuses every time.
	p.refusedByPF = result == -C.EINVAL
	return result == 0 || p.refusedByPF
}

// Pause keeps the port's receivers off the device, from their next Receive on.
func (p *Port) Pause() { C.ing_pause(p.id, 1) }

// Resume ends a Pause.
func (p *Port) Resume() { C.ing_pause(p.id, 0) }

// Reset sets a paused device up again, and starts it. It may be repeated if it fails.
// The port keeps its mbufs, receivers and DMA maps, and loses its filters and rules.
func (p *Port) Reset() error {
	if p.Plan() != nil && p.Plan().Depth > 0 {
		return errors.New("a device that places payloads cannot be reset: restart ingestd")
	}
	if p.started {
		// The driver frees its queues' mbufs here, though the device may be past answering.
		C.rte_eth_dev_stop(p.id)
		p.started = false
	}
	p.AsksForReset() // this reset serves all that came before it
	// A driver without this call resets the device when it starts.
	if result := C.rte_eth_dev_reset(p.id); result != -C.ENOTSUP {
		if err := check("reset the device", result); err != nil {
			return err
		}
	}
	// DPDK remembers this mode, and would start the device in it.
	C.rte_eth_allmulticast_disable(p.id)
	p.multicast = multicastFilter{}
	if err := p.makeQueues(); err != nil {
		return err
	}
	if err := p.start(); err != nil {
		return err
	}
	if !p.greetPF() {
		return errors.New("its physical function does not answer: bring that up with \"ip link set\"")
	}
	return nil
}
