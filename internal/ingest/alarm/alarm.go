// Package alarm reads a flow's counters and says what is wrong now: what was
// seen, beside what was expected. It keeps no state, so an alarm clears with its cause.
package alarm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/network/ipv4"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/st2110"
)

const (
	// hold is how long one bad packet keeps an alarm up.
	hold = int64(time.Second)
	// silence is how long a flow may get nothing before it is lost.
	silence = int64(500 * time.Millisecond)
	// stepHold is how long a clock step is reported.
	stepHold = int64(10 * time.Second)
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
}

// Facts is a flow at one moment.
type Facts struct {
	Flow  *plan.Flow
	Stats *video.Stats
	Ports []Port // one for each leg
	Now   int64
	// Settling is true just after admission, when silence means nothing yet.
	Settling bool
	Stalled  bool
}

func (f Facts) period() int64 { return f.Flow.Spec.Video.GrainRate().Time(1) }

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
		{"format_mismatch", f.formatMismatch},
		{"second_sender", f.secondSender},
		{"leg_down", f.legDown},
		{"packet_loss", f.packetLoss},
		{"leg_loss", f.legLoss},
		{"excess_skew", f.excessSkew},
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

// whySilent adds what the leg's port has seen instead.
func (f Facts) whySilent(i int) string {
	switch port := f.Ports[i]; {
	case !port.Link:
		return f.describeLeg(i) + ", whose link is down"
	case f.recent(port.WrongVLAN.At):
		return fmt.Sprintf("%s, which expects VLAN %d and gets VLAN %d", f.describeLeg(i), port.VLAN, port.WrongVLAN.VLAN)
	case f.recent(port.Unclaimed.At):
		return fmt.Sprintf("%s, which does get packets for %s:%d", f.describeLeg(i), ipv4.Address(port.Unclaimed.Address), port.Unclaimed.Port)
	}
	return f.describeLeg(i)
}

func (f Facts) stalled() string {
	if !f.Stalled {
		return ""
	}
	return "the polling thread does not respond, and these counters are old; restart ingestd"
}

func (f Facts) arriving() bool { return f.recent(max(f.Stats.Legs[0].LastAt, f.Stats.Legs[1].LastAt)) }

func (f Facts) noPackets() string {
	if f.arriving() || f.Settling {
		return ""
	}
	var legs []string
	for i := range f.Ports {
		legs = append(legs, f.whySilent(i))
	}
	return fmt.Sprintf("nothing arrives for %s; check the sender, the SDP's address and the switch's IGMP", strings.Join(legs, ", or for "))
}

func (f Facts) wrongSource() string {
	s := f.Stats.Dropped[rtp.WrongSource]
	if !f.stands(s) {
		return ""
	}
	leg := int(s.Leg)
	return fmt.Sprintf("packets for %s come from %s, and the SDP's source filter allows %s; correct the SDP, or stop that sender",
		f.Flow.Stream.Legs[leg].Destination, ipv4.Address(s.Address), Sources(f.Flow, leg))
}

func (f Facts) wrongPayloadType() string {
	s := f.Stats.Dropped[rtp.WrongPayloadType]
	if !f.stands(s) {
		return ""
	}
	return fmt.Sprintf("packets have payload type %d, and the SDP says %d; use the sender's current SDP", s.PayloadType, f.Flow.Stream.Legs[s.Leg].PayloadType)
}

func (f Facts) truncated() string {
	s := f.Stats.Dropped[rtp.Truncated]
	if !f.stands(s) {
		return ""
	}
	return fmt.Sprintf("packets are cut to %d bytes, and their headers say %d; capture with no snap length (tcpdump -s 0), or raise the port's mtu", s.Length, s.StatedLength)
}

func (f Facts) badPackets() string {
	switch dropped := &f.Stats.Dropped; {
	case f.stands(dropped[rtp.Fragment]):
		return "packets arrive as IP fragments, which are dropped; lower the sender's packet size, or raise the network's MTU"
	case f.stands(dropped[rtp.BadChecksum]):
		return "the NIC finds bad IP or UDP checksums; check the cable and the sender"
	case f.stands(dropped[rtp.Malformed]):
		return "packets are not RTP with RFC 4175 row headers that match their length; check that this address carries ST 2110-20 video"
	}
	return ""
}

func (f Facts) formatMismatch() string {
	const fix = "; use the sender's current SDP"
	format := f.Flow.Stream.Format
	if s := f.Stats.Dropped[rtp.Misfit]; f.stands(s) {
		if s.Field != 0 && format.Scan == st2110.Progressive {
			return fmt.Sprintf("packets belong to a second field, so the stream is interlaced, and the SDP says %s%s", format, fix)
		}
		return fmt.Sprintf("a packet has %d bytes at row %d, pixel %d, which does not fit the SDP's %s%s", s.Length, s.Row, s.Pixel, format, fix)
	}
	if s := f.Stats.ShortPicture; f.stands(s) {
		return fmt.Sprintf("pictures end after %d rows, at pixel %d, and the SDP says %s%s", s.Row, s.Pixel, format, fix)
	}
	if ticks := f.Stats.FrameTicks; ticks != 0 && f.arriving() {
		return fmt.Sprintf("timestamps give %.4g frames a second, and the SDP says %.4g%s", 90000/ticks, float64(format.Rate.Num)/float64(format.Rate.Den), fix)
	}
	return ""
}

