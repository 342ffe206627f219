package grainpool

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/internal/textfile"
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
)

// The bounds of Spec.Grains.
const (
	MinGrains = 2
	MaxGrains = 1024
)

const (
	tagGroupHint = "urn:x-nmos:tag:grouphint/v1.0"
	tagVersion   = "urn:x-ingestd:tag:format-version"
	tagOwner     = "urn:x-ingestd:tag:owner"
	// formatVersion changes when a release could not take over an earlier one's files.
	formatVersion = "1"
	// slotAlignment lets DPDK track a ring in 64 KiB steps. It keeps 48 bytes for each.
	slotAlignment = 64 << 10
)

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

// Spec describes a flow to create.
type Spec struct {
	ID    uuid.UUID
	Label string
	// Owner is free text kept in the flow's tags, by which a writer knows its own flows later.
	Owner string
	Video Video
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

func (s Spec) stride() int {
	unit := slotAlignment
	if s.wantsHugepages() {
		unit = vmem.HugePage
	}
	return vmem.RoundUp(payloadOffset+s.Slices*s.SliceSize, unit)
}

// RingSize is the memory that the flow's ring takes, in bytes.
func (s Spec) RingSize() int { return s.Grains * s.stride() }

func (s Spec) check() error {
	switch {
	case s.Label == "":
		return errors.New("a flow needs a label")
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

// definition is flow_def.json.
type definition struct {
	ID            string              `json:"id"`
	Label         string              `json:"label"`
	Description   string              `json:"description"`
	Parents       []string            `json:"parents"`
	Format        string              `json:"format"`
	MediaType     string              `json:"media_type"`
	Tags          map[string][]string `json:"tags"`
	GrainRate     fraction            `json:"grain_rate"`
	Width         int                 `json:"frame_width"`
	Height        int                 `json:"frame_height"`
	InterlaceMode string              `json:"interlace_mode"`
	Colorspace    string              `json:"colorspace"`
	Transfer      string              `json:"transfer_characteristic,omitempty"`
	Range         string              `json:"range,omitempty"`
	Sampling      string              `json:"sampling,omitempty"`
	Depth         int                 `json:"depth,omitempty"`
	Float         bool                `json:"float,omitempty"`
	Components    []component         `json:"components"`
}

type fraction struct {
	Num int64 `json:"numerator"`
	Den int64 `json:"denominator"`
}

type component struct {
	Name   string `json:"name"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	Depth  int    `json:"bit_depth"`
}

func (s Spec) definition() []byte {
	v := s.Video
	d := definition{
		ID: s.ID.String(), Label: s.Label, Description: s.Label, Parents: []string{},
		Format: "urn:x-nmos:format:video", MediaType: v.MediaType,
		Tags: map[string][]string{
			tagGroupHint: {strings.ReplaceAll(s.Label, ":", "_") + ":Video"}, // a colon would end the group's name
			tagVersion:   {formatVersion},
			tagOwner:     {s.Owner},
		},
		GrainRate: fraction(v.FrameRate), Width: v.Width, Height: v.Height, InterlaceMode: "progressive",
		Colorspace: v.Colorspace, Transfer: v.Transfer, Range: v.Range,
		Sampling: v.Sampling, Depth: v.Depth, Float: v.Float, Components: v.components(),
	}
	if v.Interlaced {
		d.InterlaceMode = "interlaced_tff"
	}
	text, _ := json.MarshalIndent(d, "", "  ") // strings and numbers always encode
	return append(text, '\n')
}

func (v Video) components() []component {
	system, ratio, _ := strings.Cut(v.Sampling, "-")
	names := map[string][]string{"RGB": {"R", "G", "B"}, "XYZ": {"X", "Y", "Z"}, "KEY": {"A"}, "ICtCp": {"I", "Ct", "Cp"}}[system]
	if names == nil {
		names = []string{"Y", "Cb", "Cr"}
	}
	var components []component
	for i, name := range names {
		c := component{name, v.Width, v.Height, v.Depth}
		if i > 0 && (ratio == "4:2:2" || ratio == "4:2:0") {
			c.Width /= 2
		}
		if i > 0 && ratio == "4:2:0" {
			c.Height /= 2
		}
		components = append(components, c)
	}
	return components
}

// Description is what a flow's flow_def.json says, whoever wrote it.
type Description struct {
	ID    uuid.UUID
	Label string
	Video Video
	// Version is the format version of a flow that this package made. It is empty for any other.
	Version string
	Owner   string
}

func readDescription(flowDir string) (Description, error) {
	path := filepath.Join(flowDir, definitionFile)
	text, err := textfile.Read(path)
	if err != nil {
		return Description{}, err
	}
	description, err := parseDescription(text)
	if err != nil {
		return description, fmt.Errorf("%s: %w", path, err)
	}
	return description, nil
}

func parseDescription(text []byte) (Description, error) {
	d := definition{GrainRate: fraction{Den: 1}, Sampling: "YCbCr-4:2:2", Depth: 10}
	if err := decodeJSON(textfile.Decode(text), &d); err != nil {
		return Description{}, fmt.Errorf("not an NMOS flow definition: %w", err)
	}
	id, err := uuid.Parse(d.ID)
	if err != nil {
		return Description{}, fmt.Errorf("its id %s is not a UUID", textfile.Excerpt(d.ID))
	}
	return Description{
		ID: id, Label: d.Label,
		Version: strings.Join(d.Tags[tagVersion], ""), Owner: strings.Join(d.Tags[tagOwner], ""),
		Video: Video{
			MediaType: d.MediaType, Width: d.Width, Height: d.Height, FrameRate: Rate(d.GrainRate),
			Interlaced: d.InterlaceMode == "interlaced_tff" || d.InterlaceMode == "interlaced_bff",
			Sampling:   d.Sampling, Depth: d.Depth, Float: d.Float,
			Colorspace: d.Colorspace, Transfer: d.Transfer, Range: d.Range,
		},
	}, nil
}
