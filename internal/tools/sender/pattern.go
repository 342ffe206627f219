package sender

import (
	"bytes"
	"math/rand/v2"

	"github.com/ingestd/ingestd/internal/engine/video/pixels"
)

// strips is prime, so that rows a usual distance apart differ.
const strips = 61

// bars are 75% colour bars in BT.709: Y, Cb, Cr.
var bars = [8][3]uint64{
	{721, 512, 512}, {674, 176, 543}, {581, 589, 176}, {534, 253, 207},
	{251, 771, 817}, {204, 435, 848}, {111, 848, 481}, {64, 512, 512},
}

// Pattern is scrolling 4:2:2 10-bit colour bars with noise in the lowest bits, so
// that a packet in the wrong place or from the wrong picture shows in a comparison.
type Pattern struct {
	groups int
	rows   [strips][]byte // each is two rows long, and a picture is a window on it
}

// NewPattern returns the pattern for an even width.
func NewPattern(width int) *Pattern { return Camera(0).Pattern(width) }

// Pattern returns the camera's pictures, for an even width.
func (c Camera) Pattern(width int) *Pattern {
	p := &Pattern{groups: width / 2}
	noise := rand.New(rand.NewPCG(21, 10))
	for i := range p.rows {
		for group := range 2 * p.groups {
			bar := bars[group%p.groups*len(bars)/p.groups]
			bits := (bar[1]<<30 | bar[0]<<20 | bar[2]<<10 | bar[0]) ^ noise.Uint64()&(3<<30|3<<20|3<<10|3)
			bits ^= uint64(c & 3)
			p.rows[i] = append(p.rows[i], byte(bits>>32), byte(bits>>24), byte(bits>>16), byte(bits>>8), byte(bits))
		}
	}
	return p
}

// Row returns a row of the grain with an index, in wire format.
func (p *Pattern) Row(index uint64, row int) []byte {
	return p.rows[(index+uint64(row))%strips][index%uint64(p.groups)*5:][:p.groups*5]
}

// Matches reports whether a grain, in v210 or raw with so many rows, holds the picture of an index.
// It converts with the plain Go kernel, so it also checks the vector ones.
func (p *Pattern) Matches(index uint64, grain []byte, rows int, raw bool) bool {
	stride := len(grain) / rows
	expected := make([]byte, stride)
	for row := range rows {
		if raw {
			expected = p.Row(index, row)
		} else {
			pixels.ConvertRow(expected, p.Row(index, row))
		}
		if !bytes.Equal(grain[row*stride:][:stride], expected) {
			return false
		}
	}
	return true
}
