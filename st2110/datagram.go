package st2110

import "encoding/binary"

// Fault is the reason why a packet could not be read. It is a number, not an
// error, so that a receive loop can count it without allocating.
type Fault uint8

// The results of parsing.
const (
	OK        Fault = iota
	NotUDP          // another protocol, IPv6 included
	Fragment        // part of a fragmented IP packet
	Truncated       // shorter than its IP header says, as when cut by a snap length
	Malformed       // headers that contradict each other
	NotVideo        // RTCP or a sender's private data, on the video's port
)

const (
	etherIPv4    = 0x0800
	etherVLAN    = 0x8100
	etherQinQ    = 0x88a8
	etherOldQinQ = 0x9100
	protocolUDP  = 17
)

// Datagram is a UDP datagram inside an Ethernet frame.
type Datagram struct {
	Source, Destination uint32    // IPv4 addresses, most significant byte first
	Port                uint16    // the destination port
	VLANs               [2]uint16 // tag ids, outermost first; 0 where there is none
	Payload             []byte    // part of the frame, without any Ethernet trailer
	// Missing is how many bytes a Truncated frame lacks, where its UDP header says.
	Missing int
}

// Parse reads a frame's Ethernet, VLAN, IPv4 and UDP headers. It does not verify
// checksums. With Truncated and Fragment, the addresses and port are set if the
// frame holds them, and are otherwise zero.
func (d *Datagram) Parse(frame []byte) (fault Fault) {
	*d, fault = parseDatagram(frame)
	return fault
}

// parseDatagram returns a value for the same reason as parsePacket.
func parseDatagram(frame []byte) (d Datagram, _ Fault) {
	if len(frame) < 14 {
		return d, Truncated
	}
	etherType, ip := binary.BigEndian.Uint16(frame[12:]), frame[14:]
	for tags := 0; etherType != etherIPv4; tags++ {
		if tags == len(d.VLANs) || etherType != etherVLAN && etherType != etherQinQ && etherType != etherOldQinQ {
			return d, NotUDP
		}
		if len(ip) < 4 {
			return d, Truncated
		}
		d.VLANs[tags] = binary.BigEndian.Uint16(ip) & 0xfff
		etherType, ip = binary.BigEndian.Uint16(ip[2:]), ip[4:]
	}
	if len(ip) < 20 {
		return d, Truncated
	}
	headerLength, totalLength := int(ip[0]&15)*4, int(binary.BigEndian.Uint16(ip[2:]))
	if ip[0]>>4 != 4 || headerLength < 20 {
		return d, Malformed
	}
	if ip[9] != protocolUDP {
		return d, NotUDP
	}
	fragment := binary.BigEndian.Uint16(ip[6:])
	if fragment&0x1fff != 0 {
		return d, Fragment
	}
	if len(ip) < headerLength+8 {
		return d, Truncated
	}
	udp := ip[headerLength:]
	d.Source, d.Destination = binary.BigEndian.Uint32(ip[12:]), binary.BigEndian.Uint32(ip[16:])
	d.Port = binary.BigEndian.Uint16(udp[2:])
	udpLength := int(binary.BigEndian.Uint16(udp[4:]))
	switch {
	case fragment&0x2000 != 0:
		return d, Fragment
	case udpLength < 8 || headerLength+udpLength > totalLength:
		return d, Malformed
	case udpLength > len(udp):
		d.Missing = udpLength - len(udp)
		return d, Truncated
	}
	d.Payload = udp[8:udpLength]
	return d, OK
}