func (f Facts) secondSender() string {
	if f.stands(f.Stats.Dropped[rtp.Conflict]) {
		return "different pixels arrive for one place in one picture; check that the legs are copies of one sender, and that its timestamps advance"
	}
	// A sender that restarted was the other sender until it was followed.
	if s := f.Stats.Dropped[rtp.OtherSender]; f.stands(s) && s.At > f.Stats.LockedAt+int64(f.Flow.MaxSkew) {
		return fmt.Sprintf("a second stream (SSRC %#08x) arrives at this address and is dropped; stop it, or add a source filter to the SDP", s.SSRC)
	}
	return ""
}

func (f Facts) legDown() string {
	for i := range f.Ports {
		if f.Stats.LegDown(i) && f.arriving() && !f.Settling {
			return fmt.Sprintf("the flow is unprotected: nothing arrives on leg %d, %s", i+1, f.whySilent(i))
		}
	}
	return ""
}

// whereLost tells drops in the NIC's ring from loss in the network.
func (f Facts) whereLost(legs ...int) string {
	for _, i := range legs {
		if port := f.Ports[i]; f.within(port.MissedAt, 2*hold) {
			return fmt.Sprintf("port %s has dropped %d in its receive ring, so this host is too slow; give the polling core less to do", f.Flow.Ports[i], port.Missed)
		}
	}
	return "the NIC's ring dropped none, so the loss is in the network or at the sender"
}

func (f Facts) packetLoss() string {
	if !f.within(f.Stats.LastLossAt, hold) {
		return ""
	}
	return fmt.Sprintf("%d packets have come on no leg; %s", f.Stats.Lost, f.whereLost([]int{0, 1}[:len(f.Ports)]...))
}

func (f Facts) legLoss() string {
	for i := range f.Ports {
		if leg := f.Stats.Legs[i]; len(f.Ports) == 2 && f.within(leg.LastLossAt, hold) && !f.Stats.LegDown(i) {
			return fmt.Sprintf("leg %d, %s, has lost %d packets; %s", i+1, f.describeLeg(i), leg.Lost, f.whereLost(i))
		}
	}
	return ""
}

func (f Facts) excessSkew() string {
	skew := time.Duration(f.Stats.Skew).Abs()
	if !f.Stats.SkewKnown || skew <= f.Flow.MaxSkew+time.Millisecond || !f.recent(min(f.Stats.Legs[0].LastAt, f.Stats.Legs[1].LastAt)) {
		return ""
	}
	return fmt.Sprintf("the legs are %s apart, and max_skew is %s, so the later one may not mend holes in time; raise max_skew", skew.Round(100*time.Microsecond), f.Flow.MaxSkew)
}

// noPictures is the last resort, so that a flow never stops without a word.
func (f Facts) noPictures(explained bool) string {
	if explained || !f.arriving() || f.Settling || f.within(max(f.Stats.LastCompleteAt, f.Stats.LockedAt), hold+2*f.period()) {
		return ""
	}
	cause := "they repeat earlier ones or leave holes"
	for reason, s := range f.Stats.Dropped {
		if f.recent(s.At) {
			cause = "they are dropped as " + rtp.Reason(reason).String()
		}
	}
	return fmt.Sprintf("packets arrive but make no whole picture: %s; check the sender against the SDP", cause)
}

func (f Facts) clockOffset() string {
	if f.Stats.Locks == 0 || f.Stats.ClockAgrees || !f.arriving() {
		return ""
	}
	ahead, direction := -time.Duration(f.Stats.ClockOffset), "ahead of"
	if ahead < 0 {
		direction = "behind"
	}
	cause := "the sender is free-running or follows another clock, or this host has no PTP"
	switch leap := 37 * time.Second; {
	case (ahead - leap).Abs() < time.Second:
		cause = "that is the 37 s between UTC and TAI, so this host's TAI offset is probably unset"
	case (ahead + leap).Abs() < time.Second:
		cause = "that is the 37 s between UTC and TAI, so the sender probably stamps UTC"
	}
	return fmt.Sprintf("RTP time is %.3f s %s the host's TAI, so indexes follow the host's clock; %s", ahead.Abs().Seconds(), direction, cause)
}

func (f Facts) clockStep() string {
	if !f.within(f.Stats.ClockSteps.At, stepHold) {
		return ""
	}
	return "a clock stepped back and left the ring's head in the future, so the ring was invalidated and started anew; let the time daemon slew, not step"
}
