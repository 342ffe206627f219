package probe

import (
	"context"
	"errors"

	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/network/detect"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// analyser is nil for a stream that has no rules of timing, or whose format is not known.
func (s *Stream) analyser() *timing.Analyser {
	format := s.found.Format
	if s.found.Media == detect.Compressed && s.Rate != "" {
		return timing.NewCompressed(format.Rate, format.Scan != st2110.Progressive)
	}
	if s.NotReceivable != "" {
		return nil
	}
	// By way of the SDP, the limits are those that a replay with it has.
	stream, err := sdp.Select([]byte(describeSDP([]*Stream{s})), sdp.Choice{AnyMedia: true}, sdp.Options{})
	if err != nil {
		return nil
	}
	return timing.New(stream, 0)
}

// judgeTiming is the second reading.
func (r *Report) judgeTiming(ctx context.Context, path string, progress func(done float64)) error {
	analysers := map[detect.Key]*timing.Analyser{}
	for _, s := range r.Streams {
		if analyser := s.analyser(); analyser != nil {
			analysers[s.found.Key] = analyser
		}
	}
	if len(analysers) == 0 {
		return nil
	}
	reader, err := capture.Open(path)
	if err != nil {
		return err
	}
	defer reader.Close()
	var splitter detect.Splitter
	end := readAll(ctx, reader, progress, func(frame []byte, at int64) {
		datagram, _ := splitter.Split(frame)
		if analyser := analysers[datagram.Key]; analyser != nil {
			analyser.Captured(datagram.Payload, at)
		}
	})
	// The first reading has warned of any other end.
	if errors.Is(end, errInterrupted) {
		return end
	}
	for _, s := range r.Streams {
		if analyser := analysers[s.found.Key]; analyser != nil {
			s.Timing = analyser.Result()
		}
	}
	return nil
}

// withholdTiming is for times that would blame a sender for the recorder's polling.
func (r *Report) withholdTiming(reason string) {
	for _, s := range r.Streams {
		if s.analyser() != nil {
			s.Timing = &status.Timing{Verdict: status.TimingUnknown, Reason: reason}
		}
	}
}

// TimingLegs are the rows of the table for a vendor.
func (r *Report) TimingLegs() (legs []timing.Leg) {
	for _, s := range r.Streams {
		legs = append(legs, timing.Leg{Name: s.Address() + ", " + s.Format, Timing: s.Timing})
	}
	return legs
}
