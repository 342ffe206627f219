package timing

import "encoding/binary"

const (
	rtpLength = 12
	// rowAt is where, in an RFC 4175 payload, the first row header has its field, row and offset.
	rowAt = 4
	// plainRTP is the first byte of a header with no padding, extension or CSRC.
	plainRTP = 0x80
	noRow    = 1<<32 - 1
)

// Header is what timing needs of a packet. It is kept as it is on the wire, so that to note it costs two loads.
type Header struct {
	// RTP is the first 8 bytes: flags, marker and payload type, sequence number and timestamp.
	RTP uint64
	// Row is the field bit, row, continuation bit and offset of video, if the packet reaches that far.
	Row uint32
}

// PlainHeaderLength reaches to the end of the first row header.
const PlainHeaderLength = rtpLength + rowAt + 4

// ReadPlainHeader is ReadHeader for a packet with none of RTP's optional parts.
func ReadPlainHeader(rtp *[PlainHeaderLength]byte) (_ Header, isPlain bool) {
	return Header{binary.BigEndian.Uint64(rtp[:]), binary.BigEndian.Uint32(rtp[rtpLength+rowAt:])}, rtp[0] == plainRTP
}

// ReadHeader reads a UDP payload, which may be cut short. A polling thread may call it.
func ReadHeader(rtp []byte) (_ Header, isRTP bool) {
	if len(rtp) < rtpLength || rtp[0]>>6 != 2 {
		return Header{}, false
	}
	h := Header{RTP: binary.BigEndian.Uint64(rtp), Row: noRow}
	const extensionBit, csrcCount = 0x10, 0x0f
	payload := rtpLength + 4*int(rtp[0]&csrcCount)
	if rtp[0]&extensionBit != 0 && len(rtp) >= payload+4 {
		payload += 4 + 4*int(binary.BigEndian.Uint16(rtp[payload+2:]))
	}
	if len(rtp) >= payload+rowAt+4 {
		h.Row = binary.BigEndian.Uint32(rtp[payload+rowAt:])
	}
	return h, true
}

func (h Header) marker() bool       { return h.RTP>>55&1 != 0 }
func (h Header) payloadType() uint8 { return uint8(h.RTP>>48) & 0x7f }
func (h Header) sequence() uint16   { return uint16(h.RTP >> 32) }
func (h Header) timestamp() uint32  { return uint32(h.RTP) }
func (h Header) hasRow() bool       { return h.Row != noRow }
func (h Header) secondField() bool  { return h.hasRow() && h.Row>>31 != 0 }

// startsPicture is true of row 0 at offset 0.
func (h Header) startsPicture() bool { return h.Row&0x7fff7fff == 0 }

// isRTCP tells them apart as RFC 5761 does.
func (h Header) isRTCP() bool { return uint8(h.RTP>>48)-192 < 32 }
