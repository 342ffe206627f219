package st2110

import "encoding/binary"

const rtpHeaderLength = 12

// The parts of an RTP header's first two bytes.
const (
	paddingBit   = 0x20
	extensionBit = 0x10
	csrcCount    = 0x0f
	markerBit    = 0x80
)

// rtpHeader is what the packets of every essence start with.
type rtpHeader struct {
	timestamp, ssrc uint32
	sequence        uint16
	payloadType     uint8
	marker          bool
}

// parseRTP reads a UDP payload as far as RTP goes. The body is nil if the optional parts do not fit.
func parseRTP(udp []byte) (h rtpHeader, body []byte, _ Fault) {
	if len(udp) < 2 || udp[0]>>6 != 2 {
		return h, nil, Malformed
	}
	if udp[1] >= 192 && udp[1] <= 223 {
		return h, nil, NotVideo // RTCP, told apart as in RFC 5761
	}
	if len(udp) < rtpHeaderLength {
		return h, nil, Malformed
	}
	h = rtpHeader{
		marker:      udp[1]&markerBit != 0,
		payloadType: udp[1] &^ markerBit,
		sequence:    binary.BigEndian.Uint16(udp[2:]),
		timestamp:   binary.BigEndian.Uint32(udp[4:]),
		ssrc:        binary.BigEndian.Uint32(udp[8:]),
	}
	body = udp[rtpHeaderLength:]
	if udp[0]&(paddingBit|extensionBit|csrcCount) != 0 {
		body = withoutOptionalParts(udp[0], body)
	}
	return h, body, OK
}

// withoutOptionalParts strips CSRCs, the header extension and padding. It
// returns nil if they do not fit.
func withoutOptionalParts(flags byte, body []byte) []byte {
	start := 4 * int(flags&csrcCount)
	end := len(body)
	if flags&extensionBit != 0 {
		if len(body) < start+4 {
			return nil
		}
		start += 4 + 4*int(binary.BigEndian.Uint16(body[start+2:]))
	}
	if flags&paddingBit != 0 && end > 0 {
		end -= int(body[end-1])
	}
	if start > end {
		return nil
	}
	return body[start:end]
}
