package detect

import "encoding/binary"

// The parts of an RTP header's first two bytes.
const (
	paddingBit   = 0x20
	extensionBit = 0x10
	csrcCount    = 0x0f
	markerBit    = 0x80
)

// packet is an RTP packet, read as each kind of payload that it could have.
// The parsers of st2110 cannot do that, since they need every byte.
type packet struct {
	at          int64
	stamp       uint32
	sequence    uint16
	payloadType uint8
	marker      bool
	// length is the payload's on the wire, and cut says that less was captured.
	length int
	cut    bool
	// mayBePadded says that length may include padding whose count was not captured.
	mayBePadded bool
	// extended is the high half of the sequence number, or 0 if the payload has none.
	extended uint16

	video videoHeader
	data  dataHeader
	xs    xsHeader
}

// readPacket also returns what was captured of the payload.
func readPacket(d *Datagram, at int64) (p packet, payload []byte) {
	rtp := d.Payload
	p = packet{
		at:          at,
		stamp:       binary.BigEndian.Uint32(rtp[4:]),
		sequence:    binary.BigEndian.Uint16(rtp[2:]),
		payloadType: rtp[1] &^ markerBit,
		marker:      rtp[1]&markerBit != 0,
		cut:         d.isCut(),
	}
	start := rtpHeaderLength + 4*int(rtp[0]&csrcCount)
	if rtp[0]&extensionBit != 0 {
		if len(rtp) < start+4 {
			return p, nil
		}
		start += 4 + 4*int(binary.BigEndian.Uint16(rtp[start+2:]))
	}
	end := d.length
	if rtp[0]&paddingBit != 0 {
		p.mayBePadded = p.cut
		if !p.cut {
			end -= int(rtp[len(rtp)-1])
		}
	}
	if start > end {
		return p, nil
	}
	p.length = end - start
	payload = rtp[min(start, len(rtp)):min(end, len(rtp))]
	p.video = readVideoHeader(&p, payload)
	p.data = readDataHeader(&p, payload)
	p.xs = readXSHeader(payload)
	if p.video.fits || p.data.fits {
		p.extended = binary.BigEndian.Uint16(payload)
	}
	return p, payload
}

// ticksSince is negative for an earlier timestamp.
func (p *packet) ticksSince(earlier *packet) int64 { return int64(int32(p.stamp - earlier.stamp)) }
