package engine

import (
	"encoding/binary"

	"github.com/ingestd/ingestd/internal/nic"
	"github.com/ingestd/ingestd/st2110"
)

// Where things are in a frame with no VLAN tag, IP option or optional RTP part.
const (
	etherTypeAt, ipLengthAt, fragmentAt, sourceAt, destinationAt = 12, 16, 20, 26, 30
	portAt, udpLengthAt                                          = 36, 38
	rtpAt, sequenceAt, stampAt, ssrcAt, extendedAt, rowsAt       = 42, 44, 46, 50, 54, 56
	plainHeaders                                                 = rowsAt + 2*6
)

// takeExpected is the short path, for a plain packet that continues its leg's
// picture in order, or repeats what the other leg has brought. It has the same
// effect as dispatch, and for any other frame changes nothing and returns false.
func (c *Core) takeExpected(in *Input, frame *nic.Frame, next uintptr, now int64) bool {
	be, data := binary.BigEndian, frame.Bytes()
	if len(data) < plainHeaders+4 || frame.Flags&^nic.Split != 0 {
		return false
	}
	if tag := be.Uint32(data[etherTypeAt:]); tag>>16 == 0x8100 && (in.VLAN == 0 || in.VLAN == uint16(tag&0xfff)) {
		data = data[4:]
	}
	h := (*[plainHeaders]byte)(data)
	route := in.routes.place(destinationOf(be.Uint32(h[destinationAt:]), be.Uint16(h[portAt:])))
	f, l, end := route.flow, route.leg, int(be.Uint16(h[ipLengthAt:]))+etherTypeAt+2
	if f == nil || route.next != nil || be.Uint32(h[etherTypeAt:])>>8 != 0x080045 || be.Uint32(h[fragmentAt:])&0x3fff00ff != 17 ||
		int(be.Uint16(h[udpLengthAt:]))+rtpAt-8 != end || end > len(data) || !l.acceptsSource(be.Uint32(h[sourceAt:])) {
		return false
	}
	p := l.picture
	if be.Uint32(h[rtpAt:]) != 0x80<<24|uint32(l.payloadType)<<16|uint32(l.nextWire) || !l.synced ||
		be.Uint32(h[stampAt:])-l.clockOffset != p.stamp || be.Uint32(h[ssrcAt:]) != l.ssrc || p.epoch != f.epoch || !f.trustsRows() {
		return false
	}

	// One row header, or two where the packet runs on into the next row.
	s, start := &f.shape, rowsAt+6
	header := rowHeader(h[rowsAt:])
	first, fits := s.locate(header)
	last, size := first, header.Length
	if h[rowsAt+4]&0x80 != 0 {
		second := rowHeader(h[rowsAt+6:])
		var alsoFits bool
		last, alsoFits = s.locate(second)
		fits = fits && alsoFits && last.from == first.to && second.Length > 0 && second.Field == header.Field && h[rowsAt+10]&0x80 == 0
		start, size = start+6, size+second.Length
	}
	if !fits || header.Length == 0 || start+size != end || size >= 1<<14 || s.scan == st2110.Interlaced && header.Field != int(p.field) {
		return false
	}

	n, wire := l.nextNumber, uint32(be.Uint16(h[extendedAt:]))<<16|uint32(l.nextWire)
	switch {
	case f.placer != nil:
		if frame.Flags == 0 || end != len(data) || p.state != filling || !f.takeLanded(p, frame, first.from, last.to) {
			return false
		}
	case p.state == filling && p.got.extend(first.from, last.to):
		p.canvas.Put(s.grainRow(first.row), s.offset(first.row, first.from), data[start:][:header.Length], next)
		if last.to != first.to {
			p.canvas.Put(s.grainRow(last.row), s.offset(last.row, last.from), data[start+header.Length:end], next+uintptr(header.Length))
		}
	case f.twoLegs && n < f.either.high && f.either.open == 0 && (p.state == complete || p.state == filling && last.to <= p.got.prefix()):
		f.noteArrival(l, now)
		f.record(l, p, wire, n, first.from)
		f.stats.Duplicate++
		return true
	default:
		return false
	}
	f.record(l, p, wire, n, first.from)
	f.stored(p, false, last.to-first.from, last.to, now)
	c.queue(f)
	f.noteArrival(l, now)
	return true
}

func rowHeader(h []byte) st2110.RowHeader {
	row := int(binary.BigEndian.Uint16(h[2:]))
	return st2110.RowHeader{Length: int(binary.BigEndian.Uint16(h)), Field: row >> 15, Row: row & 0x7fff, Offset: int(binary.BigEndian.Uint16(h[4:]) & 0x7fff)}
}
