package detect

import "encoding/binary"

const (
	extendedLength  = 2
	rowHeaderLength = 6
	// Intel's Media Transport Library flags a packet that it sends again in a row header's length.
	retransmitFlag = 1 << 14
	topBit         = 1 << 15
)

// segment is a row header of RFC 4175.
type segment struct {
	field, row     int
	offset, length int
	more           bool
}

// videoHeader is a payload read as RFC 4175.
type videoHeader struct {
	fits        bool
	first, last segment
	// count is the row headers that were captured. If the last has more, hidden is the bytes of the other headers and their rows.
	count, hidden int
}

func readSegment(payload []byte, i, payloadLength int) segment {
	h := payload[extendedLength+i*rowHeaderLength:]
	length := int(binary.BigEndian.Uint16(h))
	if payloadLength < retransmitFlag {
		length &^= retransmitFlag
	}
	row := int(binary.BigEndian.Uint16(h[2:]))
	offset := int(binary.BigEndian.Uint16(h[4:]))
	return segment{field: row / topBit, row: row % topBit, offset: offset % topBit, length: length, more: offset >= topBit}
}

// readVideoHeader finds whether the row headers and their lengths add up to the payload. A picture's last packet may be padded.
func readVideoHeader(p *packet, payload []byte) (h videoHeader) {
	left := p.length - extendedLength
	for h.count == 0 || h.last.more {
		if len(payload) < extendedLength+(h.count+1)*rowHeaderLength {
			h.hidden = left
			h.fits = h.count > 0 && left > rowHeaderLength
			return h
		}
		next := readSegment(payload, h.count, p.length)
		if h.count == 0 {
			h.first = next
		}
		left -= rowHeaderLength + next.length
		if left < 0 || next.length == 0 || next.field != h.first.field {
			return videoHeader{}
		}
		h.last = next
		h.count++
	}
	h.fits = left == 0 || p.marker || p.mayBePadded
	return h
}
