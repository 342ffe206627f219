package pixels

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/ingestd/ingestd/st2110"
)

// Layout maps wire rows onto the rows of a grain.
type Layout struct {
	// Stride is the distance between rows in the grain.
	Stride int

	seamless   bool   // rows have no padding
	rowBytes   int    // a row on the wire
	wireLine   int    // wire bytes that make one line in the grain
	perLine    uint64 // 1<<perLineShift / wireLine, rounded up
	depth      int    // bits a sample on the wire; 0 when bytes are stored as they come
	write      jobFunc
	conversion int
	kernel     *Kernel
}

// The conversions, each of which has a function in a Kernel.
const (
	unchanged = iota
	from10Bits
	from8Bits
	conversions
)

const perLineShift = 38

// V210Stride is the length of a v210 row.
func V210Stride(width int) int { return (width + 47) / 48 * 128 }

// CheckV210 refuses a format that v210 cannot hold.
func CheckV210(format st2110.Format) error {
	if !strings.HasSuffix(format.Sampling, "-4:2:2") || !strings.HasPrefix(format.Sampling, "YCbCr") || format.Depth > 10 {
		return fmt.Errorf("%s at %d bits cannot be stored as v210, which holds YCbCr-4:2:2 at 8 or 10 bits: choose payload raw to keep the wire's pixels", format.Sampling, format.Depth)
	}
	return nil
}

// NewLayout returns the layout of a format, stored as v210 or, if raw, unchanged.
func NewLayout(kernel *Kernel, format st2110.Format, raw bool) (*Layout, error) {
	raster, err := format.Raster()
	if err != nil {
		return nil, err
	}
	l := &Layout{Stride: raster.RowBytes(), rowBytes: raster.RowBytes(), seamless: true, wireLine: LineBytes, write: kernel.copy, kernel: kernel}
	if !raw {
		if err := CheckV210(format); err != nil {
			return nil, err
		}
		l.Stride, l.wireLine, l.depth, l.write = V210Stride(format.Width), 6*format.Depth, format.Depth, kernel.from10
		if l.seamless, l.conversion = format.Width%48 == 0, from10Bits; format.Depth == 8 {
			l.write, l.conversion = kernel.from8, from8Bits
		}
	}
	l.perLine = (1<<perLineShift-1)/uint64(l.wireLine) + 1
	return l, nil
}

// From returns the layout that stores a format of another depth in the same grains.
func (l *Layout) From(format st2110.Format) (*Layout, error) {
	other, err := NewLayout(l.kernel, format, l.depth == 0)
	if err == nil && other.Stride != l.Stride {
		return nil, fmt.Errorf("%s does not fit the flow's grains", format)
	}
	return other, err
}

// lines is the whole lines in a count of wire bytes below 2^30. A division would be slower.
func (l *Layout) lines(wireBytes int) int { return int(uint64(wireBytes) * l.perLine >> perLineShift) }

// samples converts a count of wire bytes, which is whole pixel groups, to samples.
func (l *Layout) samples(wireBytes int) int { return wireBytes * 8 / l.depth }

// wireSample returns sample i of src at 10 bits.
func (l *Layout) wireSample(src []byte, i int) uint32 {
	if l.depth == 8 {
		return uint32(src[i]) << 2
	}
	bit := i * 10
	return uint32(binary.BigEndian.Uint16(src[bit/8:])) >> (6 - bit%8) & 0x3ff
}

// Sample returns sample i of a v210 row, in wire order: Cb Y Cr Y.
func Sample(row []byte, i int) uint32 {
	return binary.LittleEndian.Uint32(row[i/3*4:]) >> (i % 3 * 10) & 0x3ff
}

func setSample(row []byte, i int, value uint32) {
	word, shift := row[i/3*4:], i%3*10
	binary.LittleEndian.PutUint32(word, binary.LittleEndian.Uint32(word)&^(0x3ff<<shift)|value<<shift)
}

// merge stores src, which starts offset wire bytes into a row or line, and
// leaves its neighbours as they are, even those that share a v210 word.
func (l *Layout) merge(dst []byte, offset int, src []byte) {
	if l.depth == 0 {
		copy(dst[offset:], src)
		return
	}
	first := l.samples(offset)
	for i := range l.samples(len(src)) {
		setSample(dst, first+i, l.wireSample(src, i))
	}
}
