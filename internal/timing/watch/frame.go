package watch

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/timing"
)

// st2110.Datagram gives no payload for a frame that a capture has cut short, and checks more than a note needs.

const (
	ethernetLength = 14
	vlanLength     = 4
	ipLength       = 20 // without options
	udpLength      = 8

	// Offsets in the headers of Ethernet, IPv4 and UDP.
	etherTypeAt   = 12
	fragmentAt    = 6
	sourceAt      = 12
	destinationAt = 16
	portAt        = 2

	etherIPv4    = 0x0800
	etherVLAN    = 0x8100
	etherQinQ    = 0x88a8
	etherOldQinQ = 0x9100
	protocolUDP  = 17
)

// notePlain notes frames with no more than one VLAN tag and no optional header, whose destination has one leg or none.
// It returns the frames from the first that is otherwise. It calls nothing, so that all stays in registers.
func (r *recorder) notePlain(frames []rx.Frame) (rest []rx.Frame) {
	const (
		plainLength = ethernetLength + ipLength + udpLength + timing.PlainHeaderLength
		ipAt        = ethernetLength
		udpAt       = ipAt + ipLength
		// The EtherType, and IPv4's version and header length.
		plainIPv4 = etherIPv4<<8 | 0x45
	)
	table := r.routes.table
	notes := r.notes
	next := r.next
	for ; len(frames) > 0; frames = frames[1:] {
		frame := &frames[0]
		if frame.Length < plainLength+vlanLength || frame.Flags&rx.BadChecksum != 0 {
			break
		}
		h := (*[plainLength]byte)(unsafe.Pointer(frame.Data))
		if binary.BigEndian.Uint16(h[etherTypeAt:]) == etherVLAN && (r.vlan == 0 || r.vlan == vlanOf(h[etherTypeAt:])) {
			h = (*[plainLength]byte)(unsafe.Add(unsafe.Pointer(frame.Data), vlanLength))
		}
		if binary.BigEndian.Uint32(h[etherTypeAt:])>>8 != plainIPv4 || !isWholeUDP(h[ipAt:]) {
			break
		}
		route := table.Find(rx.NewDestination(binary.BigEndian.Uint32(h[ipAt+destinationAt:]), binary.BigEndian.Uint16(h[udpAt+portAt:])))
		if route == nil {
			continue
		}
		header, isPlain := timing.ReadPlainHeader((*[timing.PlainHeaderLength]byte)(h[udpAt+udpLength:]))
		if !isPlain || route.next != nil || route.firstSource != 0 && route.firstSource != binary.BigEndian.Uint32(h[ipAt+sourceAt:]) {
			break
		}
		notes[next%ringNotes] = note{header.RTP, header.Row, route.leg, frame.Time}
		next++
	}
	r.next = next
	return frames
}

// noteAny notes a frame for each leg that wants it.
func (r *recorder) noteAny(frame *rx.Frame) {
	ip, udp := findUDP(frame.Bytes(), r.vlan)
	if udp == nil || frame.Flags&rx.BadChecksum != 0 {
		return
	}
	header, isRTP := timing.ReadHeader(udp[udpLength:])
	if !isRTP {
		return
	}
	source := binary.BigEndian.Uint32(ip[sourceAt:])
	destination := rx.NewDestination(binary.BigEndian.Uint32(ip[destinationAt:]), binary.BigEndian.Uint16(udp[portAt:]))
	for route := r.routes.table.Find(destination); route != nil; route = route.next {
		if len(route.sources) == 0 || slices.Contains(route.sources, source) {
			r.add(note{header.RTP, header.Row, route.leg, frame.Time})
		}
	}
}

func isWholeUDP(ip []byte) bool {
	const fragmentAndProtocol = 0x3fff00ff // of the flags, the fragment's offset, the TTL and the protocol
	return binary.BigEndian.Uint32(ip[fragmentAt:])&fragmentAndProtocol == protocolUDP
}

func vlanOf(tag []byte) uint16 { return binary.BigEndian.Uint16(tag[2:]) & 0xfff }

// findUDP returns a frame from its IPv4 and its UDP header on, or nil. As in the engine, a vlan refuses only frames that are tagged for others.
func findUDP(frame []byte, vlan uint16) (ip, udp []byte) {
	const mostTags = 2
	if len(frame) < ethernetLength+ipLength+udpLength {
		return nil, nil
	}
	rest := frame[etherTypeAt:]
	isTagged := false
	isOurs := vlan == 0
	for range mostTags {
		if kind := binary.BigEndian.Uint16(rest); kind != etherVLAN && kind != etherQinQ && kind != etherOldQinQ {
			break
		}
		id := vlanOf(rest)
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
