package cat

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/st2110"
)

// The lines that a stored row fills. Only 4:2:0 has a lower one.
const (
	upper = iota
	lower
	blue
	red
)

type lines [4][]byte

// subsampling is a YUV4MPEG2 layout, and the pixel group of ST 2110-20 that fills it.
type subsampling struct {
	name string
	// group has the line of each sample. It covers so many pixels across and down.
	group        []int
	across, down int
}

var subsamplings = map[string]subsampling{
	"4:4:4": {"444", []int{blue, upper, red}, 1, 1},
	"4:2:2": {"422", []int{blue, upper, red, upper}, 2, 1},
	"4:2:0": {"420", []int{upper, upper, lower, lower, blue, red}, 2, 2},
	"KEY":   {"mono", []int{upper}, 1, 1},
}

// planes lays out a frame as Y, Cb and Cr. A sample of over 8 bits is in the low bits of two bytes, low byte first.
type planes struct {
	subsampling
	video  grainpool.Video
	fields int
	// stride is of a grain's rows, of which a frame has so many.
	stride, rows int
	// The bytes of a sample, and of a line.
	sampleSize, lumaLine, chromaLine int
	unpackRow                        func(to *lines, row []byte)
}

func newPlanes(info grainpool.Info) (*planes, error) {
	video := info.Video
	isV210 := strings.HasPrefix(video.MediaType, grainpool.MediaV210)
	if isV210 {
		video.Sampling = "YCbCr-4:2:2"
		video.Depth = 10
	}
	layout, isKnown := subsamplings[video.Sampling[strings.LastIndex(video.Sampling, "-")+1:]]
	switch {
	case !isV210 && video.MediaType != grainpool.MediaRaw:
		return nil, fmt.Errorf("its pictures are %q, and neither v210 nor raw", video.MediaType)
	case video.Float:
		return nil, errors.New("that has no floating-point samples")
	case !isKnown:
		return nil, fmt.Errorf("that has no %s; \"ingestd snapshot\" saves one picture", video.Sampling)
	case video.FrameRate.Num <= 0 || video.FrameRate.Den <= 0 || max(video.FrameRate.Num, video.FrameRate.Den) > math.MaxInt32:
		return nil, errors.New("its definition has no frame rate")
	}
	format := st2110.Format{Width: video.Width, Height: video.Height, Rate: st2110.Rate{Num: 1, Den: 1}, Sampling: video.Sampling, Depth: video.Depth}
	raster, err := format.Raster()
	if err != nil {
		return nil, fmt.Errorf("its definition is wrong: %w", err)
	}
	p := &planes{subsampling: layout, video: video, fields: 1, stride: info.SliceSize, rows: raster.Rows, sampleSize: (video.Depth + 7) / 8}
	if video.Interlaced {
		p.fields = 2
	}
	p.lumaLine = video.Width * p.sampleSize
	if video.Sampling != "KEY" {
		p.chromaLine = (video.Width + p.across - 1) / p.across * p.sampleSize
	}
	rowBytes := raster.RowBytes()
	switch {
	case isV210:
		rowBytes = pixels.V210Stride(video.Width)
		p.unpackRow = unpackV210
	case layout.name == "422" && video.Depth == 10 && video.Width%2 == 0:
		p.unpackRow = unpack422Depth10
	default:
		p.unpackRow = p.unpackAny
	}
	if p.stride < rowBytes || info.Slices*p.fields < p.rows {
		return nil, fmt.Errorf("its grains are too small for the %dx%d of its definition", video.Width, video.Height)
	}
	return p, nil
}

// name is the colour space in a YUV4MPEG2 header.
func (p *planes) name() string {
	name := p.subsampling.name
	switch {
	case p.video.Depth == 8 && name == "420":
		return "420mpeg2"
	case p.video.Depth == 8:
		return name
	case name == "mono":
		return fmt.Sprint(name, p.video.Depth)
	}
	return fmt.Sprint(name, "p", p.video.Depth)
}

func (p *planes) lumaSize() int { return p.lumaLine * p.video.Height }

func (p *planes) size() int { return p.lumaSize() + 2*p.chromaLine*p.rows }

// unpack puts a grain into its lines of a frame. field is 0 unless the grain is the second of two.
func (p *planes) unpack(frame, grain []byte, field int) {
	luma, chroma := frame[:p.lumaSize()], frame[p.lumaSize():]
	lumaAt := func(line int) []byte {
		if line >= p.video.Height {
			return nil
		}
		return luma[line*p.lumaLine:][:p.lumaLine]
	}
	var to lines
	for stored, row := 0, field; row < p.rows; stored, row = stored+1, row+p.fields {
		line := stored*p.down*p.fields + field
		to[upper] = lumaAt(line)
		to[lower] = lumaAt(line + p.fields)
		to[blue] = chroma[row*p.chromaLine:][:p.chromaLine]
		to[red] = chroma[(p.rows+row)*p.chromaLine:][:p.chromaLine]
		p.unpackRow(&to, grain[stored*p.stride:][:p.stride])
	}
}

func (p *planes) paintBlack(frame []byte) {
	black := 16 << (p.video.Depth - 8)
	if strings.HasPrefix(p.video.Range, "FULL") {
		black = 0
	}
	paint := func(plane []byte, value int) {
		sample := binary.LittleEndian.AppendUint16(nil, uint16(value))[:p.sampleSize]
		for done := copy(plane, sample); done < len(plane); {
			done += copy(plane[done:], plane[:done])
		}
	}
	paint(frame[:p.lumaSize()], black)
	paint(frame[p.lumaSize():], 1<<(p.video.Depth-1))
}
