package sender

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// dataPackets is the RTP packets of a picture: a time code, and an AFD.
const dataPackets = 2

// Data makes one leg's ancillary data into Ethernet frames.
type Data struct {
	// Rate is the rate of grains: of fields, for interlace.
	Rate grainpool.Rate

	wire
	camera     Camera
	interlaced bool
	index      uint64
	sent       int
}

// NewData returns a sender of a camera's ancillary data.
func NewData(stream *sdp.Stream, leg int, camera Camera) *Data {
	return &Data{
		Rate: grainRate(stream.Format), wire: newWire(stream, leg), camera: camera,
		interlaced: stream.Format.Scan == st2110.Interlaced, sent: dataPackets,
	}
}

// Begin starts the grain with an index, stamped with that index's own time.
func (d *Data) Begin(index uint64) {
	d.index = index
	d.sent = 0
	d.stampGrain(d.Rate, index)
}

// Done reports whether the grain's last packet has been made.
func (d *Data) Done() bool { return d.sent == dataPackets }

// Packets is the number of packets in a grain.
func (d *Data) Packets() int { return dataPackets }

// Next writes the next frame into buffer, which must hold 128 bytes, and returns its length.
func (d *Data) Next(buffer []byte) int {
	binary.BigEndian.PutUint16(buffer[payloadStart:], uint16(d.sequence>>16))
	length := payloadStart + 2
	length += copy(buffer[length:], d.payload(d.index, d.ancillary(d.index)[d.sent]))
	d.sent++
	d.finish(buffer[:length], d.Done())
	return length
}

// Grain is the whole of what an MXL flow must hold at an index.
func (d *Data) Grain(index uint64) []byte {
	grain := make([]byte, grainpool.DataGrainSize)
	copy(grain, d.payload(index, d.ancillary(index)...))
	return grain
}

// payload is RFC 8331 from its Length on.
func (d *Data) payload(index uint64, packets ...[]byte) []byte {
	joined := slices.Concat(packets...)
	var field byte
	if d.interlaced {
		field = 2 + byte(index&1)
	}
	header := binary.BigEndian.AppendUint16(nil, uint16(len(joined)))
	return slices.Concat(header, []byte{byte(len(packets)), field << 6, 0, 0}, joined)
}

func (d *Data) ancillary(index uint64) [][]byte {
	const fullFrame16x9 = 0b1000<<3 | 1<<2
	return [][]byte{
		ancillaryPacket(0x60, 0x60, d.timeCode(index)),
		ancillaryPacket(0x41, 0x05, []byte{fullFrame16x9, 0, 0, 0, 0, 0, 0, 0}),
	}
}

// timeCode gives the user words of ST 12-2. It counts from 1970 and drops no frames.
// The binary groups hold the camera's number and the end of the index.
func (d *Data) timeCode(index uint64) []byte {
	const mostFrames = 30 // faster pictures, and fields, share a frame's number
	perSecond := uint64((d.Rate.Num + d.Rate.Den - 1) / d.Rate.Den)
	perFrame := (perSecond + mostFrames - 1) / mostFrames
	seconds := index / perSecond
	var digits []uint64
	for _, number := range []uint64{index % perSecond / perFrame, seconds % 60, seconds / 60 % 60, seconds / 3600 % 24} {
		digits = append(digits, number%10, number/10)
	}
	groups := uint64(d.camera)<<24 | index&0xffffff
	words := make([]byte, 0, 2*len(digits))
	for i, digit := range digits {
		words = append(words, byte(digit<<4), byte(groups>>(4*i)<<4))
	}
	const kindBit = 1 << 3 // spread over the first eight words: 1 for VITC 1, and 2 for VITC 2
	words[min(index%perSecond%perFrame, 1)] |= kindBit
	return words
}

// ancillaryPacket is a packet of ST 291 as RFC 8331 packs it, with no particular line or offset.
func ancillaryPacket(did, sdid byte, user []byte) []byte {
	var words []uint32
	var sum uint32
	for _, value := range slices.Concat([]byte{did, sdid, byte(len(user))}, user) {
		word := uint32(parity(uint32(value)))<<8 | uint32(value)
		words = append(words, word)
		sum += word
	}
	words = append(words, sum&0x1ff)
	const anywhere = 0x7ff<<20 | 0xfff<<8
	packet := make([]byte, 4+(10*len(words)+31)/32*4)
	binary.BigEndian.PutUint32(packet, anywhere)
	for i, word := range words {
		word |= ^word << 1 & 0x200 // bit 9 is the inverse of bit 8
		at := 32 + 10*i
		spread := word << (6 - at%8)
		packet[at/8] |= byte(spread >> 8)
		packet[at/8+1] |= byte(spread)
	}
	return packet
}

// parity is the bit that makes the count of ones even.
func parity(value uint32) byte { return byte(bits.OnesCount32(value) & 1) }
