package video

import "github.com/ingestd/ingestd/internal/engine/rtp"

// Stats is a video flow's counters.
type Stats struct {
	rtp.Stats
	rtp.Clock

	// InPlace counts the placed packets that the CPU did not copy.
	InPlace                    uint64
	Damaged, Missed, Concealed uint64
	// Withdrawn counts the grains that were published as valid, and flagged afterwards.
	Withdrawn uint64
	// Surplus counts the pictures given up to follow the host's clock.
	Surplus uint64
	Head    uint64

	// ShortPicture is a picture whose marker came before the end that the SDP gives: after so many rows, at a pixel.
	ShortPicture rtp.Sighting
	// RowsFrom is a picture whose rows were numbered from a Row other than 0, for each field.
	RowsFrom [2]rtp.Sighting
	// Loops counts the signs that the stream repeats itself.
	Loops rtp.Sighting
	// ClockSteps counts the times that the head was in the future and the ring started anew.
	ClockSteps rtp.Sighting
	// FrameTicks is the sender's step between frames while that contradicts the SDP, and otherwise 0.
	FrameTicks float64

	// ClaimedAhead is the slots that are posted to the device for pictures that have not begun.
	ClaimedAhead int
	// Unpredictable is true while the sender's packing rules out placement.
	Unpredictable bool
	// CutElsewhere is true while its packets do not fit a device that cuts at fixed lengths.
	CutElsewhere bool
}

func (s *Stats) connect() {
	s.Connect()
	s.ShortPicture = rtp.Sighting{Count: s.ShortPicture.Count}
	s.RowsFrom = [2]rtp.Sighting{}
	s.Loops = rtp.Sighting{}
	s.FrameTicks = 0
}

// Stats returns the counters. Call it on the flow's core, through Core.Do.
func (f *Flow) Stats() Stats {
	f.endStreaks()
	stats := f.stats
	stats.Clock = f.timeline.Clock
	stats.Head = f.window.writer.Head()
	if f.pair != nil {
		stats.Split = f.pair.Split
	}
	if f.placer != nil {
		stats.ClaimedAhead = f.window.slotsAhead()
		stats.Unpredictable = f.placer.packing.hopeless()
		stats.CutElsewhere = f.placer.cutsElsewhere()
	}
	return stats
}
