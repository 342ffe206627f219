package ancillary_test

import (
	"encoding/binary"
	"slices"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

// habit is how a sender puts a picture's ANC packets into RTP packets.
type habit int

const (
	markerOnLast habit = iota // one ANC packet in each
	lateMarker                // and then an empty one, just before the next picture
	allInOne
	noMarkers
	allMarkers
)

// camera sends pictures whose ANC packets say which camera and picture they are of.
type camera struct {
	setup
	habit    habit
	id       uint8
	source   uint32
	ssrc     uint32
	sequence uint16
	// behind is how far its clock is behind the host's.
	behind int64
	// count gives the ANC packets of a picture. There are three without it.
	count             func(index uint64) int
	noF, sameStamps   bool
	extendedSequences bool
}

type packet struct {
	at          int64
	leg         int
	source      uint32
	udp         []byte
	index       uint64 // of its picture
	place, last int    // its own in the picture, and that of the last
	number      int    // in all that the camera sent
}

func (p packet) datagram() *st2110.Datagram {
	return &st2110.Datagram{Source: p.source, Payload: p.udp}
}

func (c camera) field(index uint64) uint8 {
	if !c.interlaced || c.noF {
		return 0
	}
	return uint8(2 + index%2)
}

func (c camera) packetsOf(index uint64) (packets [][]byte) {
	count := 3
	if c.count != nil {
		count = c.count(index)
	}
	for i := range count {
		words := binary.BigEndian.AppendUint32([]byte{c.id, uint8(i)}, uint32(index))
		packets = append(packets, testkit.ANC(9+i, 0, 0x60+uint8(i%2), 0x60, words...))
	}
	return packets
}

func (c camera) grain(index uint64) []byte {
	return testkit.DataPayload(c.field(index), c.packetsOf(index)...)
}

// send returns the packets of so many pictures, which arrive from 1 ms after their time.
func (c camera) send(from uint64, pictures int) (sent []packet) {
	rate := c.grainRate()
	for index := from; index < from+uint64(pictures); index++ {
		groups := slices.Collect(slices.Chunk(c.packetsOf(index), 1))
		if c.habit == allInOne {
			groups = [][][]byte{c.packetsOf(index)}
		}
		if c.habit == lateMarker || len(groups) == 0 {
			groups = append(groups, nil)
		}
		stamped := index
		if c.sameStamps {
			stamped &^= 1
		}
		stamp := st2110.Timestamp(rate.Time(stamped)-c.behind) + c.clockOffset
		for place, group := range groups {
			p := packet{source: c.source, index: index, place: place, last: len(groups) - 1, number: len(sent)}
			p.at = rate.Time(index) + ms + int64(place)*ms/50
			if c.habit == lateMarker && place == p.last {
				p.at = rate.Time(index+1) + ms*8/10
			}
			marker := c.habit == allMarkers || place == p.last && c.habit != noMarkers
			sequence := uint32(c.sequence) + uint32(p.number)
			high := []byte{0, 0}
			if c.extendedSequences {
				high[1] = uint8(sequence >> 16)
			}
			header := testkit.RTPHeader(100, marker, uint16(sequence), stamp, c.ssrc)
			p.udp = slices.Concat(header, high, testkit.DataPayload(c.field(index), group...))
			sent = append(sent, p)
		}
	}
	return sent
}

// onLeg returns a copy of packets that arrives on a leg, later by a time.
func onLeg(leg int, later int64, packets []packet) []packet {
	packets = slices.Clone(packets)
	for i := range packets {
		packets[i].leg = leg
		packets[i].at += later
	}
	return packets
}

// without leaves out some packets of a picture, or all of them.
func without(packets []packet, index uint64, places ...int) []packet {
	return slices.DeleteFunc(slices.Clone(packets), func(p packet) bool {
		return p.index == index && (places == nil || slices.Contains(places, p.place))
	})
}

// find returns the packet at a place of a picture.
func find(packets []packet, index uint64, place int) *packet {
	return &packets[slices.IndexFunc(packets, func(p packet) bool { return p.index == index && p.place == place })]
}
