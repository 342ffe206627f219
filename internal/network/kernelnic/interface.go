// Package kernelnic does what DPDK's AF_XDP and AF_PACKET drivers leave undone for a
// kernel NIC: link state, multicast filters, drop counters, and care for its other users.
// It also joins groups through the kernel, for a NIC that DPDK shares with it.
package kernelnic

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"github.com/jsimonetti/rtnetlink/v2"
	"github.com/safchain/ethtool"
	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/machine"
)

// Interface is a kernel NIC that a port reads.
type Interface struct {
	net.Interface
	// Driver is the kernel's, or "" if the NIC does not say.
	Driver string
	// Addresses are the kernel's own IPv4 addresses on it.
	Addresses []netip.Addr

	// socket is never read. It holds the multicast filters and the claim, which so end with the process.
	socket  int
	netlink *rtnetlink.Conn
	filters []net.HardwareAddr
	// driverSockets are DPDK's, by address family.
	driverSockets map[int][]int
	packetDrops   uint64
	// link is what LinkUp last saw.
	link link
}

// Open finds an interface by name.
func Open(name string) (*Interface, error) {
	found, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("this host has no interface %q: see \"ip link\" for its names", name)
	}
	if !machine.Capable(unix.CAP_NET_RAW) || !machine.Capable(unix.CAP_NET_ADMIN) {
		return nil, fmt.Errorf("no permission to read the interface %s: that takes root, or CAP_NET_RAW and CAP_NET_ADMIN", name)
	}
	i := &Interface{Interface: *found, Addresses: addressesOf(found)}
	i.Driver, _ = ethtool.DriverName(name) // loopback has none
	if i.socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0); err != nil {
		return nil, fmt.Errorf("cannot read the interface %s: %w", name, err)
	}
	if i.netlink, err = rtnetlink.Dial(nil); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot ask the kernel about the interface %s: %w", name, err), unix.Close(i.socket))
	}
	if err := i.claim(shared); err != nil {
		return nil, errors.Join(err, i.Close())
	}
	return i, nil
}

// Queues is the number of receive queues, over which the NIC may spread flows.
func (i *Interface) Queues() int {
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return 1
	}
	defer tool.Close()
	channels, _ := tool.GetChannels(i.Name) // a NIC that cannot say has one
	return max(1, int(channels.RxCount+channels.CombinedCount))
}

// BitsPerSecond is the link's speed, or 0 if that is unknown.
func (i *Interface) BitsPerSecond() float64 {
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return 0
	}
	defer tool.Close()
	// These report a speed that limits nothing.
	if slices.Contains([]string{"veth", "tun", "vmxnet3"}, i.Driver) {
		return 0
	}
	megabits, err := tool.CmdGet(new(ethtool.EthtoolCmd), i.Name)
	if err != nil || megabits == math.MaxUint32 {
		return 0
	}
	return float64(megabits) * 1e6
}

// multicastLimits is how many addresses the kernel's driver of a virtual function gets from its PF.
var multicastLimits = map[string]int{"iavf": 16, "igbvf": 30, "ixgbevf": 30}

// GroupLimit is how many groups the NIC is likely to let in beside the kernel's own, or 0 for any number.
func (i *Interface) GroupLimit() int {
	limit, known := multicastLimits[i.Driver]
	if !known {
		return 0
	}
	own, _ := i.MulticastAddrs() // the limit is only an estimate
	for _, group := range own {
		if address, is := group.(*net.IPAddr); is && !address.IP.IsInterfaceLocalMulticast() {
			limit--
		}
	}
	return max(limit, 1)
}

// SetMulticast makes the NIC let in these addresses, beside the kernel's own.
func (i *Interface) SetMulticast(wanted []net.HardwareAddr) error {
	var errs []error
	apply := func(option int, list, except []net.HardwareAddr) {
		for _, mac := range list {
			if !slices.ContainsFunc(except, func(other net.HardwareAddr) bool { return slices.Equal(mac, other) }) {
				request := unix.PacketMreq{Ifindex: int32(i.Index), Type: unix.PACKET_MR_MULTICAST, Alen: 6}
				copy(request.Address[:], mac)
				errs = append(errs, unix.SetsockoptPacketMreq(i.socket, unix.SOL_PACKET, option, &request))
			}
		}
	}
	apply(unix.PACKET_ADD_MEMBERSHIP, wanted, i.filters)
	apply(unix.PACKET_DROP_MEMBERSHIP, i.filters, wanted)
	i.filters = wanted
	return errors.Join(errs...)
}

func rawSockets() map[int][]int {
	sockets := map[int][]int{}
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if family, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN); err == nil && (family == unix.AF_PACKET || family == unix.AF_XDP) {
			sockets[family] = append(sockets[family], fd)
		}
	}
	return sockets
}

// Watch runs attach, and notes the sockets that DPDK opens in it: DPDK does not report their drops.
// locks is the most memory that they lock.
func (i *Interface) Watch(locks uint64, attach func() error) error {
	before := rawSockets()
	locked := machine.LockedMemory()
	err := machine.Explain(attach(), locked.Lack("the sockets' buffers", locked.Used+locks))
	i.driverSockets = rawSockets()
	for family, sockets := range i.driverSockets {
		i.driverSockets[family] = slices.DeleteFunc(sockets, func(fd int) bool { return slices.Contains(before[family], fd) })
	}
	return err
}

// Missed counts the frames that the kernel dropped because DPDK's socket was full.
func (i *Interface) Missed() uint64 {
	for _, fd := range i.driverSockets[unix.AF_PACKET] {
		if stats, err := unix.GetsockoptTpacketStats(fd, unix.SOL_PACKET, unix.PACKET_STATISTICS); err == nil {
			i.packetDrops += uint64(stats.Drops) // reading resets it
		}
	}
	missed := i.packetDrops
	for _, fd := range i.driverSockets[unix.AF_XDP] {
		var stats unix.XDPStatistics
		size := uint32(unsafe.Sizeof(stats))
		_, _, _ = unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_XDP, unix.XDP_STATISTICS, uintptr(unsafe.Pointer(&stats)), uintptr(unsafe.Pointer(&size)), 0)
		missed += stats.Rx_dropped + stats.Rx_ring_full
	}
	return missed
}

// Close drops the multicast filters and the claim.
func (i *Interface) Close() error { return errors.Join(unix.Close(i.socket), i.netlink.Close()) }
