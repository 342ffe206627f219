package replicate

import (
	"cmp"
	"fmt"
	"math/big"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

const (
	mediaV210Alpha = "video/v210a"
	// owner keeps a daemon that shares the domain from taking a received flow for one of its own.
	owner = "ingestd fabric receive"
)

// specOf works out the grains of the flow that a definition describes. keySize is the key plane's part of a slice.
func specOf(definition []byte) (spec grainpool.Spec, keySize int, err error) {
	d, err := grainpool.ParseDescription(definition)
	if err != nil {
		return spec, 0, err
	}
	v := d.Video
	if v.MediaType != grainpool.MediaV210 && v.MediaType != mediaV210Alpha && v.MediaType != grainpool.MediaRaw {
		return spec, 0, fmt.Errorf("its media_type is %s, and only video/v210, video/v210a and video/raw can be received", textfile.Excerpt(v.MediaType))
	}
	if v.FrameRate.Num < 1 || v.FrameRate.Den < 1 {
		return spec, 0, fmt.Errorf("its grain_rate, %d/%d, is not a frame rate", v.FrameRate.Num, v.FrameRate.Den)
	}
	rate := big.NewRat(v.FrameRate.Num, v.FrameRate.Den)
	v.FrameRate = grainpool.Rate{Num: rate.Num().Int64(), Den: rate.Denom().Int64()}
	format := st2110.Format{Width: v.Width, Height: v.Height, Rate: st2110.Rate(v.FrameRate), Sampling: v.Sampling, Depth: v.Depth}
	if v.MediaType != grainpool.MediaRaw {
		format.Sampling, format.Depth = "RGB", 10 // only the size is checked, and MXL allows an odd width
	}
	if v.Interlaced {
		format.Scan = st2110.Interlaced
	}
	raster, err := format.Raster()
	if err != nil {
		return spec, 0, err
	}
	rows, line := raster.Rows, raster.RowBytes()
	if v.MediaType == mediaV210Alpha {
		keySize = (v.Width + 2) / 3 * 4
	}
	if v.MediaType != grainpool.MediaRaw {
		line = pixels.V210Stride(v.Width) + keySize
	}
	if v.Interlaced {
		rows /= 2
	}
	return grainpool.Spec{
		ID: d.ID, Label: cmp.Or(d.Label, d.ID.String()), Owner: owner, Video: v,
		Slices: rows, SliceSize: line, CommitSlices: (rows + 7) / 8, Hugepages: grainpool.HugepagesPrefer,
	}, keySize, nil
}
