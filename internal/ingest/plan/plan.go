// Package plan works out the ring that a configured flow gets. It creates nothing.
package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/spelling"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Flow is a flow with every default filled in.
type Flow struct {
	config.Flow
	Spec grainpool.Spec
	// Raster is zero for audio and data.
	Raster st2110.Raster
	// MaxSkew is how long a hole waits, with the legs that the flow has now.
	MaxSkew time.Duration
	// Group is never empty.
	Group string
	// Notes are the SDP's warnings and what was skipped.
	Notes []string
}

// Raw reports whether grains keep the wire's pixel groups.
func (f *Flow) Raw() bool { return f.Payload == "raw" && f.Carries() == sdp.Video }

// WhyNoPlacement says what in the flow itself rules out zero_copy, or is empty.
func (f *Flow) WhyNoPlacement() string {
	switch {
	case f.Carries() != sdp.Video:
		return "only video can be placed by the NIC"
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

// BitRate is the bits of picture or sound that one leg carries in a second. Ancillary data counts as none.
func (f *Flow) BitRate() float64 {
	switch f.Carries() {
	case sdp.Audio:
		return 8 * float64(f.Stream.Audio.FrameBytes()*f.Stream.Audio.SampleRate)
	case sdp.Video:
		rate := f.Stream.Format.Rate
		return 8 * float64(f.Raster.RowBytes()*f.Raster.Rows) * float64(rate.Num) / float64(rate.Den)
	default:
		return 0
	}
}

// Describe gives the format in words: "1920x1080p50 YCbCr-4:2:2 10-bit", "L24/48000/8" or "ancillary data i25".
func (f *Flow) Describe() string { return describe(f.Stream) }

func describe(stream *sdp.Stream) string {
	switch {
	case stream == nil:
		return ""
	case stream.Media == sdp.Audio && len(stream.Legs) == 0:
		return fmt.Sprintf("%d/%d", stream.Audio.SampleRate, stream.Audio.Channels) // only a source has an encoding
	case stream.Media == sdp.Audio:
		return stream.Audio.String()
	case stream.Media == sdp.Data:
		return "ancillary data " + spelling.Timing(stream.Format)
	}
	return stream.Format.String()
}

// All plans every flow of a config. owner is the tag by which the writer knows its flows later.
func All(c *config.Config, domain *grainpool.Domain, owner string) ([]Flow, error) {
	plans := make([]Flow, len(c.Flows))
	flows := make([]config.Flow, len(c.Flows))
	for i, flow := range c.Flows {
		var err error
		if plans[i], err = One(flow, c, domain, owner); err != nil {
			return nil, err
		}
		flows[i] = plans[i].Flow
	}
	if err := config.CheckDistinct(flows); err != nil {
		return nil, usage.Wrong(err)
	}
	return plans, nil
}

// One plans a flow in a config, which gives it the hugepage directory and the video of its group.
func One(flow config.Flow, c *config.Config, domain *grainpool.Domain, owner string) (p Flow, err error) {
	if p.Flow, err = flow.AmongFlows(c.Flows); err == nil {
		err = p.fill(domain, owner, c.HugepageDir)
	}
	if err != nil {
		return Flow{}, usage.Wrong(fmt.Errorf("flow %q: %w", flow.Name, err))
	}
	return p, nil
}

func (f *Flow) fill(domain *grainpool.Domain, owner, hugepageDir string) error {
	legs := f.Stream.Legs
	if len(legs) == 2 && f.Ports[0] == f.Ports[1] && overlap(legs[0], legs[1]) {
		return fmt.Errorf("both legs are %s from the same source on one port, so they cannot be told apart: put them on two ports", legs[0].Destination)
	}
	f.Group = f.GroupName()
	f.MaxSkew = f.skewFor(len(legs))
	f.Spec = grainpool.Spec{ID: f.FlowID(), Label: f.Name, Owner: owner, GroupHint: f.GroupHint()}
	f.Notes = slices.Clone(f.Stream.Warnings)
	for _, skipped := range f.Stream.Skipped {
		f.Notes = append(f.Notes, "skipped "+skipped)
	}
	if f.Carries() == sdp.Video {
		return f.planVideo(domain, hugepageDir)
	}
	f.ZeroCopy = false // a flag gives it to every flow
	if f.Carries() == sdp.Audio {
		return f.planAudio(domain)
	}
	return f.planData(domain)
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
