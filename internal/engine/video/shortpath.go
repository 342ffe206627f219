package video

import (
	"encoding/binary"
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rx"
)

// The headers of a frame with no VLAN tag, IP option or optional RTP part, four bytes to a line.
// A tag moves them all by four bytes. The short path loads the lines that have a name.
//
//	12 etherTypeAt   | EtherType                     | version, length | service       |
//	16 ipLengthAt    | IP length                     | identification                  |
//	20 fragmentAt    | flags, fragment offset        | time to live    | protocol      |
//	26 sourceAt      | source address                                                  |
//	30               | destination address                                             |
//	36 portAt        | destination port              | UDP length                      |
//	42 rtpAt         | V P X CC      | M, type       | sequence number                 |
//	46 stampAt       | timestamp                                                       |
//	50               | SSRC                                                            |
//	54               | extended sequence number      |
//	56 rowsAt        | length of the pixels          |
//	58 placeAt       | F, row                        | C, offset                       |
//	62               the pixels or, if C is set, a second row header like that from 56
const (
	etherTypeAt = 12
	ipAt        = 14
	ipLengthAt  = 16
	fragmentAt  = 20
	sourceAt    = 26
	udpAt       = 34
	portAt      = 36
	rtpAt       = 42
	stampAt     = 46
	rowsAt      = 56
	placeAt     = 58

	vlanTagSize   = 4
	rowHeaderSize = 6
	plainHeaders  = rowsAt + 2*rowHeaderSize
)

const (
	plainIPv4 = 0x0800<<8 | 0x45 // the EtherType, the IP version and the header's length
	etherVLAN = 0x8100
	vlanID    = 0xfff
	// fragmentAndProtocol selects the "more fragments" flag, the fragment offset and the protocol.
	fragmentAndProtocol = 0x3fff00ff
	wholeUDP            = 17
	plainRTP            = 0x80 // version 2, with no padding, extension or CSRC
	// anotherRow is the C bit of a place, and rowOfPlace its field and row.
	anotherRow = 1 << 15
	rowOfPlace = 0xffff0000
)

// TakeForetold is the short path, for packets that their leg's streak foretells: they continue
// the picture, or repeat what the other leg has brought. It takes frames for as long as they are
// such, with the same effect as Take, and returns how many. The pixels wait for WritePixels.
//
// It reads nothing of a flow but the streak, since each further step can miss the cache.
// It is one function because a call would cost as much as the checks that it held.
func (a *Assembler) TakeForetold(legs *rx.Table[*Leg], vlan uint16, frames []rx.Frame, now int64) (taken int) {
	be := binary.BigEndian
	for taken < len(frames) {
		frame := &frames[taken]
		size := frame.Length
		if size < plainHeaders+vlanTagSize || frame.Flags&^(rx.Split|rx.HandedOn) != 0 {
			break
		}

		// Ethernet, with one tag at most.
		h := (*[plainHeaders]byte)(unsafe.Pointer(frame.Data))
		if tag := be.Uint32(h[etherTypeAt:]); tag>>8 != plainIPv4 {
			h = (*[plainHeaders]byte)(unsafe.Add(unsafe.Pointer(h), vlanTagSize))
			size -= vlanTagSize
			if tag>>16 != etherVLAN || vlan != 0 && vlan != uint16(tag&vlanID) || be.Uint32(h[etherTypeAt:])>>8 != plainIPv4 {
				break
			}
		}

		// IP and UDP.
		addresses := be.Uint64(h[sourceAt:])
		portAndLength := be.Uint32(h[portAt:])
		l := legs.Find(rx.NewDestination(uint32(addresses), uint16(portAndLength>>16)))
		if l == nil || be.Uint32(h[fragmentAt:])&fragmentAndProtocol != wholeUDP {
			break
		}
		s := &l.streak
		end := ipAt + be.Uint32(h[ipLengthAt:])>>16
		source := uint32(addresses >> 32)
		if udpAt+portAndLength&0xffff != end || end > size {
			break
		}
		if s.front == nil {
			if h[rtpAt] != plainRTP || !s.begin(a.batch, source) {
				break
			}
			continue
		}

		// RTP, and the place of the first row header.
		if source != s.source || be.Uint32(h[rtpAt:]) != s.rtpStart|uint32(s.sequence) || be.Uint64(h[stampAt:]) != s.stampAndSSRC {
			break
		}
		place := be.Uint32(h[placeAt:])
		if place&^anotherRow != s.place {
			break
		}

		// One row header, or two where the packet runs on into the next row.
		start := uint32(rowsAt + rowHeaderSize)
		length := be.Uint32(h[rowsAt:]) >> 16
		if place&anotherRow != 0 {
			rest := be.Uint32(h[rowsAt+rowHeaderSize:]) >> 16
			if length != s.rowLeft || rest-1 >= s.rowBytes-1 || be.Uint32(h[placeAt+rowHeaderSize:]) != s.place&rowOfPlace+s.placeStep {
				break
			}
			start += rowHeaderSize
			length += rest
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

		// It must extend the picture's front, or lie wholly behind it.
		from := s.position
		to := from + s.cut.groups
		front := s.front
		fresh := from == front.reach && s.number == front.number
		if to >= s.limit || !fresh && (to > front.reach || s.number >= front.number) {
			break
		}
		if s.placed && (!fresh || frame.Flags&rx.Split == 0 || end != size || !s.flow.placer.takeLanded(s.picture, frame, from, to)) {
			break
		}

		data := unsafe.Add(unsafe.Pointer(h), start)

		// With two legs, a few of its bytes must be those of the other's copy.
		if s.compares {
			if to <= s.sampler.border {
				s.sampler.add(data)
			} else if !s.compare(to, unsafe.Slice((*byte)(data), length), fresh) {
				break
			}
			if fresh {
				s.broughtTo = to
			}
		}

		// The packet is taken. Foretell the next.
		taken++
		s.sequence++
		s.number++
		s.lastFrom = from
		s.position = to
		s.lastAt = now
		s.place += s.cut.width
		s.rowLeft -= length
		if int32(s.rowLeft) <= 0 {
			s.place += s.placeStep - s.rowWidth
			s.rowLeft += s.rowBytes
		}
		if !fresh {
			s.repeats++
			continue
		}
		front.reach = to
		front.number = s.number
		front.lastAt = now
		front.largest = max(front.largest, to-from)
		if s.cut.lines > 0 {
			s.list.Add(s.grain+uintptr(uint32(from)/lineGroups)*lineBytes, uintptr(data), int(s.cut.lines))
		} else if !s.placed {
			s.flow.painter.put(s.list, s.picture, from, unsafe.Slice((*byte)(data), length))
		}
		if s.position >= s.front.sliceEnd {
			s.flow.window.mustPublish = true
			a.schedule(s.flow)
		}
	}
	return taken
}
