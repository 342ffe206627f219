// Package plan works out the ring that a configured flow gets. It creates nothing.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Flow is a flow with every default filled in.
type Flow struct {
	config.Flow
	Spec   grainpool.Spec
	Raster st2110.Raster
	// Notes are the SDP's warnings and what was skipped.
	Notes []string
}

// Raw reports whether grains keep the wire's pixel groups.
func (f *Flow) Raw() bool { return f.Payload == "raw" }

// WhyNoPlacement says what in the flow itself rules out zero_copy, or is empty.
func (f *Flow) WhyNoPlacement() string {
	switch {
	case !f.Raw():
		return "v210 has to be converted by the CPU; zero_copy needs payload raw"
	case len(f.Stream.Legs) > 1:
		return "two legs would both write each place"
	case f.OnLoss == "conceal":
		return "on_loss conceal writes to places that the NIC may still hold"
	case f.Stream.Format.Scan == st2110.Segmented:
		return "the rows of a PsF segment do not lie together in the grain"
	}
	return ""
}

// Doubts are the Notes, and an option that the flow itself rules out.
func (f *Flow) Doubts() []string {
	doubts := append([]string{}, f.Notes...)
	if reason := f.WhyNoPlacement(); f.ZeroCopy && reason != "" {
		doubts = append(doubts, "zero_copy is not possible, so the flow will take the direct path: "+reason)
	}
	return doubts
}

// BitRate is the bits of picture that one leg carries in a second.
func (f *Flow) BitRate() float64 {
	rate := f.Stream.Format.Rate
	return 8 * float64(f.Raster.RowBytes()*f.Raster.Rows) * float64(rate.Num) / float64(rate.Den)
}

// All plans every flow of a config. owner is the tag by which the writer knows its flows later.
func All(c *config.Config, domain *grainpool.Domain, owner string) ([]Flow, error) {
	if err := config.CheckDistinct(c.Flows); err != nil {
		return nil, usage.Wrong(err)
	}
	plans := make([]Flow, len(c.Flows))
	for i, flow := range c.Flows {
		plans[i].Flow = flow
		if err := plans[i].fill(domain, owner, c.HugepageDir); err != nil {
			return nil, usage.Wrong(fmt.Errorf("flow %q: %w", flow.Name, err))
		}
	}
	return plans, nil
}

func (f *Flow) fill(domain *grainpool.Domain, owner, hugepageDir string) (err error) {
	format := f.Stream.Format
	if f.Raster, err = format.Raster(); err != nil {
		return err
	}
	if legs := f.Stream.Legs; len(legs) == 2 && f.Ports[0] == f.Ports[1] && overlap(legs[0], legs[1]) {
		return fmt.Errorf("both legs are %s from the same source on one port, so they cannot be told apart: put them on two ports", legs[0].Destination)
	}
	video := grainpool.Video{
		MediaType: grainpool.MediaRaw, Width: format.Width, Height: format.Height, FrameRate: grainpool.Rate(format.Rate),
		Interlaced: format.Scan == st2110.Interlaced, Sampling: format.Sampling, Depth: format.Depth, Float: format.Float,
		Colorspace: format.Colorimetry, Transfer: format.Transfer, Range: format.Range,
	}
	rows, rowSize := f.Raster.Rows, f.Raster.RowBytes()
	if !f.Raw() {
		if err := pixels.CheckV210(format); err != nil {
			return err
		}
		video.MediaType, video.Depth, rowSize = grainpool.MediaV210, 10, pixels.V210Stride(format.Width)
	}
	if video.Interlaced {
		rows /= 2
	}
	f.Spec = grainpool.Spec{
		ID: f.FlowID(), Label: f.Name, Owner: owner, Video: video, Slices: rows, SliceSize: rowSize,
		CommitSlices: min(cmp.Or(f.SliceRows, (rows+7)/8), rows), Layout: cmp.Or(f.Layout, domain.DefaultLayout()),
		Hugepages:   map[string]grainpool.Hugepages{"prefer": grainpool.HugepagesPrefer, "require": grainpool.HugepagesRequire}[f.Hugepages],
		HugepageDir: hugepageDir,
	}
	f.Notes = slices.Clone(f.Stream.Warnings)
	for _, skipped := range f.Stream.Skipped {
		f.Notes = append(f.Notes, "skipped "+skipped)
	}
	if doubt := doubtAboutInterlace(format); doubt != "" {
		f.Notes = append(f.Notes, doubt)
	}
	return f.chooseGrains(domain)
}

// sdkInterlace has the frame rates at which the MXL SDK's parser of flow_def.json takes interlace.
var sdkInterlace = []st2110.Rate{{Num: 25, Den: 1}, {Num: 30000, Den: 1001}}

func doubtAboutInterlace(format st2110.Format) string {
	if format.Scan != st2110.Interlaced || slices.Contains(sdkInterlace, format.Rate) {
		return ""
	}
	doubt := fmt.Sprintf("the MXL SDK takes interlace only at 25 and 30000/1001 frames a second, and this flow has %s, "+
		"so a stock replication target, or any application that gives flow_def.json to the SDK, will refuse it", format.Rate)
	for _, frames := range sdkInterlace {
		if format.Rate.Num*frames.Den == 2*frames.Num*format.Rate.Den {
			return fmt.Sprintf("%s; if that is the field rate, write exactframerate=%s", doubt, strings.TrimSuffix(frames.String(), "/1"))
		}
	}
	return doubt
}

func overlap(a, b sdp.Leg) bool {
	if a.Destination != b.Destination {
		return false
	}
	for _, source := range a.Sources {
		if slices.Contains(b.Sources, source) {
			return true
		}
	}
	return len(a.Sources) == 0 || len(b.Sources) == 0
}

func (f *Flow) chooseGrains(domain *grainpool.Domain) error {
	rate := f.Spec.Video.GrainRate()
	perGrain := rate.Den * 1e9
	forTwoLegs := int((int64(f.MaxSkew)*rate.Num+perGrain-1)/perGrain) + 3
	least := grainpool.MinGrains
	usual := domain.DefaultGrains(rate)
	switch {
	case len(f.Stream.Legs) == 2:
		least = forTwoLegs
	case f.Stream.MissingLeg != 0:
		usual = max(usual, forTwoLegs) // so that readers keep the ring when a leg goes or comes back
	}
	f.Spec.Grains = cmp.Or(f.Grains, max(usual, least))
	switch {
	case f.Spec.Grains < least:
		return fmt.Errorf("grains is %d, but two legs with max_skew %s need at least %d: raise grains, or lower max_skew", f.Grains, f.MaxSkew, least)
	case f.Spec.Grains > grainpool.MaxGrains:
		return fmt.Errorf("the domain's history duration makes %d grains, and the limit is %d: set grains, or shorten it", f.Spec.Grains, grainpool.MaxGrains)
	}
	return nil
}
