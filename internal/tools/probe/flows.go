package probe

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/network/detect"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// namedStreams is how many an error names.
const namedStreams = 8

// Choice is what the options of a replay say about the streams to receive.
type Choice struct {
	// Media, unless empty, leaves out the others.
	Media string
	// KeepPayload is false where a flow that v210 cannot hold may have the payload raw.
	KeepPayload bool
}

// Flows has load make a flow from the SDP of each source that can be received. The warnings name what was guessed or left out.
func (r *Report) Flows(choice Choice, load func(path string) (config.Flow, error)) (flows []config.Flow, warnings []string, err error) {
	dir, err := os.MkdirTemp("", "ingestd-probe-")
	if err != nil {
		return nil, nil, fmt.Errorf("cannot write the SDPs that probe has found: %w; set TMPDIR", err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it holds only copies
	if err := r.WriteSDPs(dir); err != nil {
		return nil, nil, err
	}
	var leftOut []string
	for _, legs := range r.Sources() {
		s := legs[0]
		switch {
		case s.NotReceivable != "":
			leftOut = append(leftOut, fmt.Sprintf("%s (%s)", s.Address(), s.NotReceivable))
			if s.found.Media != detect.Unknown {
				warnings = append(warnings, fmt.Sprintf("%s is left out: %s", s.Address(), s.NotReceivable))
			}
		case choice.Media != "" && !strings.EqualFold(choice.Media, s.Media):
			leftOut = append(leftOut, fmt.Sprintf("%s (it is %s)", s.Address(), s.Media))
		case !slices.ContainsFunc(flows, func(f config.Flow) bool { return f.SDP == s.SDP }):
			flow, err := load(s.SDP)
			if err != nil {
				return nil, nil, fmt.Errorf("%s seems to be %s: %w", s.Address(), s.Format, err)
			}
			flow.Stream.Warnings = nil // they would blame an SDP that the user never wrote
			if flow.Carries() == sdp.Video && !choice.KeepPayload && pixels.CheckV210(flow.Stream.Format) != nil {
				flow.Payload = "raw"
			}
			flows = append(flows, flow)
			warnings = append(warnings, fmt.Sprintf("%s is taken for %s; packets cannot show its %s", flow.Name, s.Format, strings.Join(s.Guessed, ", ")))
		}
	}
	if len(flows) == 0 {
		return nil, nil, errNothingToReceive(leftOut, r.Frames)
	}
	return flows, warnings, nil
}

func errNothingToReceive(leftOut []string, frames uint64) error {
	if len(leftOut) == 0 {
		return fmt.Errorf("the capture holds %d frames, and no IPv4 UDP whose headers are whole; capture on the media network", frames)
	}
	if more := len(leftOut) - namedStreams; more > 0 {
		leftOut = append(leftOut[:namedStreams], fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("no stream was found to receive: the capture holds %s; if you have its SDP, give that with --sdp", strings.Join(leftOut, ", "))
}
