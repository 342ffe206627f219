package video_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/st2110"
)

// startTime is a TAI time at which an even grain begins, at 50 a second.
const startTime = 1_800_000_000 * 1e9

// quirks are legal ways to wrap a packet.
type quirks struct{ vlans, ipOptions, csrcs, extension, padding, trailer int }

type wirePacket struct {
	quirks
	at          int64
	leg         int
	picture     int
	source      byte
	payloadType byte
	sequence    uint32
	stamp, ssrc uint32
	marker      bool
	rows        []st2110.RowHeader
	data        []byte
	foreign     []byte // if set, the whole frame
}

func (p wirePacket) frame() []byte {
	if p.foreign != nil {
		return slices.Clone(p.foreign)
	}
	be := binary.BigEndian
	bit := func(set bool, value int) int { return value * int(oneIf(set)) }
	body := []byte{byte(0x80 | bit(p.padding > 0, 0x20) | bit(p.extension > 0, 0x10) | p.csrcs), p.payloadType | byte(bit(p.marker, 0x80))}
	body = append(be.AppendUint32(be.AppendUint32(be.AppendUint16(body, uint16(p.sequence)), p.stamp), p.ssrc), make([]byte, 4*p.csrcs)...)
	if p.extension > 0 {
		body = append(append(body, 0xbe, 0xde, 0, byte(p.extension)), make([]byte, 4*p.extension)...)
	}
	body = be.AppendUint16(body, uint16(p.sequence>>16))
	for i, h := range p.rows {
		body = be.AppendUint16(be.AppendUint16(be.AppendUint16(body, uint16(h.Length)), uint16(h.Field<<15|h.Row)), uint16(bit(i < len(p.rows)-1, 0x8000)|h.Offset))
	}
	body = append(append(body, p.data...), bytes.Repeat([]byte{byte(p.padding)}, p.padding)...)

	frame := make([]byte, 12)
	for _, tag := range []uint32{0x88a8_0007, 0x8100_0064}[2-p.vlans:] {
		frame = be.AppendUint32(frame, tag)
	}
	frame = be.AppendUint16(append(frame, 8, 0, byte(0x45+p.ipOptions), 0), uint16(28+4*p.ipOptions+len(body)))
	frame = append(append(frame, 0, 0, 0x40, 0, 64, 17, 0, 0, 192, 0, 2, p.source), legAddress(p.leg).Addr().AsSlice()...)
	frame = be.AppendUint32(append(frame, bytes.Repeat([]byte{1}, 4*p.ipOptions)...), 5004<<16|5004)
	return slices.Clip(slices.Concat(be.AppendUint16(frame, uint16(8+len(body))), []byte{0, 0}, body, make([]byte, p.trailer)))
}

// sent is one grain's worth of pixels, as rows in wire format.
type sent struct {
	index uint64
	rows  [][]byte
}

// stored is what its grain must hold. It works bit by bit, unlike the kernels.
func (s sent) stored(format st2110.Format, raw bool) (grain []byte) {
	for _, row := range s.rows {
		if raw {
			grain = append(grain, row...)
			continue
		}
		line := make([]byte, (format.Width+47)/48*128)
		for bit := range len(row) * 8 {
			sample, place := bit/format.Depth, 9-bit%format.Depth
			to := sample/3*32 + sample%3*10 + place
			line[to/8] |= row[bit/8] >> (7 - bit%8) & 1 << (to % 8)
		}
		grain = append(grain, line...)
	}
	return grain
}

// camera is a sender that shares no code with the product's.
type camera struct {
	quirks
	format st2110.Format
	random *rand.Rand
	index  uint64
	// groups gives each packet's size in pixel groups.
	groups       func() int
	rowAligned   bool
	ssrc         uint32
	sequence     uint32
	shortNumbers bool   // the extended sequence number stays 0
	stampOffset  uint32 // added to the true time
	sharedStamp  bool   // both fields have the first one's timestamp
	frameRows    bool   // a field's rows are numbered by frame
	delay        int64
	pictures     []sent
}

