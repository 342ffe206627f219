package alarm

import (
	"fmt"
	"strings"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/network/ipv4"
	"github.com/ingestd/ingestd/st2110"
)

const useCurrentSDP = "Use the sender's current SDP."

func (f Facts) wrongSource() string {
	s := f.Stats.Dropped[rtp.WrongSource]
	if !f.stands(s) {
		return ""
	}
	return fmt.Sprintf("Packets for %s come from %s, but the SDP's source filter allows only %s. Correct the SDP, or stop that sender.",
		f.Flow.Stream.Legs[s.Leg].Destination, ipv4.Address(s.Address), Sources(f.Flow, int(s.Leg)))
}

func (f Facts) wrongPayloadType() string {
	s := f.Stats.Dropped[rtp.WrongPayloadType]
	if !f.stands(s) {
		return ""
	}
	return fmt.Sprintf("Packets have payload type %d, but the SDP says %d. %s", s.PayloadType, f.Flow.Stream.Legs[s.Leg].PayloadType, useCurrentSDP)
}

func (f Facts) truncated() string {
	s := f.Stats.Dropped[rtp.Truncated]
	if !f.stands(s) {
		return ""
	}
	return fmt.Sprintf("Packets are cut to %d bytes, but their headers say %d. Raise the port's mtu, or capture with no snap length (tcpdump -s 0).",
		s.Length, s.StatedLength)
}

func (f Facts) badPackets() string {
	switch dropped := &f.Stats.Dropped; {
	case f.stands(dropped[rtp.Fragment]):
		return "Packets arrive as IP fragments, which are dropped. Lower the sender's packet size, or raise the network's MTU."
	case f.stands(dropped[rtp.BadChecksum]):
		return "The NIC finds bad IP or UDP checksums. Check the cable and the sender."
	case f.stands(dropped[rtp.Malformed]):
		return fmt.Sprintf("Packets cannot be read as RTP with %s. Check that this address carries %s.", f.words().payload, f.words().standard)
	}
	return ""
}

func (f Facts) formatMismatch() string {
	switch {
	case f.Stats.Audio != nil:
		return f.audioMismatch()
	case f.Stats.Data != nil:
		return f.dataMismatch()
	}
	return f.videoMismatch()
}

func (f Facts) videoMismatch() string {
	format := f.Flow.Stream.Format
	if rows := f.firstRows(); rows != "" {
		return fmt.Sprintf("The sender numbers its rows from %s, as SDI numbers its lines, but ST 2110-20 numbers them from 0. Set the sender to ST 2110 or zero-based numbering.", rows)
	}
	if s := f.Stats.Dropped[rtp.Misfit]; f.stands(s) {
		if s.Field != 0 && format.Scan == st2110.Progressive {
			return fmt.Sprintf("The stream is interlaced, but the SDP says %s. %s", format, useCurrentSDP)
		}
		return fmt.Sprintf("A packet has %d bytes at row %d, pixel %d, which does not fit the SDP's %s. %s", s.Length, s.Row, s.Pixel, format, useCurrentSDP)
	}
	if s := f.Stats.Video.ShortPicture; f.stands(s) {
		return fmt.Sprintf("Pictures end after %d rows, at pixel %d, but the SDP says %s. %s", s.Row, s.Pixel, format, useCurrentSDP)
	}
	if given, stated, differ := f.frameRates(f.Stats.Video.FrameTicks); differ {
		return fmt.Sprintf("The timestamps give %.4g frames a second, but the SDP says %.4g. %s", given, stated, useCurrentSDP)
	}
	return ""
}

// frameRates is the rate that a step between frames gives, and the flow's. A step of 0 is the flow's own.
func (f Facts) frameRates(ticks float64) (given, stated float64, differ bool) {
	rate := f.Flow.Stream.Format.Rate
	return 90000 / ticks, float64(rate.Num) / float64(rate.Den), ticks != 0 && f.arriving()
}

// firstRows lists the rows at which the sender's fields begin, unless that is 0.
func (f Facts) firstRows() string {
	var rows []string
	for _, s := range f.Stats.Video.RowsFrom {
		if f.stands(s) {
			rows = append(rows, fmt.Sprint(s.Row))
		}
	}
	return strings.Join(rows, " and ")
}

func (f Facts) streamRepeats() string {
	if f.Stats.Video == nil || !f.within(f.Stats.Video.Loops.At, loopHold) {
		return ""
	}
	return "The stream repeats its timestamps, as a capture that is played in a loop does. Its pictures are not live. Check the sender."
}

func (f Facts) describeDifference(difference rtp.Difference) string {
	switch difference {
	case rtp.OtherPayloads:
		return "their " + f.words().content + " differ"
	case rtp.OtherTimestamps:
		return "their timestamps differ"
	default:
		return "they carry unrelated streams"
	}
}

// legsDiffer stands even if the leg that is followed has stopped, since it is then why the flow has.
func (f Facts) legsDiffer(split rtp.Split) string {
	followed, other := split.Followed, 1-split.Followed
	text := fmt.Sprintf("The legs are not copies of one sender: %s. Only leg %d is used, so the flow is unprotected. Check the patching of leg %d, %s.",
		f.describeDifference(split.Difference), followed+1, other+1, f.describeLeg(other))
	if f.Stats.LegDown(followed) {
		text += fmt.Sprintf(" Leg %d has stopped. If leg %d is the right source, connect an SDP that has only that leg.", followed+1, other+1)
	}
	return text
}

func (f Facts) secondSender() string {
	if split := f.Stats.Split; split.Difference != rtp.NoDifference && f.arriving() {
		return f.legsDiffer(split)
	}
	if f.stands(f.Stats.Dropped[rtp.Conflict]) {
		return fmt.Sprintf("Different %s arrive for the same part of a picture. Check that the legs are copies of one sender, and that its timestamps advance.", f.words().content)
	}
	// A sender that restarted was the other sender until it was followed.
	if s := f.Stats.Dropped[rtp.OtherSender]; f.stands(s) && s.At > f.Stats.LockedAt+int64(f.Flow.MaxSkew) {
		return fmt.Sprintf("A second stream (SSRC %#08x, from %s) arrives at this address, and is dropped. Stop it, or add a source filter to the SDP.",
			s.SSRC, ipv4.Address(s.Address))
	}
	return ""
}
