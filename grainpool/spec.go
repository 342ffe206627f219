package grainpool

import (
	"errors"
	"fmt"
	"os"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// Layout is how a ring's slots are kept in files. Either way the writer sees one address range.
type Layout string

// The layouts.
const (
	// Files has one grains/data.N for each slot. Every MXL release reads it.
	Files Layout = "files"
	// Pool has all slots in grains/pool.data.
	Pool Layout = "pool"
)

// The media types that this package writes.
const (
	MediaV210 = "video/v210"
	MediaRaw  = "video/raw"
	// MediaData is ancillary data: RFC 8331 from its Length field on, in a grain for each frame or field.
	MediaData  = "video/smpte291"
	MediaAudio = "audio/float32"
)

// The bounds of Spec.Grains.
const (
	MinGrains = 2
	MaxGrains = 1024
)

// DataGrainSize is the payload of a data grain in bytes. MXL counts each byte as a slice.
const DataGrainSize = 4096

// slotAlignment lets DPDK track a ring in 64 KiB steps. It keeps 48 bytes for each.
const slotAlignment = 64 << 10

// Video describes the pictures of a flow, in the terms of NMOS.
type Video struct {
	MediaType     string
	Width, Height int  // of a frame
	FrameRate     Rate // in lowest terms
	// Interlaced flows hold one field in each grain, at twice FrameRate.
	Interlaced bool
	Sampling   string // "YCbCr-4:2:2"
	Depth      int    // bits a sample, as stored
	Float      bool
	Colorspace string // "BT709"
	Transfer   string // "SDR"
	Range      string // "NARROW"
}

// GrainRate is the rate of grains: of fields, where the video is interlaced.
func (v Video) GrainRate() Rate {
	rate := v.FrameRate
	switch {
	case !v.Interlaced:
	case rate.Den%2 == 0:
		rate.Den /= 2
	default:
		rate.Num *= 2
	}
	return rate
}

// Spec describes a flow to create. It is an audio flow if Audio has Channels, and then Video, the
// slices, Grains and Layout do not count. It is a data flow if Video.MediaType is MediaData: that takes
// FrameRate, Interlaced and DataGrainSize slices of 1 byte. Only video takes hugepages.
type Spec struct {
	ID    uuid.UUID
	Label string
	// Owner is free text kept in the flow's tags, by which a writer knows its own flows later.
	Owner string
	// GroupHint is NMOS's "group:role". If it is empty, the label is the group and the format the role.
	GroupHint string
	Video     Video
	Audio     Audio
	// A grain is Slices slices of SliceSize bytes each.
	Slices, SliceSize int
	// CommitSlices tells readers how many slices come at once. 0 means all.
	CommitSlices int
	Grains       int
	Layout       Layout
	Hugepages    Hugepages
	// HugepageDir, if set, is a directory on hugetlbfs. Grain files are then links into it.
	HugepageDir string
}

func (s Spec) format() format {
	switch {
	case s.Audio.Channels > 0:
		return formatAudio
	case s.Video.MediaType == MediaData:
		return formatData
	}
	return formatVideo
}

func (s Spec) stride() int {
	unit := slotAlignment
	switch {
	case s.format() == formatData:
		unit = os.Getpagesize()
	case s.wantsHugepages():
		unit = vmem.HugePage
	}
	return vmem.RoundUp(payloadOffset+s.Slices*s.SliceSize, unit)
}

// RingSize is the memory that the flow's ring takes, in bytes.
func (s Spec) RingSize() int {
	if s.format() == formatAudio {
		return s.Audio.size()
	}
	return s.Grains * s.stride()
}

func (s Spec) check() error {
	switch {
	case s.Label == "":
		return errors.New("a flow needs a label")
	case s.format() == formatAudio:
		return s.Audio.check()
	case s.format() == formatData && (s.Slices != DataGrainSize || s.SliceSize != 1):
		return fmt.Errorf("a data grain is %d slices of 1 byte, not %d of %d", DataGrainSize, s.Slices, s.SliceSize)
	case !s.Video.FrameRate.valid() || !s.Video.GrainRate().valid():
		return fmt.Errorf("%d/%d is not a frame rate", s.Video.FrameRate.Num, s.Video.FrameRate.Den)
	case s.Slices < 1 || s.Slices > 0xffff || s.SliceSize < 1 || s.SliceSize > (1<<32-1)/s.Slices:
		return fmt.Errorf("%d slices of %d bytes do not make a grain", s.Slices, s.SliceSize)
	case s.Grains < MinGrains || s.Grains > MaxGrains:
		return fmt.Errorf("%d grains is outside %d to %d", s.Grains, MinGrains, MaxGrains)
	case s.Layout != Files && s.Layout != Pool:
		return fmt.Errorf("layout %q is neither files nor pool", s.Layout)
	}
	return nil
}
