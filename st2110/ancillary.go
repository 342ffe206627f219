package st2110

import "encoding/binary"

const (
	// ancillaryHeaderLength is the extended sequence number, Length, ANC_Count, F and the reserved bits.
	ancillaryHeaderLength = 8
	// ancPlaceLength is the bytes before an ANC packet's 10-bit words.
	ancPlaceLength = 4
	// ancLeadingWords are DID, SDID and Data_Count.
	ancLeadingWords = 3
	shortestANC     = 12
)

// Field is the F of RFC 8331: which field a packet's timestamp is of.
type Field uint8

// The values of F. A packet with 1 is malformed.
const (
	NoField     Field = 0 // progressive, or not stated
	FirstField  Field = 2
	SecondField Field = 3
)

// AncillaryPacket is an RTP packet of ST 2110-40, whose payload is that of RFC 8331.
type AncillaryPacket struct {
	Timestamp uint32
	SSRC      uint32
	// Sequence is the 32-bit extended number. Some senders leave its high half at 0.
	Sequence    uint32
	PayloadType uint8
	// Marker is set on the last packet of a frame or field.
	Marker bool
	Field  Field
	// Data has Count ANC packets back to back, for CutANC. It points into the packet, and is empty in a keep-alive.
	Count int
	Data  []byte
}

// Parse reads a UDP payload. With OK, Length and ANC_Count agree with the ANC packets, and their padding is zero.
// Checksums are left to the caller. The RTP fields are set whenever there is an RTP header.
// The fault NotVideo means RTCP, as it does for video.
func (p *AncillaryPacket) Parse(udp []byte) (fault Fault) {
	*p, fault = parseAncillary(udp)
	return fault
}

// parseAncillary returns a value for the same reason as parsePacket.
func parseAncillary(udp []byte) (p AncillaryPacket, _ Fault) {
	header, body, fault := parseRTP(udp)
	p.Timestamp = header.timestamp
	p.SSRC = header.ssrc
	p.Sequence = uint32(header.sequence)
	p.PayloadType = header.payloadType
	p.Marker = header.marker
	if fault != OK {
		return p, fault
	}
	if len(body) < ancillaryHeaderLength {
		return p, Malformed
	}
	p.Sequence |= uint32(binary.BigEndian.Uint16(body)) << 16
	length := int(binary.BigEndian.Uint16(body[2:]))
	count := int(body[4])
	field := Field(body[5] >> 6)
	data := body[ancillaryHeaderLength:]
	if field == 1 || length > len(data) || !holdsExactly(data[:length], count) {
		return p, Malformed
	}
	p.Field = field
	p.Count = count
	p.Data = data[:length]
	return p, OK
}

func holdsExactly(data []byte, count int) bool {
	for range count {
		var anc ANC
		anc, data = CutANC(data)
		if anc == nil || !anc.isPaddedWithZeros() {
			return false
		}
	}
	return len(data) == 0
}

// ANC is one ST 291 packet as RFC 8331 carries it: its place in the picture, its 10-bit words, and padding to 32 bits.
// Its methods are for what CutANC returns.
type ANC []byte

// CutANC splits the first ANC packet off some. It returns nil and nil if there is no whole one.
func CutANC(data []byte) (first ANC, rest []byte) {
	if len(data) < shortestANC {
		return nil, nil
	}
	length := (ANC(data).bits() + 31) / 32 * 4
	if length > len(data) {
		return nil, nil
	}
	return data[:length], data[length:]
}

// Line is the line of the SDI raster. 0x7FF means none in particular.
func (a ANC) Line() int { return int(binary.BigEndian.Uint16(a) >> 4 & 0x7ff) }

// Offset is the words after the start of active video. Values from 0xFFC up name a region and no place.
func (a ANC) Offset() int { return int(binary.BigEndian.Uint16(a[1:]) & 0xfff) }

// DID is the data identifier, without its parity bits.
func (a ANC) DID() uint8 { return uint8(a.word(0)) }

// SDID is the secondary data identifier. With a DID of 0x80 or more, it is a block number.
func (a ANC) SDID() uint8 { return uint8(a.word(1)) }

// NumWords is the number of user data words.
func (a ANC) NumWords() int { return int(uint8(a.word(2))) }

// Word returns all ten bits of user data word i.
func (a ANC) Word(i int) uint16 { return a.word(ancLeadingWords + i) }

// ChecksumOK reports whether the last word is the checksum of those before it.
func (a ANC) ChecksumOK() bool {
	words := ancLeadingWords + a.NumWords()
	var sum uint16
	for i := range words {
		sum += a.word(i)
	}
	sum &= 0x1ff
	return a.word(words) == sum|^sum&0x100<<1
}

// word reads two bytes, which hold any word since each starts on an even bit.
func (a ANC) word(i int) uint16 {
	bit := 10 * i
	return binary.BigEndian.Uint16(a[ancPlaceLength+bit/8:]) >> (6 - bit%8) & 0x3ff
}

// bits is the length up to the end of the checksum.
func (a ANC) bits() int { return 8*ancPlaceLength + 10*(ancLeadingWords+a.NumWords()+1) }

func (a ANC) isPaddedWithZeros() bool {
	padding := 8*len(a) - a.bits()
	return binary.BigEndian.Uint32(a[len(a)-4:])&(1<<padding-1) == 0
}
