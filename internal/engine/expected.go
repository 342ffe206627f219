package engine

import (
	"encoding/binary"
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rx"
)

// Where things are in a frame with no VLAN tag, IP option or optional RTP part.
const (
	etherTypeAt, ipLengthAt, fragmentAt, sourceAt, destinationAt = 12, 16, 20, 26, 30
	portAt, udpLengthAt                                          = 36, 38
	rtpAt, stampAt, extendedAt, rowsAt                           = 42, 46, 54, 56

	vlanTagSize, rowHeaderSize = 4, 6
	plainHeaders               = rowsAt + 2*rowHeaderSize
	plainIPv4                  = 0x0800<<8 | 0x45 // the EtherType, the IP version and the header's length
	// anotherRow is the bit of a row header's place which says that a further header follows.
	anotherRow = 1 << 15
)

// takeExpected is the short path, for packets that their leg's streak foretells: they continue
// the picture, or repeat what the other leg has brought. It takes frames for as long as they are
// such, with the same effect as dispatch, and returns how many. The pixels wait in the core's batch.
//
// It reads nothing of a flow but the streak, since each further step can miss the cache.
func (c *Core) takeExpected(in *Input, frames []rx.Frame, now int64) (taken int) {
	be := binary.BigEndian
	for taken < len(frames) {
		frame := &frames[taken]
		h, size := (*[plainHeaders]byte)(unsafe.Pointer(frame.Data)), frame.Length
		if size < plainHeaders+vlanTagSize || frame.Flags&^rx.Split != 0 {
			break
		}
		if be.Uint32(h[etherTypeAt:])>>8 != plainIPv4 {
			tag := be.Uint32(h[etherTypeAt:])
			h, size = (*[plainHeaders]byte)(unsafe.Add(unsafe.Pointer(h), vlanTagSize)), size-vlanTagSize
			if tag>>16 != 0x8100 || in.vlan != 0 && in.vlan != uint16(tag&0xfff) || be.Uint32(h[etherTypeAt:])>>8 != plainIPv4 {
				break
			}
		}
		addresses, udp, end := be.Uint64(h[sourceAt:]), be.Uint32(h[portAt:]), be.Uint32(h[ipLengthAt:])>>16+etherTypeAt+2
		s := in.routes.place(destinationOf(uint32(addresses), uint16(udp>>16))).streak
		if s == nil || be.Uint32(h[fragmentAt:])&0x3fff00ff != 17 || udp&0xffff+rtpAt-8 != end || end > size || uint32(addresses>>32) != s.source {
			break
		}
		if s.front == nil {
			if h[rtpAt] != 0x80 || !s.begin(c.batch) {
				break
			}
			continue
		}
		place := be.Uint32(h[rowsAt+2:])
		if be.Uint32(h[rtpAt:]) != s.rtpStart|uint32(s.sequence) || be.Uint64(h[stampAt:]) != s.stampAndSSRC || place&^anotherRow != s.place {
			break
		}

		// One row header, or two where the packet runs on into the next row.
		start, length := uint32(rowsAt+rowHeaderSize), be.Uint32(h[rowsAt:])>>16
		if place&anotherRow != 0 {
			rest := be.Uint32(h[rowsAt+rowHeaderSize:]) >> 16
			if length != s.rowLeft || rest-1 >= s.rowBytes-1 || be.Uint32(h[rowsAt+rowHeaderSize+2:]) != s.place&^0xffff+s.placeStep {
				break
			}
			start, length = start+rowHeaderSize, length+rest
		} else if length > s.rowLeft {
			break
		}
		if start+length != end {
			break
		}
		if length != s.cut.length {
			if !s.recut(length) {
				break
			}
			continue
		}
		from, to, front := s.position, s.position+s.cut.groups, s.front
		fresh := from == front.reach && s.number == front.number
		if to >= s.limit || !fresh && (to > front.reach || s.number >= front.number) {
			break
		}
		if s.placed && (!fresh || frame.Flags == 0 || end != size || !s.flow.takeLanded(s.picture, frame, from, to)) {
			break
		}

		taken++
		s.sequence++
		s.number++
		s.position, s.lastAt, s.place, s.rowLeft = to, now, s.place+s.cut.width, s.rowLeft-length
		if int32(s.rowLeft) <= 0 {
			s.place, s.rowLeft = s.place+s.placeStep-s.rowWidth, s.rowLeft+s.rowBytes
		}
		if !fresh {
			s.repeats++
			continue
		}
		front.reach, front.number = to, s.number
		front.lastAt, front.lastFrom, front.lastWire = now, from, uint32(be.Uint16(h[extendedAt:]))<<16|uint32(s.sequence-1)
		front.largest = max(front.largest, to-from)
		if pixels := unsafe.Add(unsafe.Pointer(h), start); s.cut.lines > 0 {
			s.list.Add(s.grain+uintptr(uint32(from)/lineGroups)*lineBytes, uintptr(pixels), int(s.cut.lines))
		} else if !s.placed {
			s.put(from, unsafe.Slice((*byte)(pixels), length))
		}
		if s.position >= s.front.sliceEnd {
			s.flow.mustPublish = true
			c.queue(s.flow)
		}
	}
	return taken
}
