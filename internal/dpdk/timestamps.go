package dpdk

/*
#include "shim.h"
*/
import "C"

import "time"

const (
	// nicHold is the interval at which Intel's NICs write back the descriptors of a few frames, and a little for the bus.
	nicHold = 35 * time.Microsecond
	// kernelHold covers the moderation of interrupts, and one round of the kernel's receive work.
	kernelHold = 2 * time.Millisecond
)

// LongestHold is how long a frame that has reached the host is taken to stay hidden from a poll.
func (p *Port) LongestHold() time.Duration {
	if p.traits().behindKernel {
		return kernelHold
	}
	return nicHold
}

// canStamp leaves out the drivers whose stamps are the kernel's, which are as late as its interrupts.
func (p *Port) canStamp() bool {
	return p.info.rx_offload_capa&C.RTE_ETH_RX_OFFLOAD_TIMESTAMP != 0 && !p.traits().behindKernel
}

// Stamps reports whether each frame's Time is the count of the NIC's own clock when it came.
func (p *Port) Stamps() bool { return p.stamps }

// ReadClock returns that clock's count now. Many drivers that stamp cannot.
func (p *Port) ReadClock() (ticks int64, ok bool) {
	var count C.uint64_t
	ok = p.started && C.rte_eth_read_clock(p.id, &count) == 0
	return int64(count), ok
}
