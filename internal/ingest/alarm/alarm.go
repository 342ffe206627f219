// Package alarm reads a flow's counters and says what is wrong now: what was
// seen, beside what was expected. It keeps no state, so an alarm clears with its cause.
package alarm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ingestd/ingestd/internal/engine/audio"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/status"
)

const (
	// hold is how long one bad packet keeps an alarm up.
	hold = int64(time.Second)
	// silence is how long a flow may get nothing before it is lost.
	silence = int64(500 * time.Millisecond)
	// stepHold is how long a clock step is reported.
	stepHold = int64(10 * time.Second)
	// loopHold bridges the laps of a looped capture.
	loopHold = int64(10 * time.Second)
)

// FollowsLinkLoss reports whether a port's link going down explains an alarm.
func FollowsLinkLoss(code string) bool {
	return slices.Contains([]string{"no_packets", "leg_down", "packet_loss", "leg_loss"}, code)
}

// Port is what alarms need to know about a leg's port.
type Port struct {
	Link bool
	// MissedAt is when the NIC last dropped frames, and Missed how many it has in all.
	MissedAt int64
	Missed   uint64
	// Unclaimed and WrongVLAN are frames that reached no flow.
	Unclaimed, WrongVLAN rtp.Sighting
	VLAN                 int
	// GroupsMayFail says, in whole sentences, that the port has more groups than its NIC lets in.
	GroupsMayFail string
}

// Facts is a flow at one moment.
type Facts struct {
	Flow  *plan.Flow
	Stats *Counters
	Ports []Port // one for each leg
	Now   int64
	// Settling is true just after admission, when silence means nothing yet.
	Settling bool
	Stalled  bool
}

func (f Facts) period() int64 {
	if f.Stats.Audio != nil {
		return int64(audio.Block)
	}
	return f.Flow.Spec.Video.GrainRate().Time(1)
}

func (f Facts) within(at, span int64) bool { return at != 0 && f.Now-at < span && at-f.Now < span }

func (f Facts) recent(at int64) bool { return f.within(at, silence+2*f.period()) }

// stands is true for a second after a bad packet, or until two whole pictures show that it has stopped.
func (f Facts) stands(s rtp.Sighting) bool {
	return s.Count > 0 && f.within(s.At, hold+f.period()) && f.Stats.Complete < s.Complete+2
}

// State is waiting, receiving or lost.
func (f Facts) State() string {
	switch {
	case f.Stats.Placed == 0:
		return status.Waiting
	case f.recent(f.Stats.LastPlacedAt) && !f.Stalled:
		return status.Receiving
	}
	return status.Lost
}

// Alarms returns those that stand.
func (f Facts) Alarms() []status.Alarm {
	alarms := []status.Alarm{}
	for _, check := range []struct {
		code    string
		message func() string
	}{
		{"core_stalled", f.stalled},
		{"no_packets", f.noPackets},
		{"wrong_source", f.wrongSource},
		{"wrong_payload_type", f.wrongPayloadType},
		{"truncated_packets", f.truncated},
		{"bad_packets", f.badPackets},
		{formatMismatch, f.formatMismatch},
		{"not_pcm", f.notPCM},
		{"data_overflow", f.dataOverflow},
		{"second_sender", f.secondSender},
		{"leg_down", f.legDown},
		{"packet_loss", f.packetLoss},
		{"leg_loss", f.legLoss},
		{"excess_skew", f.excessSkew},
		{"stream_repeats", f.streamRepeats},
		{"pictures_dropped", func() string { return f.picturesDropped(len(alarms) > 0) }},
		{"no_pictures", func() string { return f.noPictures(len(alarms) > 0) }},
		{"clock_offset", f.clockOffset},
		{"clock_step", f.clockStep},
	} {
		if message := check.message(); message != "" {
			alarms = append(alarms, status.Alarm{Code: check.code, Message: message})
		}
	}
	return alarms
}

// Sources lists the senders that leg i accepts, or is empty for any.
func Sources(flow *plan.Flow, i int) string {
	var names []string
	for _, source := range flow.Stream.Legs[i].Sources {
		names = append(names, source.String())
	}
	return strings.Join(names, ",")
}

func (f Facts) describeLeg(i int) string {
	text := f.Flow.Stream.Legs[i].Destination.String()
	if sources := Sources(f.Flow, i); sources != "" {
		text += " from " + sources
	}
	return fmt.Sprintf("%s on port %s", text, f.Flow.Ports[i])
}

func (f Facts) arriving() bool { return f.recent(max(f.Stats.Legs[0].LastAt, f.Stats.Legs[1].LastAt)) }

func (f Facts) stalled() string {
	if !f.Stalled {
		return ""
	}
	return "The polling thread does not respond, so these counters are old. Restart ingestd."
}

// picturesDropped is for pictures that arrive whole and get no grain, however many others do.
func (f Facts) picturesDropped(explained bool) string {
	s := f.Stats.Discarded
	if !f.within(s.At, hold+f.period()) || explained && s.Reason == rtp.Late {
		return ""
	}
	if f.Stats.Audio != nil {
		return fmt.Sprintf("%d packets came after their samples had been replaced by silence. Look for a stall in the sender or the network, or raise max_skew from %s.",
			s.Count, f.Flow.MaxSkew)
	}
	cause := "They come after their grains were given up. Look for a stall in the network or on this host."
	switch s.Reason {
	case rtp.Surplus:
		cause = "They come faster than the host's clock has indexes for them. Check the sender's rate, and lock both to PTP."
	case rtp.Repeated:
		cause = "They have the timestamp of the picture before. Check that the sender's timestamps advance."
	case rtp.Stray:
		cause = "They are stamped far ahead of the stream. Check the sender's clock, and look for a second sender."
	}
	return fmt.Sprintf("Whole pictures are thrown away as %s, %d so far. %s", s.Reason, s.Count, cause)
}

// noPictures is the last resort, so that a flow never stops without a word.
func (f Facts) noPictures(explained bool) string {
	lastGood := max(f.Stats.LastCompleteAt, f.Stats.LockedAt)
	if explained || !f.arriving() || f.Settling || f.within(lastGood, hold+2*f.period()) {
		return ""
	}
	return fmt.Sprintf("Packets arrive but make no %s: %s. Check the sender against the SDP.", f.words().result, f.whyDropped())
}

// whyDropped names the reason for which a packet was last dropped.
func (f Facts) whyDropped() string {
	cause := "they repeat earlier ones or leave holes"
	var latest int64
	for reason, s := range f.Stats.Dropped {
		if f.recent(s.At) && s.At >= latest {
			latest = s.At
			cause = "they are dropped as " + rtp.Reason(reason).String()
		}
	}
	return cause
}
