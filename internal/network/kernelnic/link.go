package kernelnic

import (
	"encoding/binary"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// link is the kernel's account of an interface. It is all zero for one that is gone.
type link struct {
	up bool
	// master is the bridge or bond that it is part of, and parent what a VLAN or macvlan sits on.
	master, parent int
	carrierChanges uint32
	xdpProgram     uint32
}

func readLink(index int) (l link) {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return l
	}
	defer syscall.Close(socket) //nolint:errcheck // it was only asked a question
	const headers = unix.SizeofNlMsghdr + unix.SizeofIfInfomsg
	request, _ := binary.Append(nil, binary.NativeEndian, struct { // a fixed size cannot fail
		unix.NlMsghdr
		unix.IfInfomsg
	}{unix.NlMsghdr{Len: headers, Type: unix.RTM_GETLINK, Flags: unix.NLM_F_REQUEST}, unix.IfInfomsg{Index: int32(index)}})
	if _, err := unix.Write(socket, request); err != nil {
		return l
	}
	var reply [8192]byte
	length, err := unix.Read(socket, reply[:])
	if err != nil || length < headers || binary.NativeEndian.Uint16(reply[4:]) != unix.RTM_NEWLINK {
		return l
	}
	all := reply[headers:length]
	l = link{
		up:     binary.NativeEndian.Uint32(reply[unix.SizeofNlMsghdr+8:])&unix.IFF_RUNNING != 0,
		master: int(number(all, unix.IFLA_MASTER)), carrierChanges: number(all, unix.IFLA_CARRIER_CHANGES),
		xdpProgram: number(attribute(all, unix.IFLA_XDP), unix.IFLA_XDP_PROG_ID),
	}
	if attribute(all, unix.IFLA_LINK_NETNSID) == nil {
		l.parent = int(number(all, unix.IFLA_LINK))
	}
	return l
}

// attribute finds a value in a list of netlink attributes.
func attribute(list []byte, kind uint16) []byte {
	for len(list) >= 4 {
		length := int(binary.NativeEndian.Uint16(list))
		if length < 4 || length > len(list) {
			break
		}
		if binary.NativeEndian.Uint16(list[2:])&^unix.NLA_F_NESTED == kind {
			return list[4:length]
		}
		list = list[min((length+3)&^3, len(list)):]
	}
	return nil
}

func number(list []byte, kind uint16) uint32 {
	if value := attribute(list, kind); len(value) == 4 {
		return binary.NativeEndian.Uint32(value)
	}
	return 0
}

// LinkUp reports whether the interface is up and has a carrier. After a flap between
// two calls it is false once, because the switch has forgotten the port's groups.
func (i *Interface) LinkUp() bool {
	last := i.link
	i.link = readLink(i.Index)
	return i.link.up && (!last.up || last.carrierChanges == i.link.carrierChanges)
}

// CarriesHostTraffic is true for loopback, and for an interface that a default route uses, even through
// a bridge, bond or VLAN. AF_XDP takes every frame from the kernel, and would cut the host off.
func (i *Interface) CarriesHostTraffic() bool {
	all, _ := net.Interfaces()
	links := map[int]link{}
	for _, other := range all {
		links[other.Index] = readLink(other.Index)
	}
	carried := []int{i.Index}
	for next := 0; next < len(carried); next++ {
		lower := carried[next]
		for index, l := range links {
			// The two ends of a veth pair name each other as parent.
			above := links[lower].master == index || l.parent == lower && links[lower].parent != index
			if above && !slices.Contains(carried, index) {
				carried = append(carried, index)
			}
		}
	}
	routed := defaultRoutes()
	return i.Flags&net.FlagLoopback != 0 || slices.ContainsFunc(all, func(other net.Interface) bool {
		return slices.Contains(carried, other.Index) && slices.Contains(routed, other.Name)
	})
}

// defaultRoutes names the interfaces that have one.
func defaultRoutes() (names []string) {
	for _, words := range table("route", 8) {
		if words[7] == "00000000" {
			names = append(names, words[0])
		}
	}
	for _, words := range table("ipv6_route", 10) {
		if words[1] == "00" {
			names = append(names, words[9])
		}
	}
	return names
}

// table returns the rows of one of the kernel's network tables that have enough columns.
func table(name string, columns int) (rows [][]string) {
	text, _ := os.ReadFile("/proc/self/net/" + name) // a kernel without the table has no such rows
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) >= columns {
			rows = append(rows, words)
		}
	}
	return rows
}
