package dpdk

/*
#include <rte_dev.h>
#include "shim.h"
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rx"
)

const (
	// descriptors is the receive ring that ports ask for.
	descriptors         = 4096
	transmitDescriptors = 512
	// frameOverhead is Ethernet's header, two VLAN tags and the checksum.
	frameOverhead = 14 + 8 + 4
	standardMTU   = 1500
)

// PortOptions say how a port receives.
type PortOptions struct {
	// Driver is the one that the device is expected to get, if that is known. It is for MemoryMiB.
	Driver string
	// MTU is 0 for 1500, or for whatever a software device delivers.
	MTU int
	// VLAN is the tag that SetVLANFilter lets in, or 0.
	VLAN int
	// Queues is how many receive queues to read. 0 means one.
	Queues int
	// Cores is how many polling threads take the port's frames. 0 means one.
	Cores int
	// Steered is for a port with a queue for each core. Each queue then has mbufs of its own.
	Steered bool
	// Placement gives the port a Plan, if the device can follow one. It takes one core and one queue.
	Placement bool
	// Split is for a port that NeedsSplit. Without it, such a port has no Plan.
	Split *Split
	// Timestamps asks a NIC that can to stamp each frame. That may cost it its vector receive.
	Timestamps bool
}

// Port is an Ethernet device, real or virtual.
type Port struct {
	id     C.uint16_t
	info   C.struct_rte_eth_dev_info
	driver string
	node   int
	pool   *C.struct_rte_mempool
	// queuePools are for the queues after the first, where each has its own.
	queuePools []*C.struct_rte_mempool
	// placePool, if there is one, is for receiving, and pool only for sending.
	placePool  *C.struct_rte_mempool
	plan       *rx.BufferPlan
	placedFeed bool
	split      *Split
	stamps     bool
	halted     bool
	maxFrame   int
	queues     int
	started    bool
	mtu, vlan  int
	// arrived and refusedByPF are for MayHaveMissedReset.
	arrived     C.uint64_t
	refusedByPF bool
	multicast   multicastFilter
	rings       []*C.struct_rte_ring // for handing mbufs to each core
}

// Attach returns the port of a device string: a PCI device that Start was given, or a virtual one.
func Attach(device string) (*Port, error) {
	name, _, _ := strings.Cut(device, ",")
	cName, cDevice := C.CString(name), C.CString(device)
	defer C.free(unsafe.Pointer(cName))
	defer C.free(unsafe.Pointer(cDevice))
	var id C.uint16_t
	if C.rte_eth_dev_get_port_by_name(cName, &id) == 0 {
		return newPort(id)
	}
	before := portIDs()
	if result := C.rte_dev_probe(cDevice); result < 0 {
		if result == -1 {
			result = -C.ENODEV // drivers return -1 for any failure, which is not EPERM
		}
		return nil, check("open the device", result)
	}
	for _, id := range portIDs() {
		if !slices.Contains(before, id) {
			return newPort(id)
		}
	}
	return nil, check("open the device as an Ethernet port", -C.ENODEV)
}

func portIDs() (ids []C.uint16_t) {
	for id := C.rte_eth_find_next(0); id < C.RTE_MAX_ETHPORTS; id = C.rte_eth_find_next(id + 1) {
		ids = append(ids, id)
	}
	return ids
}

func newPort(id C.uint16_t) (*Port, error) {
	p := &Port{id: id, node: int(C.rte_eth_dev_socket_id(id))}
	err := check("read the device's properties", C.rte_eth_dev_info_get(id, &p.info))
	if err != nil {
		return p, err
	}
	p.driver = C.GoString(p.info.driver_name)
	if p.Isolated() {
		if err := check("isolate the device from the kernel's traffic", C.ing_isolate(id)); err != nil {
			return p, err
		}
	}
	return p, check("watch the device for resets", C.ing_watch_resets(id))
}

// Driver is the name of DPDK's driver, such as "net_pcap".
func (p *Port) Driver() string { return p.driver }

// Node is the device's NUMA node, or -1.
func (p *Port) Node() int { return p.node }

// MaxFrame is the longest frame that the started port delivers.
func (p *Port) MaxFrame() int { return p.maxFrame }

// MAC is the port's Ethernet address.
func (p *Port) MAC() net.HardwareAddr {
	var address C.struct_rte_ether_addr
	C.rte_eth_macaddr_get(p.id, &address)
	return C.GoBytes(unsafe.Pointer(&address), 6)
}

func (p *Port) isSoftware() bool {
	return slices.Contains([]string{"net_pcap", "net_null", "net_ring", "net_af_packet"}, p.Driver())
}

// Configure makes the port's mbufs, on its NUMA node, and its queues.
func (p *Port) Configure(options PortOptions) error {
	p.split = options.Split
	p.vlan = options.VLAN
	p.stamps = options.Timestamps && p.canStamp()
	if p.pool == nil {
		if err := p.makePools(options.mbufs(p.traits()), options); err != nil {
			return err
		}
	}
	if err := p.makeRings(options.Cores); err != nil {
		return err
	}
	p.maxFrame, p.queues = options.FrameRoom(), max(options.Queues, 1)
	mtu := cmp.Or(options.MTU, standardMTU)
	if p.isSoftware() {
		// These drivers deliver any frame, whatever limit they report.
		mtu = min(mtu, int(p.info.max_rx_pktlen)-18, standardMTU)
	} else if limit := int(p.info.max_mtu); mtu > limit {
		return fmt.Errorf("mtu %d is above the device's limit of %d", mtu, limit)
	}
	if p.Driver() == "net_pcap" {
		p.maxFrame = 1<<16 + frameOverhead
	} else if p.Driver() == "net_af_xdp" {
		p.maxFrame = xdpRoom
	}
	p.mtu = mtu
	return p.makeQueues()
}

func (p *Port) makeQueues() error {
	queues := C.uint16_t(p.queues)
	if err := check("configure the device", C.ing_configure(p.id, queues, C.uint16_t(p.mtu), p.offloads())); err != nil {
		return err
	}
	rx, tx := C.uint16_t(descriptors), C.uint16_t(transmitDescriptors)
	if err := check("size the device's queues", C.rte_eth_dev_adjust_nb_rx_tx_desc(p.id, &rx, &tx)); err != nil {
		return err
	}
	socket := C.uint(C.rte_eth_dev_socket_id(p.id))
	for queue := range queues {
		var err error
		if p.split != nil {
			err = p.makeSplitQueue(rx)
		} else {
			err = check("make a receive queue", C.rte_eth_rx_queue_setup(p.id, queue, rx, socket, nil, p.poolOf(int(queue))))
		}
		if err == nil && queue < p.info.max_tx_queues {
			err = check("make a transmit queue", C.rte_eth_tx_queue_setup(p.id, queue, tx, socket, nil))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// offloads are those that the port wants, where the device has them.
func (p *Port) offloads() C.uint64_t {
	var wanted C.uint64_t = C.RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | C.RTE_ETH_RX_OFFLOAD_UDP_CKSUM
	if p.filtersVLAN() || p.traits().missesResets {
		wanted |= C.RTE_ETH_RX_OFFLOAD_VLAN_FILTER
	}
	if p.Driver() == "net_pcap" || p.stamps {
		wanted |= C.RTE_ETH_RX_OFFLOAD_TIMESTAMP
	}
	return wanted
}

func cBool(value bool) C.int {
	if value {
		return 1
	}
	return 0
}

// Start makes a configured port receive.
func (p *Port) Start() error {
	if err := p.start(); err != nil {
		return err
	}
	p.greetPF() // if that is down, ForgottenByPF says so
	return nil
}

func (p *Port) start() error {
	err := check("start the device", C.ing_start(p.id))
	p.started = err == nil
	return err
}

// Halt stops and resets the device, so that it holds no buffer: virtio keeps them
// through a mere stop. Close the receivers first. Only UnmapDMA and Close may follow.
func (p *Port) Halt() error {
	if p.halted {
		return nil
	}
	if p.started {
		if err := check("stop the device", C.rte_eth_dev_stop(p.id)); err != nil {
			return err
		}
	}
	p.started, p.halted = false, true
	return check("close the device", C.rte_eth_dev_close(p.id))
}

// LinkUp reports the state of the link.
func (p *Port) LinkUp() bool { return p.started && C.ing_link_up(p.id) != 0 }

// LinkBitsPerSecond is the link's speed, or 0 if that is unknown.
func (p *Port) LinkBitsPerSecond() float64 {
	if !p.started || p.isSoftware() || p.traits().inventsSpeed {
		return 0
	}
	return float64(C.ing_link_megabits(p.id)) * 1e6
}

// Missed is the frames that the device dropped for want of descriptors or mbufs,
// and those that it found damaged. A reset may zero them.
func (p *Port) Missed() (missed, damaged uint64, known bool) {
	var stats C.struct_rte_eth_stats
	if !p.started || C.rte_eth_stats_get(p.id, &stats) != 0 {
		return 0, 0, false
	}
	return uint64(stats.imissed + stats.rx_nombuf), uint64(stats.ierrors), true
}

// Transmit sends one frame. One goroutine at a time may call it.
func (p *Port) Transmit(frame []byte) error {
	if p.info.max_tx_queues == 0 || !p.started {
		return nil
	}
	// Not through check, which would take the log and the refused map of another goroutine's call.
	if result := C.ing_transmit(p.id, p.pool, unsafe.Pointer(&frame[0]), C.uint16_t(len(frame))); result < 0 {
		return fmt.Errorf("cannot send a frame: %w", syscall.Errno(-result))
	}
	return nil
}

// MapDMA is rte_dev_dma_map, with the virtual address as the I/O address.
func (p *Port) MapDMA(memory []byte) error {
	return check("map the ring for the device", C.ing_dma(p.info.device, unsafe.Pointer(&memory[0]), C.size_t(len(memory)), 1))
}

// UnmapDMA is rte_dev_dma_unmap.
func (p *Port) UnmapDMA(memory []byte) error {
	return check("unmap the ring from the device", C.ing_dma(p.info.device, unsafe.Pointer(&memory[0]), C.size_t(len(memory)), 0))
}

// Close stops the port and gives the device back. Close its receivers first.
func (p *Port) Close() error {
	if p.info.device == nil {
		return nil
	}
	err := errors.Join(p.Halt(), check("release the device", C.rte_dev_remove(p.info.device)))
	for _, ring := range p.rings {
		C.rte_ring_free(ring)
	}
	for _, pool := range append(p.queuePools, p.pool, p.placePool) {
		C.rte_mempool_free(pool)
	}
	p.info.device, p.pool, p.queuePools, p.placePool, p.plan = nil, nil, nil, nil, nil
	return err
}
