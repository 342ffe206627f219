package st2110

import "encoding/binary"

const (
	rowHeaderLength = 6
	// Intel's Media Transport Library puts these flags in a row header's length.
	// In a packet too short for such a length, they can mean nothing else.
	retransmitFlag = 1 << 14
	metadataFlag   = 1 << 15
)

// Packet is an RTP packet with an RFC 4175 payload.
type Packet struct {
	Timestamp uint32
	SSRC      uint32
	// Sequence is the 32-bit extended number. Some senders leave its high half at 0.
	Sequence    uint32
	PayloadType uint8
	Marker      bool
	// Data holds the pixels of every row header back to back, without padding.
	Data []byte

	rowHeaders []byte
	lengthMask uint16
}

// RowHeader places a run of pixel groups in the picture. Its values come from
// the wire: check them against the raster before using them.
type RowHeader struct {
	Length int // bytes of Packet.Data
	Field  int // 0, or 1 for the second field or segment
	Row    int
	Offset int // pixels from the left
}

// Parse reads a UDP payload. With OK there is at least one row header, and their
// lengths add up to len(Data). The RTP fields are set whenever there is an RTP
// header, so that a stream of another kind can be named by its payload type.
func (p *Packet) Parse(udp []byte) (fault Fault) {
	*p, fault = parsePacket(udp)
	return fault
}

// parsePacket returns a value, so that Parse is inlined and a Packet on the stack needs no write barrier.
func parsePacket(udp []byte) (p Packet, _ Fault) {
	header, body, fault := parseRTP(udp)
	p.Timestamp = header.timestamp
	p.SSRC = header.ssrc
	p.Sequence = uint32(header.sequence)
	p.PayloadType = header.payloadType
	p.Marker = header.marker
	if fault != OK {
		return p, fault
	}
	if len(body) < 2+rowHeaderLength {
		return p, Malformed
	}
	p.Sequence |= uint32(binary.BigEndian.Uint16(body)) << 16
	body = body[2:]

	p.lengthMask = 0xffff
	if len(body) < retransmitFlag {
		p.lengthMask &^= retransmitFlag
	}
	headers, total := 0, 0
	for more := true; more; headers += rowHeaderLength {
		if len(body) < headers+rowHeaderLength {
			return p, Malformed
		}
		total += int(binary.BigEndian.Uint16(body[headers:]) & p.lengthMask)
		more = body[headers+4]&0x80 != 0
	}
	if total > len(body)-headers {
		if binary.BigEndian.Uint16(body)&metadataFlag != 0 && total-metadataFlag <= len(body)-headers {
			return p, NotVideo
		}
		return p, Malformed
	}
	p.rowHeaders, p.Data = body[:headers], body[headers:headers+total]
	return p, OK
}

// NumRows is the number of row headers.
func (p *Packet) NumRows() int { return len(p.rowHeaders) / rowHeaderLength }

// Row returns row header i.
func (p *Packet) Row(i int) RowHeader {
	h := p.rowHeaders[i*rowHeaderLength:][:rowHeaderLength]
	row := int(binary.BigEndian.Uint16(h[2:]))
	return RowHeader{
		Length: int(binary.BigEndian.Uint16(h) & p.lengthMask),
		Field:  row >> 15,
		Row:    row & 0x7fff,
		Offset: int(binary.BigEndian.Uint16(h[4:]) & 0x7fff),
	}
}
