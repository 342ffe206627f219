package video

import (
	"encoding/binary"
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rx"
)

// The headers of a frame with no VLAN tag, IP option or optional RTP part, four bytes to a line.
// A tag moves them all by four bytes, and optional RTP parts move those from 54 on. The short path loads the lines that have a name.
//
//	12 etherTypeAt   | EtherType                     | version, length | service       |
//	16 ipLengthAt    | IP length                     | identification                  |
//	20 fragmentAt    | flags, fragment offset        | time to live    | protocol      |
//	26 sourceAt      | source address                                                  |
//	30 destinationAt | destination address                                             |
//	36 portAt        | destination port              | UDP length                      |
//	42 rtpAt         | V P X CC      | M, type       | sequence number                 |
//	46 stampAt       | timestamp                                                       |
//	50               | SSRC                                                            |
//	54 optionalAt    | extended sequence number      |
//	56 rowsAt        | length of the pixels          |
//	58 placeAt       | F, row                        | C, offset                       |
//	62               the pixels or, if C is set, another row header like that from 56
const (
	etherTypeAt   = 12
	ipAt          = 14
	ipLengthAt    = 16
	fragmentAt    = 20
	sourceAt      = 26
	destinationAt = 30
	udpAt         = 34
	portAt        = 36
	udpLengthAt   = 38
	rtpAt         = 42
	stampAt       = 46
	optionalAt    = 54
	rowsAt        = 56
	placeAt       = 58

	vlanTagSize   = 4
	rowHeaderSize = 6
	plainHeaders  = rowsAt + rowHeaderSize
)

const (
	plainIPv4 = 0x0800<<8 | 0x45 // the EtherType, the IP version and the header's length
	// fragmentAndProtocol selects the "more fragments" flag, the fragment offset and the protocol.
	fragmentAndProtocol = 0x3fff00ff
	wholeUDP            = 17
	extensionBit        = 0x10 << 24
	csrcCount           = 0x0f << 24
	// anotherRow is the C bit of a place.
	anotherRow = 1 << 15
	// Intel's senders put retransmitFlag in a length.
	retransmitFlag = 1 << 14
)

// headers is a frame from some byte on, so that the offsets above fit it.
type headers [plainHeaders]byte

func (h *headers) movedBy(bytes uint32) *headers {
	return (*headers)(unsafe.Add(unsafe.Pointer(h), bytes))
}

func (h *headers) word(at int) uint32 { return binary.BigEndian.Uint32(h[at:]) }

func (h *headers) half(at int) uint32 { return uint32(binary.BigEndian.Uint16(h[at:])) }

// These two are for comparisons, and leave the bytes in their order.
func (h *headers) four(at int) uint32  { return binary.LittleEndian.Uint32(h[at:]) }
func (h *headers) eight(at int) uint64 { return binary.LittleEndian.Uint64(h[at:]) }

func (h *headers) isPlainIPv4() bool { return h.word(etherTypeAt)>>8 == plainIPv4 }

// isTag reports whether a VLAN tag stands in the EtherType's place.
func (h *headers) isTag() bool {
	const etherVLAN, etherQinQ, etherOldQinQ = 0x8100, 0x88a8, 0x9100
	kind := h.half(etherTypeAt)
	return kind == etherVLAN || kind == etherQinQ || kind == etherOldQinQ
}

func (h *headers) destination() rx.Destination {
	return rx.NewDestination(h.word(destinationAt), uint16(h.half(portAt)))
}

// udpIn returns a frame's headers, moved past its VLAN tags, and the end of its datagram from there. They are
// nil unless it is whole UDP in plain IPv4. If it has tags, one must be for the VLAN, unless that is 0.
func udpIn(frame *rx.Frame, vlan uint16) (h *headers, end uint32) {
	const vlanID = 0xfff
	size := frame.Length
	if size < plainHeaders || frame.Flags&^(rx.Split|rx.HandedOn) != 0 {
		return nil, 0
	}
	h = (*headers)(unsafe.Pointer(frame.Data))
	wanted := vlan == 0 || h.isPlainIPv4()
	for tags := 0; !h.isPlainIPv4(); tags++ {
		if tags == 2 || !h.isTag() || size < plainHeaders+vlanTagSize {
			return nil, 0
		}
		wanted = wanted || uint16(h.half(etherTypeAt+2)&vlanID) == vlan
		h = h.movedBy(vlanTagSize)
		size -= vlanTagSize
	}
	end = ipAt + h.half(ipLengthAt)
	if !wanted || h.word(fragmentAt)&fragmentAndProtocol != wholeUDP || udpAt+h.half(udpLengthAt) != end || end > size {
		return nil, 0
	}
	return h, end
}

// csrcBytes is given the first word of an RTP header.
func csrcBytes(start uint32) uint32 { return 4 * (start & csrcCount >> 24) }

// followRTP reports whether a packet has the streak's sender, timestamp and number, and room
// for a row header. It returns the bytes of its CSRCs and header extension.
func (s *streak) followRTP(h *headers, end uint32) (optional uint32, foretold bool) {
	start := h.word(rtpAt)
	if h.four(sourceAt) != s.source || h.eight(stampAt) != s.stampAndSSRC || start&^(extensionBit|csrcCount) != s.rtpStart|uint32(s.sequence()) {
		return 0, false
	}
	optional = csrcBytes(start)
	if start&extensionBit != 0 && plainHeaders+optional <= end {
		optional += 4 + 4*h.movedBy(optional).half(optionalAt+2)
	}
	return optional, plainHeaders+optional <= end
}

// followRows reads row headers of which each goes on where the last ends, and the first where the streak stands. It returns
// where their pixels start, and the position and place after those. start is 0 unless the pixels are the rest of the packet.
func (s *streak) followRows(h *headers, end uint32) (start uint32, to int32, place uint32) {
	to, place = s.position, s.place
	length := uint32(0)
	for start = plainHeaders; start <= end; start += rowHeaderSize {
		row := h.movedBy(start - plainHeaders)
		part, stated := row.half(rowsAt), row.word(placeAt)
		groups := uint32(uint64(part) * s.perBytes >> 32)
		width := groups * s.groupWidth
		rowLeft := uint32(s.rowWidth - uint16(place))
		if stated&^anotherRow != place || part == 0 || groups*s.groupBytes != part || width > rowLeft {
			break
		}
		length += part
		to += int32(groups)
		place += width
		if width == rowLeft {
			place += s.toNextRow
		}
		if stated&anotherRow != 0 {
			continue
		}
		if start+length == end && length >= headBytes && length < retransmitFlag {
			return start, to, place
		}
		break
	}
	return 0, 0, 0
}
