package detect

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/ingestd/ingestd/internal/network/ipv4"
	"github.com/ingestd/ingestd/st2110"
)

const (
	rtpHeaderLength = 12
	rtpVersion      = 2
	// RTCP's packet types stand where RTP has its marker and payload type (RFC 5761).
	firstRTCP, lastRTCP = 192, 223
)

// Key tells a stream from the others.
type Key struct {
	destination, source uint32
	port                uint16
	// RTP is false for all other UDP at an address, which has no SSRC.
	RTP  bool
	SSRC uint32
}

// Destination is the group, or a unicast address, and the UDP port.
func (k Key) Destination() netip.AddrPort {
	return netip.AddrPortFrom(ipv4.Address(k.destination), k.port)
}

// Source is the sender's address.
func (k Key) Source() netip.Addr { return ipv4.Address(k.source) }

func (k Key) sameAddress(other Key) bool {
	return k.destination == other.destination && k.port == other.port && k.source == other.source
}

// compare puts an address's RTP before its other UDP.
func (k Key) compare(other Key) int {
	order := cmp.Or(cmp.Compare(k.destination, other.destination), cmp.Compare(k.port, other.port), cmp.Compare(k.source, other.source))
	switch {
	case order != 0:
		return order
	case k.RTP == other.RTP:
		return cmp.Compare(k.SSRC, other.SSRC)
	case k.RTP:
		return -1
	}
	return 1
}

// Datagram is what a frame holds of a UDP datagram.
type Datagram struct {
	Key Key
	// Payload is as much as was captured.
	Payload []byte

	// length is the payload's on the wire.
	length   int
	vlan     uint16
	fragment bool
}

func (d *Datagram) isCut() bool { return len(d.Payload) < d.length }

func (d *Datagram) isRTCP() bool {
	return len(d.Payload) >= 2 && d.Payload[0]>>6 == rtpVersion && d.Payload[1] >= firstRTCP && d.Payload[1] <= lastRTCP
}

// Splitter finds the stream of each frame. Its zero value is ready.
type Splitter struct{ padded []byte }

// Split reads a frame's headers. The payload is valid until the next call.
func (s *Splitter) Split(frame []byte) (_ Datagram, isUDP bool) {
	var udp st2110.Datagram
	fault := udp.Parse(frame)
	missing := udp.Missing
	if missing > 0 {
		// The parser gives a payload only where the frame has its full length.
		s.padded = slices.Grow(append(s.padded[:0], frame...), missing)
		fault = udp.Parse(s.padded[:len(frame)+missing])
	}
	if udp.Port == 0 || fault != st2110.OK && fault != st2110.Fragment {
		return Datagram{}, false
	}
	d := Datagram{
		Key:      Key{destination: udp.Destination, source: udp.Source, port: udp.Port},
		Payload:  udp.Payload[:len(udp.Payload)-missing],
		length:   len(udp.Payload),
		vlan:     udp.VLANs[0],
		fragment: fault == st2110.Fragment,
	}
	if len(d.Payload) >= rtpHeaderLength && d.Payload[0]>>6 == rtpVersion && !d.isRTCP() {
		d.Key.RTP = true
		d.Key.SSRC = binary.BigEndian.Uint32(d.Payload[8:])
	}
	return d, true
}
