package kernelnic

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/jsimonetti/rtnetlink/v2"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Shared is the kernel's side of a NIC that DPDK drives too.
type Shared struct {
	net.Interface
	// Host is the interface on which the kernel takes part in the port's VLAN, or nil if there is none.
	// Without a VLAN it is the NIC's own.
	Host *net.Interface
	// Addresses are the IPv4 addresses of Host.
	Addresses []netip.Addr
}

// ReadShared describes the interface with an index. vlan may be 0.
func ReadShared(index, vlan int) (*Shared, error) {
	found, err := net.InterfaceByIndex(index)
	if err != nil {
		return nil, fmt.Errorf("cannot find the NIC's kernel interface: %w; run ingestd in the network namespace that has it", err)
	}
	s := &Shared{Interface: *found, Host: found}
	if vlan != 0 {
		if s.Host, err = findVLAN(index, vlan); err != nil {
			return nil, fmt.Errorf("cannot ask the kernel about the VLANs of %s: %w", found.Name, err)
		}
	}
	if s.Host != nil {
		s.Addresses = addressesOf(s.Host)
	}
	return s, nil
}

func findVLAN(parent, id int) (*net.Interface, error) {
	conn, err := rtnetlink.Dial(nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }() // it was only read
	messages, err := conn.Link.List()
	if err != nil {
		return nil, err
	}
	for _, message := range messages {
		if linkOf(message).parent == uint32(parent) && vlanOf(message.Attributes.Info) == id {
			return net.InterfaceByIndex(int(message.Index))
		}
	}
	return nil, nil
}

// vlanOf is an interface's VLAN, or 0. rtnetlink's own decoder for VLANs fails on the kernel's flags.
func vlanOf(info *rtnetlink.LinkInfo) int {
	data, raw := info.Data.(*rtnetlink.LinkData)
	if !raw || info.Kind != "vlan" {
		return 0
	}
	attributes, err := netlink.NewAttributeDecoder(data.Data)
	for err == nil && attributes.Next() {
		if attributes.Type() == unix.IFLA_VLAN_ID {
			return int(attributes.Uint16())
		}
	}
	return 0
}

// MTUOfPCI is the largest MTU among the kernel's interfaces on a PCI device, or 0 if it has none.
func MTUOfPCI(address string) (mtu int) {
	entries, _ := os.ReadDir(filepath.Join("/sys/bus/pci/devices", address, "net"))
	for _, entry := range entries {
		if found, err := net.InterfaceByName(entry.Name()); err == nil {
			mtu = max(mtu, found.MTU)
		}
	}
	return mtu
}

func addressesOf(link *net.Interface) (list []netip.Addr) {
	addresses, _ := link.Addrs() // with none, IGMP comes from 0.0.0.0
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() {
			list = append(list, prefix.Addr())
		}
	}
	return list
}
