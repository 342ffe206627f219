package audio

import "github.com/ingestd/ingestd/internal/engine/rtp"

// Stats is an audio flow's counters. A sample counts once for all channels, and Complete counts blocks of 20 ms.
// A drop as WrongFormat has the Length of a packet's samples and, as StatedLength, their number by the timestamps, or 0.
type Stats struct {
	rtp.Stats
	rtp.Clock

	Received, Silenced, Slipped uint64
	Head                        uint64
	// ClockSteps counts the times that the head was in the future and the ring started anew.
	ClockSteps rtp.Sighting
	// SampleRate is the sender's while that contradicts the SDP, and otherwise 0.
	SampleRate int
	// NotPCM has a bit for each pair of channels whose AES3 status says that it carries data.
	NotPCM uint64
}

// Stats returns the counters. Call it on the flow's core, through Core.Do.
func (f *Flow) Stats() Stats {
	if f.connection != nil {
		f.connection.endStreak()
	}
	stats := f.stats
	stats.Head = f.ring.writer.Head()
	if c := f.connection; c != nil {
		stats.NotPCM = c.status.notPCM
		stats.SampleRate = c.wrongRate()
		if c.pair != nil {
			stats.Split = c.pair.Split
		}
	}
	return stats
}

// ChannelsNotPCM lists the channels of NotPCM, from 1, of a flow that has so many.
func (s *Stats) ChannelsNotPCM(channels int) (list []int) {
	for channel := range channels {
		if s.NotPCM>>(channel/2)&1 != 0 {
			list = append(list, channel+1)
		}
	}
	return list
}
