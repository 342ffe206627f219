package detect

import (
	"encoding/binary"
	"math"
)

// The payload header of RFC 9134: T, K, L, I (2 bits), F (5), SEP (11) and P (11).
const (
	xsHeaderLength = 4
	xsModeBits     = 3 << 30
	xsLastBit      = 1 << 29
	xsScanShift    = 27
	xsSecondField  = 3
	xsCounterBits  = 1<<11 - 1
)

// The markers of a codestream, and where its picture header has the size.
const (
	startOfCodestream = 0xff10
	capabilities      = 0xff50
	pictureHeader     = 0xff12
	pictureSizeAt     = 12
	boxHeaderLength   = 8
)

// xsHeader is a payload read as JPEG XS.
type xsHeader struct {
	present bool
	bits    uint32
}

func readXSHeader(payload []byte) xsHeader {
	if len(payload) < xsHeaderLength {
		return xsHeader{}
	}
	return xsHeader{true, binary.BigEndian.Uint32(payload)}
}

func (h xsHeader) counter() uint32 { return h.bits & xsCounterBits }

func (h xsHeader) field() int {
	if h.bits>>xsScanShift&3 == xsSecondField {
		return 1
	}
	return 0
}

// follows reports whether the counter goes on from another packet's, or begins again after the last of a unit.
func (h xsHeader) follows(before xsHeader) bool {
	next := (before.counter() + 1) & xsCounterBits
	if before.bits&xsLastBit != 0 {
		next = 0
	}
	return h.present && before.present && h.counter() == next && h.bits&xsModeBits == before.bits&xsModeBits
}

type size struct{ width, height int }

// xsWatch gathers what ST 2110-22 packets of JPEG XS show.
type xsWatch struct {
	fields
	// Of the packets that follow another, inStep have the counter that they should, and counting one above 0.
	following, inStep, counting uint64
	starts                      uint64
	sizes                       tally[size]
}

func (w *xsWatch) add(p *packet, payload []byte) {
	if !p.xs.present {
		return
	}
	w.count(p.xs.field())
	if p.xs.counter() != 0 {
		return
	}
	unit := payload[xsHeaderLength:]
	hasBox := len(unit) >= boxHeaderLength && string(unit[4:boxHeaderLength]) == "jpvs"
	if !hasBox && markerAt(unit) != startOfCodestream {
		return
	}
	w.starts++
	if found, known := pictureSize(unit); known {
		w.sizes.add(found)
	}
}

func (w *xsWatch) advance(p, newest *packet, how arrival) {
	w.step(newest.xs.field(), p.xs.field(), p.ticksSince(newest))
	if how != follows {
		return
	}
	w.following++
	if p.xs.follows(newest.xs) {
		w.inStep++
		w.counting += uint64(min(p.xs.counter(), 1))
	}
}

// fits takes the counter alone for a sign where packets are cut, since a picture's first bytes may then be hidden.
func (w *xsWatch) fits(cut bool) bool {
	const manyPackets = 16
	return nearlyAll(w.inStep, w.following) && (w.starts > 0 || cut && w.counting >= manyPackets)
}

func markerAt(data []byte) uint16 {
	if len(data) < 2 {
		return 0
	}
	return binary.BigEndian.Uint16(data)
}

// pictureSize walks over the boxes and the capabilities to the picture header.
func pictureSize(data []byte) (_ size, known bool) {
	for len(data) >= pictureSizeAt+4 {
		length := 0
		switch markerAt(data) {
		case pictureHeader:
			return size{int(markerAt(data[pictureSizeAt:])), int(markerAt(data[pictureSizeAt+2:]))}, true
		case startOfCodestream:
			length = 2
		case capabilities:
			length = 2 + int(markerAt(data[2:]))
		default:
			length = int(min(max(binary.BigEndian.Uint32(data), boxHeaderLength), math.MaxUint16))
		}
		data = data[min(length, len(data)):]
	}
	return size{}, false
}

func (w *xsWatch) describe(s *Stream, c *cadence) {
	s.Media = Compressed
	s.refuse("it is JPEG XS (ST 2110-22), and only uncompressed video can be received")
	c.describe(s, &w.fields)
	found := w.sizes.winner().value
	s.Format.Width = found.width
	s.Format.Height = found.height
	if w.areTwo() {
		s.Format.Height *= 2
	}
	if w.starts == 0 {
		s.guess("media")
	}
}
