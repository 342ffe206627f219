package ancillary

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

// Stats is a data flow's counters.
type Stats struct {
	rtp.Stats
	rtp.Clock

	Damaged, Missed, Concealed uint64
	// Withdrawn counts the grains that were published as valid, and flagged afterwards.
	Withdrawn uint64
	// Surplus counts the pictures given up to follow the host's clock.
	Surplus uint64
	Head    uint64

	// ClockSteps counts the times that the head was in the future and the ring started anew.
	ClockSteps rtp.Sighting
	// FrameTicks is the sender's step between frames while that contradicts the flow's rate, and otherwise 0.
	FrameTicks float64
	// Fields counts the packets that name a field in a progressive flow. That does no harm if its rate is that of the fields.
	Fields rtp.Sighting
	// Overflowed counts the pictures that were too much for a grain, and had so much Length. They are also Damaged.
	Overflowed rtp.Sighting

	// BadChecksums counts the ANC packets with one. They are passed on.
	BadChecksums uint64
	// Types counts the ANC packets of the first types that came. Unused places are at the end, and have no packets.
	Types [32]TypeCount
	// OtherTypes counts those that found no place in Types.
	OtherTypes uint64
}

// TypeCount counts the ANC packets of one type.
type TypeCount struct {
	// SDID is 0 with a DID of 0x80 or more, whose packets have a block number in its place.
	DID, SDID uint8
	Packets   uint64
	LastAt    int64
}

// Stats returns the counters. Call it on the flow's core, through Core.Do.
func (f *Flow) Stats() Stats {
	stats := f.stats
	stats.Clock = f.timeline.Clock
	stats.Head = f.window.writer.Head()
	if f.connection != nil {
		stats.Split = f.connection.pair.Split
	}
	return stats
}

func (s *Stats) connect() {
	s.Connect()
	s.FrameTicks = 0
	s.Fields = rtp.Sighting{}
	s.Overflowed = rtp.Sighting{Count: s.Overflowed.Count}
}

// countPackets counts the ANC packets in an RTP packet.
func (s *Stats) countPackets(a *arrival) {
	for anc, rest := st2110.CutANC(a.Data); anc != nil; anc, rest = st2110.CutANC(rest) {
		if !anc.ChecksumOK() {
			s.BadChecksums++
		}
		s.countType(anc.DID(), anc.SDID(), a.at)
	}
}

func (s *Stats) countType(did, sdid uint8, now int64) {
	if did >= 0x80 {
		sdid = 0
	}
	for i := range s.Types {
		if t := &s.Types[i]; t.Packets == 0 || t.DID == did && t.SDID == sdid {
			*t = TypeCount{DID: did, SDID: sdid, Packets: t.Packets + 1, LastAt: now}
			return
		}
	}
	s.OtherTypes++
}

var typeNames = map[[2]uint8]string{
	{0x41, 0x01}: "payload ID",
	{0x41, 0x05}: "AFD",
	{0x41, 0x07}: "SCTE 104",
	{0x43, 0x02}: "OP-47",
	{0x43, 0x03}: "OP-47 multipacket",
	{0x60, 0x60}: "time code",
	{0x61, 0x01}: "captions",
	{0x61, 0x02}: "CEA-608 captions",
}

// TypeName names the common types of ANC packet, and is empty for the rest.
func TypeName(did, sdid uint8) string { return typeNames[[2]uint8{did, sdid}] }
