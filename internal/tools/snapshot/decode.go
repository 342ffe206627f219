package snapshot

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"strings"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/st2110"
)

// decoder gives 8-bit RGB for a look at the picture. It applies the matrix and
// range, but no transfer function or gamut conversion.
type decoder struct {
	video  grainpool.Video
	stride int
	lines  int // picture lines in a stored row
	kr, kb float64
}

func newDecoder(info grainpool.Info) (*decoder, error) {
	v := info.Video
	d := &decoder{video: v, stride: info.SliceSize, kr: 0.2126, kb: 0.0722}
	switch v.Colorspace {
	case "BT601":
		d.kr, d.kb = 0.299, 0.114
	case "BT2020", "BT2100":
		d.kr, d.kb = 0.2627, 0.0593
	}
	raster, err := st2110.Format{Width: v.Width, Height: v.Height, Rate: st2110.Rate{Num: 1, Den: 1}, Sampling: v.Sampling, Depth: v.Depth}.Raster()
	if err != nil {
		return nil, fmt.Errorf("its definition is wrong: %w", err)
	}
	rowBytes, rows := raster.RowBytes(), raster.Rows
	switch {
	case strings.HasPrefix(v.MediaType, grainpool.MediaV210) && v.Sampling == "YCbCr-4:2:2":
		rowBytes, d.video.Depth = pixels.V210Stride(v.Width), 10
	case v.MediaType != grainpool.MediaRaw || v.Float:
		return nil, fmt.Errorf("its pictures are %q, and only v210 and raw integer samples can be shown", v.MediaType)
	}
	if v.Interlaced {
		rows = (rows + 1) / 2
	}
	if d.lines = raster.GroupLines; info.SliceSize < rowBytes || info.Slices < rows {
		return nil, fmt.Errorf("its grains are too small for the %dx%d of its definition", v.Width, v.Height)
	}
	return d, nil
}

func (d *decoder) sample(row []byte, i int) float64 {
	if d.video.MediaType != grainpool.MediaRaw {
		return float64(pixels.Sample(row, i))
	}
	first, end, bits := i*d.video.Depth, (i+1)*d.video.Depth, 0
	for _, b := range row[first/8 : (end+7)/8] {
		bits = bits<<8 | int(b)
	}
	return float64(bits >> (-end & 7) & (1<<d.video.Depth - 1))
}

// level scales a luma or RGB sample to 0..1, and chroma a colour difference to ±0.5.
func (d *decoder) level(value float64) float64 {
	if strings.HasPrefix(d.video.Range, "FULL") {
		return value / float64(int(1)<<d.video.Depth-1)
	}
	return (math.Ldexp(value, 8-d.video.Depth) - 16) / 219
}

func (d *decoder) chroma(value float64) float64 {
	if strings.HasPrefix(d.video.Range, "FULL") {
		return math.Ldexp(value, -d.video.Depth) - 0.5
	}
	return (math.Ldexp(value, 8-d.video.Depth) - 128) / 224
}

// pixel reads column x of a row. line is 1 for the lower line of a 4:2:0 row.
func (d *decoder) pixel(row []byte, x, line int) (r, g, b float64) {
	var y, cb, cr int
	switch _, ratio, _ := strings.Cut(d.video.Sampling, "-"); {
	case ratio == "4:2:2":
		y, cb, cr = 2*x+1, x/2*4, x/2*4+2
	case ratio == "4:2:0":
		y, cb, cr = x/2*6+2*line+x%2, x/2*6+4, x/2*6+5
	case ratio == "4:4:4":
		y, cb, cr = 3*x+1, 3*x, 3*x+2
	case d.video.Sampling == "KEY":
		key := d.level(d.sample(row, x))
		return key, key, key
	default:
		return d.level(d.sample(row, 3*x)), d.level(d.sample(row, 3*x+1)), d.level(d.sample(row, 3*x+2))
	}
	luma := d.level(d.sample(row, y))
	r, b = luma+2*(1-d.kr)*d.chroma(d.sample(row, cr)), luma+2*(1-d.kb)*d.chroma(d.sample(row, cb))
	return r, (luma - d.kr*r - d.kb*b) / (1 - d.kr - d.kb), b
}

// image weaves two fields. For progressive video both are the same grain.
func (d *decoder) image(first, second []byte) image.Image {
	out := image.NewRGBA(image.Rect(0, 0, d.video.Width, d.video.Height))
	byteOf := func(value float64) uint8 { return uint8(math.Round(255 * min(1, max(0, value)))) }
	for y := range d.video.Height {
		row := y / d.lines
		if d.video.Interlaced {
			row /= 2
		}
		stored := [2][]byte{first, second}[y%2][row*d.stride:]
		for x := range d.video.Width {
			r, g, b := d.pixel(stored, x, y%d.lines)
			out.SetRGBA(x, y, color.RGBA{byteOf(r), byteOf(g), byteOf(b), 255})
		}
	}
	return out
}
