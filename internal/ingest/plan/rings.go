package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	// audioSkewOnOneLeg covers the jitter of software senders, and is all that a lost packet delays the head by.
	audioSkewOnOneLeg = 20 * time.Millisecond
	// audioHeadroom is what the writer's half of an audio ring holds beyond max_skew.
	audioHeadroom = 100 * time.Millisecond
	// audioLengthStep is the MXL SDK's.
	audioLengthStep = 1024
)

func (f *Flow) planVideo(domain *grainpool.Domain, hugepageDir string) (err error) {
	format := f.Stream.Format
	if f.Raster, err = format.Raster(); err != nil {
		return err
	}
	video := grainpool.Video{
		MediaType: grainpool.MediaRaw, Width: format.Width, Height: format.Height, FrameRate: grainpool.Rate(format.Rate),
		Interlaced: format.Scan == st2110.Interlaced, Sampling: format.Sampling, Depth: format.Depth, Float: format.Float,
		Colorspace: format.Colorimetry, Transfer: format.Transfer, Range: format.Range,
	}
	spec := &f.Spec
	spec.Slices = f.Raster.Rows
	spec.SliceSize = f.Raster.RowBytes()
	if !f.Raw() {
		if err := pixels.CheckV210(format); err != nil {
			return err
		}
		video.MediaType = grainpool.MediaV210
		video.Depth = 10
		spec.SliceSize = pixels.V210Stride(format.Width)
	}
	if video.Interlaced {
		spec.Slices /= 2
	}
	spec.Video = video
	spec.CommitSlices = min(cmp.Or(f.SliceRows, (spec.Slices+7)/8), spec.Slices)
	spec.Hugepages = map[string]grainpool.Hugepages{"prefer": grainpool.HugepagesPrefer, "require": grainpool.HugepagesRequire}[f.Hugepages]
	spec.HugepageDir = hugepageDir
	if doubt := doubtAboutInterlace(format); doubt != "" {
		f.Notes = append(f.Notes, doubt)
	}
	return f.chooseGrains(domain)
}

func (f *Flow) planData(domain *grainpool.Domain) error {
	format := f.Stream.Format
	f.Spec.Video = grainpool.Video{MediaType: grainpool.MediaData, FrameRate: grainpool.Rate(format.Rate), Interlaced: format.Scan == st2110.Interlaced}
	f.Spec.Slices = grainpool.DataGrainSize
	f.Spec.SliceSize = 1
	return f.chooseGrains(domain)
}

// planAudio sizes the ring for two legs, so that readers keep it when a leg comes or goes.
func (f *Flow) planAudio(domain *grainpool.Domain) error {
	format := f.Stream.Audio
	if err := format.Check(); err != nil {
		return err
	}
	half := int(((f.Options.MaxSkew+audioHeadroom)*time.Duration(format.SampleRate) + time.Second - 1) / time.Second)
	f.Spec.Audio = grainpool.Audio{
		SampleRate: format.SampleRate, Channels: format.Channels, ChannelOrder: f.Stream.ChannelOrder,
		Length: max(domain.DefaultSamples(format.SampleRate), vmem.RoundUp(2*half, audioLengthStep)),
	}
	return nil
}

// skewFor is how long a hole waits with a number of legs.
func (f *Flow) skewFor(legs int) time.Duration {
	isDefault := !f.MaxSkewSet && f.Options.MaxSkew == config.DefaultOptions().MaxSkew
	if f.Stream.Media == sdp.Audio && legs < 2 && isDefault {
		return audioSkewOnOneLeg
	}
	return f.Options.MaxSkew
}

func (f *Flow) chooseGrains(domain *grainpool.Domain) error {
	rate := f.Spec.Video.GrainRate()
	perGrain := rate.Den * 1e9
	forTwoLegs := int((int64(f.MaxSkew)*rate.Num+perGrain-1)/perGrain) + 3
	least := grainpool.MinGrains
	usual := domain.DefaultGrains(rate)
	who := "two legs"
	switch {
	case len(f.Stream.Legs) == 2:
		least = forTwoLegs
	case f.HasFormat():
		least = forTwoLegs
		who = "a ring made by format has room for two legs, which"
	case f.Stream.MissingLeg != 0:
		usual = max(usual, forTwoLegs) // so that readers keep the ring when a leg goes or comes back
	}
	f.Spec.Layout = cmp.Or(f.Layout, domain.DefaultLayout())
	f.Spec.Grains = cmp.Or(f.Grains, max(usual, least))
	switch {
	case f.Spec.Grains < least:
		return fmt.Errorf("grains is %d, but %s with max_skew %s need at least %d: raise grains, or lower max_skew", f.Grains, who, f.MaxSkew, least)
	case f.Spec.Grains > grainpool.MaxGrains:
		return fmt.Errorf("the domain's history duration makes %d grains, and the limit is %d: set grains, or shorten it", f.Spec.Grains, grainpool.MaxGrains)
	}
	return nil
}

// SameRing reports whether two plans differ in their source at most. The source has the audio's encoding and
// channel order, and under format an 8-bit depth.
// Options count by what they came to: a default that is written out changes nothing.
func SameRing(a, b Flow) bool {
	a.Spec.Audio.ChannelOrder = b.Spec.Audio.ChannelOrder
	if a.Stream == nil || b.Stream == nil || a.Spec != b.Spec || a.Group != b.Group {
		return false
	}
	formatA, formatB := a.Stream.Format, b.Stream.Format
	if a.HasFormat() && b.HasFormat() {
		formatA.Depth = formatB.Depth // the spec has the depth that is stored
	}
	sameSkew := a.skewFor(1) == b.skewFor(1) && a.skewFor(2) == b.skewFor(2)
	return formatA == formatB && sameSkew && a.OnLoss == b.OnLoss && a.MaxConceal == b.MaxConceal && a.ZeroCopy == b.ZeroCopy
}
