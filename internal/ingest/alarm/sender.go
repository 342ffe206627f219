package alarm

import (
	"fmt"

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
		return "Packets cannot be read as RTP with RFC 4175 video. Check that this address carries ST 2110-20."
	}
	return ""
}

func (f Facts) formatMismatch() string {
	format := f.Flow.Stream.Format
	if s := f.Stats.Dropped[rtp.Misfit]; f.stands(s) {
		if s.Field != 0 && format.Scan == st2110.Progressive {
			return fmt.Sprintf("The stream is interlaced, but the SDP says %s. %s", format, useCurrentSDP)
		}
		return fmt.Sprintf("A packet has %d bytes at row %d, pixel %d, which does not fit the SDP's %s. %s", s.Length, s.Row, s.Pixel, format, useCurrentSDP)
	}
	if s := f.Stats.ShortPicture; f.stands(s) {
		return fmt.Sprintf("Pictures end after %d rows, at pixel %d, but the SDP says %s. %s", s.Row, s.Pixel, format, useCurrentSDP)
	}
	if ticks := f.Stats.FrameTicks; ticks != 0 && f.arriving() {
		stated := float64(format.Rate.Num) / float64(format.Rate.Den)
		return fmt.Sprintf("The timestamps give %.4g frames a second, but the SDP says %.4g. %s", 90000/ticks, stated, useCurrentSDP)
	}
	return ""
}

func (f Facts) secondSender() string {
	if f.stands(f.Stats.Dropped[rtp.Conflict]) {
		return "Different pixels arrive for the same part of a picture. Check that the legs are copies of one sender, and that its timestamps advance."
	}
	// A sender that restarted was the other sender until it was followed.
	if s := f.Stats.Dropped[rtp.OtherSender]; f.stands(s) && s.At > f.Stats.LockedAt+int64(f.Flow.MaxSkew) {
		return fmt.Sprintf("A second stream (SSRC %#08x) arrives at this address, and is dropped. Stop it, or add a source filter to the SDP.", s.SSRC)
	}
	return ""
}