func newCamera(format st2110.Format, seed uint64) *camera {
	c := &camera{format: format, random: rand.New(rand.NewPCG(seed, 1)), groups: func() int { return 16 }, ssrc: uint32(seed), sequence: 0xfff0}
	c.index = c.rate().Index(startTime) &^ 1
	return c
}

func (c *camera) rate() grainpool.Rate {
	return grainpool.Video{FrameRate: grainpool.Rate(c.format.Rate), Interlaced: c.format.Scan == st2110.Interlaced}.GrainRate()
}

// shoot returns the packets of the next pictures, spread evenly over each one's time.
func (c *camera) shoot(count int) (packets []wirePacket) {
	for range count {
		grain := c.cut()
		stampIndex := c.index
		if c.sharedStamp {
			stampIndex &^= 1
		}
		for i := range grain {
			p := &grain[i]
			p.quirks, p.picture, p.source, p.payloadType, p.ssrc, p.sequence = c.quirks, len(c.pictures)-1, 1, 96, c.ssrc, c.sequence
			p.stamp = st2110.Timestamp(c.rate().Time(stampIndex)+1) + c.stampOffset
			p.at = c.rate().Time(c.index) + c.delay + c.rate().Time(1)*int64(i)*24/25/int64(len(grain))
			if c.sequence++; c.shortNumbers {
				p.sequence &= 0xffff
			}
		}
		packets = append(packets, grain...)
		c.index++
	}
	return packets
}

func (c *camera) cut() (packets []wirePacket) {
	raster, _ := c.format.Raster()
	picture, fields := sent{index: c.index}, []int{0}
	switch c.format.Scan {
	case st2110.Interlaced:
		raster.Rows, fields = raster.Rows/2, []int{int(c.index & 1)}
	case st2110.Segmented:
		fields = []int{0, 1}
	}
	for range raster.Rows {
		row := make([]byte, raster.RowBytes())
		for i := range row {
			row[i] = byte(c.random.Uint32())
		}
		picture.rows = append(picture.rows, row)
	}
	c.pictures = append(c.pictures, picture)
	for i, field := range fields {
		room := 0
		for row := i; row < raster.Rows; row += len(fields) {
			number := row / len(fields) * raster.GroupLines
			if c.frameRows {
				number = 2*number + field
			}
			for group := 0; group < raster.RowGroups; {
				if room == 0 || group == 0 && c.rowAligned {
					room, packets = c.groups(), append(packets, wirePacket{})
				}
				p, n := &packets[len(packets)-1], min(room, raster.RowGroups-group)
				p.rows = append(p.rows, st2110.RowHeader{Length: n * raster.GroupBytes, Field: field, Row: number, Offset: group * raster.GroupWidth})
				p.data = append(p.data, picture.rows[row][group*raster.GroupBytes:][:n*raster.GroupBytes]...)
				room, group = room-n, group+n
			}
		}
		packets[len(packets)-1].marker = true
	}
	return packets
}

// onLeg returns the packets as a leg delivers them after a delay.
func onLeg(packets []wirePacket, leg int, delay int64) []wirePacket {
	return change(packets, func(_ int, p *wirePacket) { p.leg, p.at = leg, p.at+delay })
}

func change(packets []wirePacket, edit func(i int, p *wirePacket)) []wirePacket {
	packets = slices.Clone(packets)
	for i := range packets {
		edit(i, &packets[i])
	}
	return packets
}

func without(packets []wirePacket, lost func(i int, p wirePacket) bool) (left []wirePacket) {
	for i, p := range packets {
		if !lost(i, p) {
			left = append(left, p)
		}
	}
	return left
}

func losing(packets []wirePacket, numbers ...int) []wirePacket {
	return without(packets, func(i int, _ wirePacket) bool { return slices.Contains(numbers, i) })
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
