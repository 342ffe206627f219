package ipstack

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
)

const (
	etherIPv4 = 0x0800
	etherARP  = 0x0806
	etherVLAN = 0x8100
	etherQinQ = 0x88a8

	protocolICMP = 1
	protocolIGMP = 2
	protocolUDP  = 17

	minFrame = 60
)

var (
	broadcast   = net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	allHosts    = netip.AddrFrom4([4]byte{224, 0, 0, 1})
	allRouters  = netip.AddrFrom4([4]byte{224, 0, 0, 2})
	v3Routers   = netip.AddrFrom4([4]byte{224, 0, 0, 22})
	routerAlert = []byte{0x94, 4, 0, 0}
)

// GroupMAC is the Ethernet address of an IPv4 group. 32 groups share each.
func GroupMAC(group netip.Addr) net.HardwareAddr {
	a := group.As4()
	return net.HardwareAddr{1, 0, 0x5e, a[1] & 0x7f, a[2], a[3]}
}

func isUnicast(mac net.HardwareAddr) bool { return mac[0]&1 == 0 }

// Checksum is the Internet checksum. It is 0 over data that includes a right one.
func Checksum(data []byte) uint16 {
	sum := 0
	for i, b := range data {
		sum += int(b) << (8 - 8*(i&1))
	}
	for sum > 0xffff {
		sum = sum&0xffff + sum>>16
	}
	return ^uint16(sum)
}

// untag returns a frame's EtherType, its innermost VLAN id or 0, and its payload.
func untag(frame []byte) (etherType, vlan uint16, payload []byte) {
	for at := 12; len(frame) >= at+2; at += 4 {
		etherType = binary.BigEndian.Uint16(frame[at:])
		if etherType != etherVLAN && etherType != etherQinQ || len(frame) < at+4 {
			return etherType, vlan, frame[at+2:]
		}
		vlan = binary.BigEndian.Uint16(frame[at+2:]) & 0xfff
	}
	return 0, 0, nil
}

func (a *Agent) sendFrame(to net.HardwareAddr, etherType uint16, payload []byte) {
	frame := slices.Concat(to, a.config.MAC)
	if a.config.VLAN != 0 {
		frame = binary.BigEndian.AppendUint32(frame, etherVLAN<<16|uint32(a.config.VLAN))
	}
	frame = append(binary.BigEndian.AppendUint16(frame, etherType), payload...)
	a.config.Send(append(frame, make([]byte, max(0, minFrame-len(frame)))...))
}

// sendIP fills in the checksum of an ICMP or IGMP message, and sends it.
func (a *Agent) sendIP(toMAC net.HardwareAddr, to netip.Addr, protocol byte, message []byte) {
	message[2], message[3] = 0, 0
	binary.BigEndian.PutUint16(message[2:], Checksum(message))
	header := a.ipHeader(to, protocol)
	if protocol == protocolIGMP {
		header = append(header, routerAlert...)
		header[0], header[1], header[8] = 0x46, 0xc0, 1
	}
	a.sendPacket(toMAC, header, message)
}

// UDP is a datagram for an Agent to send. Its source port is that of To.
type UDP struct {
	ToMAC    net.HardwareAddr
	To       netip.AddrPort
	TOS, TTL byte
	Payload  []byte
}

// SendUDP sends a datagram from the port's own addresses, with no checksum.
func (a *Agent) SendUDP(d UDP) {
	udp := make([]byte, 8)
	binary.BigEndian.PutUint16(udp[0:], d.To.Port())
	binary.BigEndian.PutUint16(udp[2:], d.To.Port())
	binary.BigEndian.PutUint16(udp[4:], uint16(len(udp)+len(d.Payload)))
	header := a.ipHeader(d.To.Addr(), protocolUDP)
	header[1] = d.TOS
	header[8] = d.TTL
	a.sendPacket(d.ToMAC, header, append(udp, d.Payload...))
}

func (a *Agent) ipHeader(to netip.Addr, protocol byte) []byte {
	return slices.Concat([]byte{0x45, 0, 0, 0, 0, 0, 0x40, 0, 64, protocol, 0, 0}, a.config.Address.AsSlice(), to.AsSlice())
}

// sendPacket fills in an IP header's length and checksum.
func (a *Agent) sendPacket(toMAC net.HardwareAddr, header, message []byte) {
	binary.BigEndian.PutUint16(header[2:], uint16(len(header)+len(message)))
	binary.BigEndian.PutUint16(header[10:], Checksum(header))
	a.sendFrame(toMAC, etherIPv4, append(header, message...))
}

func addressAt(data []byte, at int) netip.Addr { return netip.AddrFrom4([4]byte(data[at:])) }
