package kernelnic

import (
	"net"
	"slices"

	"github.com/jsimonetti/rtnetlink/v2"
	"golang.org/x/sys/unix"
)

// link is the kernel's account of an interface. It is all zero for one that is gone.
type link struct {
	up bool
	// master is the bridge or bond that it is part of, and parent what a VLAN or macvlan sits on.
	master, parent uint32
	carrierChanges uint32
	xdpProgram     uint32
}

func linkOf(message rtnetlink.LinkMessage) link {
	l := link{up: message.Flags&unix.IFF_RUNNING != 0}
	a := message.Attributes
	if a == nil {
		return l
	}
	if a.Master != nil {
		l.master = *a.Master
	}
	// A veth names its peer here, which does not carry it.
	if a.Info != nil && a.Info.Kind != "veth" {
		l.parent = a.Type
	}
	if a.CarrierChanges != nil {
		l.carrierChanges = *a.CarrierChanges
	}
	if a.XDP != nil {
		l.xdpProgram = a.XDP.ProgID
	}
	return l
}

func (i *Interface) readLink() link {
	message, _ := i.netlink.Link.Get(uint32(i.Index)) // empty if the interface is gone
	return linkOf(message)
}

// LinkUp reports whether the interface is up and has a carrier. After a flap between
// two calls it is false once, because the switch has forgotten the port's groups.
func (i *Interface) LinkUp() bool {
	last := i.link
	i.link = i.readLink()
	return i.link.up && (!last.up || last.carrierChanges == i.link.carrierChanges)
}

// CarriesHostTraffic is true for loopback, and for an interface that a default route uses, even through
// a bridge, bond or VLAN. AF_XDP takes every frame from the kernel, and would cut the host off.
func (i *Interface) CarriesHostTraffic() bool {
	messages, linkErr := i.netlink.Link.List()
	routes, routeErr := i.netlink.Route.List()
	if i.Flags&net.FlagLoopback != 0 || linkErr != nil || routeErr != nil {
		return true // in doubt, leave the kernel its frames
	}
	links := map[uint32]link{}
	for _, message := range messages {
		links[message.Index] = linkOf(message)
	}
	carried := []uint32{uint32(i.Index)}
	for next := 0; next < len(carried); next++ {
		lower := carried[next]
		for index, l := range links {
			above := links[lower].master == index || l.parent == lower
			if above && !slices.Contains(carried, index) {
				carried = append(carried, index)
			}
		}
	}
	return slices.ContainsFunc(routes, func(route rtnetlink.RouteMessage) bool { return isDefaultVia(route, carried) })
}

func isDefaultVia(route rtnetlink.RouteMessage, interfaces []uint32) bool {
	if route.DstLength != 0 || route.Table != unix.RT_TABLE_MAIN {
		return false
	}
	return slices.Contains(interfaces, route.Attributes.OutIface) ||
		slices.ContainsFunc(route.Attributes.Multipath, func(hop rtnetlink.NextHop) bool { return slices.Contains(interfaces, hop.Hop.IfIndex) })
}
