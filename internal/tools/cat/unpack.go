package cat

import (
	"encoding/binary"

	"github.com/ingestd/ingestd/internal/engine/video/pixels"
)

const tenBits = 0x3ff

// lane moves the sample at one bit of a word to one of the four 16-bit lanes of another.
func lane(word uint64, bit, lane int) uint64 { return word >> bit & tenBits << (16 * lane) }

// unpackV210 takes six pixels from each 16 bytes:
//
//	bit   0    10   20   32   42   52
//	low   Cb0  Y0   Cr0  Y1   Cb1  Y2
//	high  Cr1  Y3   Cb2  Y4   Cr2  Y5
func unpackV210(to *lines, row []byte) {
	order := binary.LittleEndian
	y, cb, cr := to[upper], to[blue], to[red]
	groups := (len(cb) - 2) / 6 // chroma is stored a sample too far, which the next group overwrites
	for i := range groups {
		group := (*[16]byte)(row[16*i : 16*i+16 : 16*i+16])
		luma := (*[12]byte)(y[12*i : 12*i+12 : 12*i+12])
		low, high := order.Uint64(group[:]), order.Uint64(group[8:])
		order.PutUint64(luma[:], lane(low, 10, 0)|lane(low, 32, 1)|lane(low, 52, 2)|lane(high, 10, 3))
		order.PutUint32(luma[8:], uint32(lane(high, 32, 0)|lane(high, 52, 1)))
		order.PutUint64(cb[6*i:6*i+8:6*i+8], lane(low, 0, 0)|lane(low, 42, 1)|lane(high, 20, 2))
		order.PutUint64(cr[6*i:6*i+8:6*i+8], lane(low, 20, 0)|lane(high, 0, 1)|lane(high, 42, 2))
	}
	for x := 6 * groups; 2*x < len(y); x++ {
		order.PutUint16(y[2*x:], uint16(pixels.Sample(row, 2*x+1)))
		if x%2 == 0 {
			order.PutUint16(cb[x:], uint16(pixels.Sample(row, 2*x)))
			order.PutUint16(cr[x:], uint16(pixels.Sample(row, 2*x+2)))
		}
	}
}

// unpack422Depth10 takes Cb, Y, Cr and Y from each 5 bytes.
func unpack422Depth10(to *lines, row []byte) {
	order := binary.LittleEndian
	y, cb, cr := to[upper], to[blue], to[red]
	for i := range len(cb) / 2 {
		group := (*[5]byte)(row[5*i : 5*i+5 : 5*i+5])
		bits := uint64(binary.BigEndian.Uint32(group[:]))<<8 | uint64(group[4])
		order.PutUint32(y[4*i:4*i+4:4*i+4], uint32(lane(bits, 20, 0)|lane(bits, 0, 1)))
		order.PutUint16(cb[2*i:2*i+2:2*i+2], uint16(lane(bits, 30, 0)))
		order.PutUint16(cr[2*i:2*i+2:2*i+2], uint16(lane(bits, 10, 0)))
	}
}

// unpackAny reads a raw row of any sampling and depth, a line of one plane at a time.
func (p *planes) unpackAny(to *lines, row []byte) {
	depth := p.video.Depth
	var earlier [len(to)]int
	for place, line := range p.group {
		perGroup := 1
		if line == upper || line == lower {
			perGroup = p.across
		}
		out := to[line][min(len(to[line]), earlier[line]*p.sampleSize):]
		earlier[line]++
		if depth == 8 {
			for at, from := 0, place; at < len(out); at, from = at+perGroup, from+len(p.group) {
				out[at] = row[from]
			}
			continue
		}
		// A sample of 10, 12 or 16 bits starts at such a bit that two bytes hold it.
		for at, bit := 0, place*depth; at < len(out); at, bit = at+2*perGroup, bit+len(p.group)*depth {
			word := binary.BigEndian.Uint16(row[bit>>3:]) << (bit & 7)
			binary.LittleEndian.PutUint16(out[at:], word>>((16-depth)&15))
		}
	}
}
