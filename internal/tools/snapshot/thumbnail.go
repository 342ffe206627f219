package snapshot

import (
	"encoding/binary"
	"image"
	"math"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/grainpool"
)

// fraction is the bits after the point in a Thumbnailer's matrix.
const fraction = 24

// Thumbnailer makes small pictures in the colours of a snapshot, and reads only the pixels that they show.
type Thumbnailer struct {
	decoder *decoder
	size    image.Point
	// columns has the three samples of each pixel of a thumbnail's row.
	columns [][3]place
	// matrix has, for red, green and blue, the weight of each sample and then an offset.
	matrix [3][4]int64
}

// place is where a sample lies in a row: in the 32 bits at an offset, above so many bits.
type place struct{ offset, shift uint32 }

// NewThumbnailer fits a flow's pictures into a box. It does not enlarge them.
func NewThumbnailer(info grainpool.Info, box image.Point) (*Thumbnailer, error) {
	d, err := newDecoder(info)
	if err != nil {
		return nil, err
	}
	width, height := float64(d.video.Width), float64(d.video.Height)
	scale := min(1, float64(box.X)/width, float64(box.Y)/height)
	t := &Thumbnailer{decoder: d, size: image.Pt(int(max(1, math.Round(width*scale))), int(max(1, math.Round(height*scale))))}
	for x := range t.size.X {
		var places [3]place
		for i, sample := range samplesOf(d.video.Sampling, middle(x, t.size.X, d.video.Width)) {
			places[i] = t.locate(sample)
		}
		t.columns = append(t.columns, places)
	}
	t.fillMatrix()
	return t, nil
}

// middle is the pixel, of so many, that lies at the middle of part i of n.
func middle(i, n, pixels int) int { return (2*i + 1) * pixels / (2 * n) }

// samplesOf numbers Y, Cb and Cr, or R, G and B, of column x. For 4:2:0 they are of the upper line.
func samplesOf(sampling string, x int) [3]int {
	switch _, ratio, _ := strings.Cut(sampling, "-"); {
	case ratio == "4:2:2":
		return [3]int{2*x + 1, x / 2 * 4, x/2*4 + 2}
	case ratio == "4:2:0":
		return [3]int{x/2*6 + x%2, x/2*6 + 4, x/2*6 + 5}
	case ratio == "4:4:4":
		return [3]int{3*x + 1, 3 * x, 3*x + 2}
	case sampling == "KEY":
		return [3]int{x, x, x}
	}
	return [3]int{3 * x, 3*x + 1, 3*x + 2}
}

func (t *Thumbnailer) isRaw() bool { return t.decoder.video.MediaType == grainpool.MediaRaw }

func (t *Thumbnailer) locate(sample int) place {
	if !t.isRaw() {
		return place{uint32(sample / 3 * 4), uint32(sample % 3 * 10)}
	}
	// The word ends with the sample's last byte, unless it would then start before the row.
	end := (sample + 1) * t.decoder.video.Depth
	offset := max(0, (end+7)/8-4)
	return place{uint32(offset), uint32(8*offset + 32 - end)}
}

// fillMatrix uses that a colour is linear in its samples.
func (t *Thumbnailer) fillMatrix() {
	d := t.decoder
	colour := func(samples [3]float64) [3]float64 {
		if !strings.Contains(d.video.Sampling, "-") {
			return [3]float64{d.level(samples[0]), d.level(samples[1]), d.level(samples[2])}
		}
		luma := d.level(samples[0])
		blue := luma + 2*(1-d.kb)*d.chroma(samples[1])
		red := luma + 2*(1-d.kr)*d.chroma(samples[2])
		return [3]float64{red, (luma - d.kr*red - d.kb*blue) / (1 - d.kr - d.kb), blue}
	}
	fixed := func(value float64) int64 { return int64(math.Round(255 * value * (1 << fraction))) }
	for primary, origin := range colour([3]float64{}) {
		for i := range 3 {
			var unit [3]float64
			unit[i] = 1
			t.matrix[primary][i] = fixed(colour(unit)[primary] - origin)
		}
		t.matrix[primary][3] = fixed(origin) + 1<<(fraction-1)
	}
}

// Draw replaces out with a grain's thumbnail, and reuses its memory. A field is shown at the height of its frame.
func (t *Thumbnailer) Draw(out *image.RGBA, grain []byte) {
	out.Rect = image.Rectangle{Max: t.size}
	out.Stride = 4 * t.size.X
	out.Pix = slices.Grow(out.Pix[:0], out.Stride*t.size.Y)[:out.Stride*t.size.Y]
	d := t.decoder
	rows := d.video.Height / d.lines
	if d.video.Interlaced {
		rows = max(1, rows/2)
	}
	for y := range t.size.Y {
		t.drawRow(out.Pix[y*out.Stride:][:out.Stride], grain[middle(y, t.size.Y, rows)*d.stride:])
	}
}

func (t *Thumbnailer) drawRow(out, row []byte) {
	isRaw := t.isRaw()
	mask := uint32(1)<<t.decoder.video.Depth - 1
	if len(row) < 4 {
		row = append(slices.Clone(row), 0, 0, 0)
	}
	sample := func(at place) int64 {
		word := binary.LittleEndian.Uint32(row[at.offset:])
		if isRaw {
			word = binary.BigEndian.Uint32(row[at.offset:])
		}
		return int64(word >> (at.shift & 31) & mask)
	}
	for x := range t.columns {
		places := &t.columns[x]
		a, b, c := sample(places[0]), sample(places[1]), sample(places[2])
		primary := func(weights *[4]int64) byte {
			return byte(min(max((weights[0]*a+weights[1]*b+weights[2]*c+weights[3])>>fraction, 0), 255))
		}
		*(*[4]byte)(out[4*x:]) = [4]byte{primary(&t.matrix[0]), primary(&t.matrix[1]), primary(&t.matrix[2]), 255}
	}
}
