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
	plainRTP            = 0x80 // version 2, with no padding, extension or CSRC
	// anotherRow is the C bit of a place, and rowOfPlace its field and row.
	anotherRow = 1 << 15
	rowOfPlace = 0xffff0000
)

// headers is a frame from some byte on, so that the offsets above fit it.
type headers [plainHeaders]byte

func (h *headers) movedBy(bytes uint32) *headers {
	return (*headers)(unsafe.Add(unsafe.Pointer(h), bytes))
}

func (h *headers) word(at int) uint32 { return binary.BigEndian.Uint32(h[at:]) }

// takeAlone is the short path, for packets that their leg's streak foretells: they continue
// the picture, or repeat what the other leg has brought. It takes frames for as long as they are
// such, with the same effect as Take, and returns how many. If it stops because several
// legs share the next frame's destination, it returns them, and the frame's source.
//
// It reads nothing of a flow but the streak, since each further step can miss the cache.
// It is one function because a call would cost as much as the checks that it held.
func (a *Assembler) takeAlone(audiences *rx.Table[Audience], vlan uint16, frames []rx.Frame, now int64) (taken int, _ *sharers, _ uint32) {
	for taken < len(frames) {
		frame := &frames[taken]
		size := frame.Length
		if size < plainHeaders || frame.Flags&^(rx.Split|rx.HandedOn) != 0 {
			break
		}

		// Ethernet.
		h := (*headers)(unsafe.Pointer(frame.Data))
		if h.word(etherTypeAt)>>8 != plainIPv4 {
			tags := tagsOf(h, size, vlan)
			if tags == 0 {
				break
			}
			h = h.movedBy(tags)
			size -= tags
		}

		// IP and UDP.
		portAndLength := h.word(portAt)
		end := ipAt + h.word(ipLengthAt)>>16
		if h.word(fragmentAt)&fragmentAndProtocol != wholeUDP || udpAt+portAndLength&0xffff != end || end > size {
			break
		}
		source := h.word(sourceAt)
		audience := audiences.Find(rx.NewDestination(h.word(destinationAt), uint16(portAndLength>>16)))
		if frame.Flags&rx.Split != 0 && (end != size || audience.leg == nil) {
			break
		}
		if audience.leg == nil {
			return taken, audience.sharers, source
		}
		s := &audience.leg.streak
		if s.front == nil {
			if !s.begin(a.batch, source) {
				break
			}
			continue
		}

		// RTP.
		if source != s.source || binary.BigEndian.Uint64(h[stampAt:]) != s.stampAndSSRC {
			break
		}
		if difference := h.word(rtpAt) ^ (s.rtpStart | uint32(s.sequence)); difference != 0 {
			optional := optionalParts(h, difference, end)
			if optional == 0 {
				break
			}
			h = h.movedBy(optional)
			end -= optional
		}

		// The row headers.
		start := uint32(plainHeaders)
		length := h.word(rowsAt) >> 16
		if h.word(placeAt) != s.place || length > s.rowLeft {
			start, length = s.followRows(h, end)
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
		data := unsafe.Add(unsafe.Pointer(h), start)

		// It must extend the picture's front, or lie wholly behind it.
		from := s.position
		to := from + s.cut.groups
		front := s.front
		fresh := from == front.reach && s.number == front.number
		if to >= s.limit || !fresh && (to > front.reach || s.number >= front.number) {
			break
		}
		if s.placed && (!fresh || frame.Flags&rx.Split == 0 || !s.flow.placer.takeLanded(s.picture, frame, from, to)) {
			break
		}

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
		for int32(s.rowLeft) <= 0 {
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
		if s.placed {
			taken += s.takeAlike(frames[taken-1:])
		} else if s.cut.lines > 0 {
			s.list.BeginPacket(uintptr(data))
			s.list.Add(s.grain+uintptr(uint32(from)/lineGroups)*lineBytes, uintptr(data), int(s.cut.lines))
		} else if run := unsafe.Slice((*byte)(data), length); !s.picture.canvas.Append(s.list, from, to, run) {
			s.flow.painter.put(s.list, s.picture, from, to, run)
		}
		if s.position >= s.front.sliceEnd {
			s.flow.window.mustPublish = true
			a.schedule(s.flow)
		}
	}
	return taken, nil, 0
}
