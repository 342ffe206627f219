package watch

import "encoding/binary"

// st2110.Datagram gives no payload for a frame that a capture has cut short, and checks more than a note needs.

const (
	ethernetLength = 14
	vlanLength     = 4
	ipLength       = 20 // without options
	udpLength      = 8

	// Offsets in the headers of Ethernet, IPv4 and UDP.
	etherTypeAt   = 12
	fragmentAt    = 6
	protocolAt    = 9
	sourceAt      = 12
	destinationAt = 16
	portAt        = 2

	etherIPv4    = 0x0800
	protocolUDP  = 17
	fragmentMask = 0x3fff
)

// isPlainUDP is true of a frame with no VLAN tag or IP option, which must hold its three headers.
func isPlainUDP(frame []byte) bool {
	const ipv4WithoutOptions = etherIPv4<<8 | 0x45
	return binary.BigEndian.Uint32(frame[etherTypeAt:])>>8 == ipv4WithoutOptions && isWholeUDP(frame[ethernetLength:])
}

func isWholeUDP(ip []byte) bool {
	return ip[protocolAt] == protocolUDP && binary.BigEndian.Uint16(ip[fragmentAt:])&fragmentMask == 0
}

// findUDP returns a frame from its IPv4 and its UDP header on, or nil. As in the engine, a vlan refuses only frames that are tagged for others.
func findUDP(frame []byte, vlan uint16) (ip, udp []byte) {
	const mostTags = 2
	rest := frame[etherTypeAt:]
	isTagged, isOurs := false, vlan == 0
	for range mostTags {
		if kind := binary.BigEndian.Uint16(rest); kind != 0x8100 && kind != 0x88a8 && kind != 0x9100 {
			break
		}
		id := binary.BigEndian.Uint16(rest[2:]) & 0xfff
		isTagged = isTagged || id != 0
		isOurs = isOurs || id == vlan
		rest = rest[vlanLength:]
	}
	ip = rest[2:]
	if binary.BigEndian.Uint16(rest) != etherIPv4 || isTagged && !isOurs || len(ip) < ipLength || ip[0]>>4 != 4 || !isWholeUDP(ip) {
		return nil, nil
	}
	headerLength := int(ip[0]&0x0f) * 4
	if headerLength < ipLength || len(ip) < headerLength+udpLength {
		return nil, nil
	}
	return ip, ip[headerLength:]
}
