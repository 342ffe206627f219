package replicate

import (
	"cmp"
	"errors"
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

// specOf works out the flow that a definition describes, but for the length and layout of its ring.
// keySize is the key plane's part of a slice.
func specOf(definition []byte) (spec grainpool.Spec, keySize int, err error) {
	d, err := grainpool.ParseDescription(definition)
	if err != nil {
		return spec, 0, err
	}
	spec = grainpool.Spec{ID: d.ID, Label: cmp.Or(d.Label, d.ID.String()), Owner: owner, GroupHint: d.GroupHint, Video: d.Video}
	switch d.Video.MediaType {
	case grainpool.MediaAudio:
		spec.Audio = d.Audio
		if d.Audio.SampleRate < 1 || d.Audio.Channels < 1 {
			err = errors.New("it needs the format urn:x-nmos:format:audio, a sample_rate that is a whole number, and a channel_count")
		}
	case grainpool.MediaData:
		spec.Slices = grainpool.DataGrainSize
		spec.SliceSize = 1
		spec.Video.FrameRate, err = lowestTerms(d.Video.FrameRate)
	case grainpool.MediaV210, mediaV210Alpha, grainpool.MediaRaw:
		keySize, err = shapePictures(&spec)
	default:
		err = fmt.Errorf("its media_type is %s, and only video/v210, video/v210a, video/raw, video/smpte291 and audio/float32 can be received",
			textfile.Excerpt(d.Video.MediaType))
	}
	return spec, keySize, err
}

func lowestTerms(rate grainpool.Rate) (grainpool.Rate, error) {
	if rate.Num < 1 || rate.Den < 1 {
		return rate, fmt.Errorf("its grain_rate, %d/%d, is not a frame rate", rate.Num, rate.Den)
	}
	lowest := big.NewRat(rate.Num, rate.Den)
	return grainpool.Rate{Num: lowest.Num().Int64(), Den: lowest.Denom().Int64()}, nil
}

func shapePictures(spec *grainpool.Spec) (keySize int, err error) {
	v := &spec.Video
	if v.FrameRate, err = lowestTerms(v.FrameRate); err != nil {
		return 0, err
	}
	format := st2110.Format{Width: v.Width, Height: v.Height, Rate: st2110.Rate(v.FrameRate), Sampling: v.Sampling, Depth: v.Depth}
	if v.MediaType != grainpool.MediaRaw {
		format.Sampling, format.Depth = "RGB", 10 // only the size is checked, and MXL allows an odd width
	}
	if v.Interlaced {
		format.Scan = st2110.Interlaced
	}
	raster, err := format.Raster()
	if err != nil {
		return 0, err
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
	spec.Slices = rows
	spec.SliceSize = line
	spec.CommitSlices = (rows + 7) / 8
	spec.Hugepages = grainpool.HugepagesPrefer
	return keySize, nil
}

// sizeRing gives a spec the ring that the options and the domain ask for.
func sizeRing(spec *grainpool.Spec, o ReceiveOptions) error {
	if spec.Audio.Channels == 0 {
		spec.Layout = cmp.Or(o.Layout, o.Domain.DefaultLayout())
		spec.Grains = cmp.Or(o.Grains, o.Domain.DefaultGrains(spec.Video.GrainRate()))
		return nil
	}
	if o.Layout != "" || o.Grains != 0 {
		return errors.New("an audio flow has no grains or layout: leave them out, and its ring follows the domain's history duration")
	}
	spec.Audio.Length = o.Domain.DefaultSamples(spec.Audio.SampleRate)
	return nil
}
