package engine

// Reason is why a packet was dropped.
type Reason int

// The reasons. The first group is counted for a port, and the rest for a flow;
// a damaged packet is counted for its flow if its address can be read.
const (
	NotUDP Reason = iota
	NoFlow
	WrongVLAN

	BadChecksum
	Fragment
	Truncated
	Malformed
	NotVideo
	WrongSource
	WrongPayloadType
	Misfit
	Empty
	Stray
	OtherSender
	Late
	Surplus
	Conflict
	TooScattered
	NumReasons
)

var reasonNames = [NumReasons]string{
	NotUDP: "not_udp", NoFlow: "no_flow", WrongVLAN: "wrong_vlan",
	BadChecksum: "bad_checksum", Fragment: "ip_fragment", Truncated: "truncated", Malformed: "malformed",
	NotVideo: "not_video", WrongSource: "wrong_source", WrongPayloadType: "wrong_payload_type",
	Misfit: "out_of_picture", Empty: "empty", Stray: "stray_timestamp", OtherSender: "other_sender",
	Late: "late", Surplus: "surplus_picture", Conflict: "conflict", TooScattered: "too_scattered",
}

func (r Reason) String() string { return reasonNames[r] }

// Sighting counts something, and keeps the last case for a message to show.
type Sighting struct {
	Count uint64
	At    int64
	// Complete is the flow's count of whole pictures at the time.
	Complete uint64
	// Seen is what the packet held:
	//  WrongSource: source address, leg     WrongPayloadType: payload type, leg
	//  Misfit: row, offset, length, field   Truncated: frame length, stated length
	//  OtherSender: SSRC                    NoFlow: destination address, port
	//  WrongVLAN: VLAN id                   Stats.ShortPicture: rows, pixels in the last
	Seen [4]uint32
}

// LegStats counts one leg of a flow.
type LegStats struct {
	Received   uint64 // UDP packets for this leg from an accepted source
	Lost       uint64
	LastAt     int64
	LastLossAt int64
}

// Stats is a flow's counters. Times are on the engine's clock, in TAI nanoseconds, and 0 for never.
type Stats struct {
	Placed, InPlace, Duplicate, Lost uint64
	Legs                             [2]LegStats
	LastPlacedAt                     int64

	Complete, Damaged, Missed, Concealed uint64
	// Skipped counts indexes, and Surplus pictures, given up to follow the host's clock.
	Skipped, Surplus uint64
	Head             uint64

	LastCompleteAt, LastLossAt, LockedAt int64
	Dropped                              [NumReasons]Sighting
	// ShortPicture is a picture whose marker came before the end that the SDP gives.
	ShortPicture Sighting
	// ClockSteps counts the times that the head was in the future and the ring started anew.
	ClockSteps Sighting
	// Locks counts the senders followed, the first included.
	Locks uint64

	// ClockAgrees is true while indexes come from RTP time.
	ClockAgrees bool
	// ClockOffset is the host's time less RTP time, at a picture's first packet.
	ClockOffset int64
	// Delay is from the time of a grain's index to its first packet.
	Delay int64
	// Skew is how much later the second leg is than the first, if SkewKnown.
	Skew      int64
	SkewKnown bool
	// FrameTicks is the sender's step between frames while that contradicts the SDP, and otherwise 0.
	FrameTicks float64

	// ClaimedAhead is the slots that are posted to the device for pictures that have not begun.
	ClaimedAhead int
	// Unpredictable is true while the sender's packing rules out placement.
	Unpredictable bool
	// CutElsewhere is true while its packets do not fit a device that cuts at fixed lengths.
	CutElsewhere bool

	legPatience int64
}

// LegDown reports whether leg i of two has fallen silent while the other delivers.
func (s *Stats) LegDown(i int) bool {
	return s.legPatience > 0 && s.Legs[1-i].LastAt-s.Legs[i].LastAt > s.legPatience
}

// InputStats counts what one receive queue delivered.
type InputStats struct {
	Received uint64
	// Unforeseen counts the frames that took the general path.
	Unforeseen uint64
	HandedOn   uint64 // to another core, which receives them again
	Dropped    [NumReasons]Sighting
}

// CoreStats describes how a polling loop spends its time.
type CoreStats struct {
	Polls uint64
	// Busy is the time spent on polls that returned frames.
	Busy int64
	// LongestGap is the longest time between polls, naps of an idle loop aside.
	LongestGap int64
	// ManagedRequests counts the times that Do made the loop go back to Go's runtime.
	ManagedRequests uint64
	// Now is the engine's clock at the last poll.
	Now int64
}

func (f *Flow) note(s *Sighting, now int64, seen [4]uint32) {
	*s = Sighting{s.Count + 1, now, f.stats.Complete, seen}
}

func (f *Flow) drop(reason Reason, now int64) { f.note(&f.stats.Dropped[reason], now, [4]uint32{}) }

// Stats returns the counters. Call it on the flow's core, through Core.Do.
func (f *Flow) Stats() Stats {
	f.endStreaks()
	f.stats.Head = f.writer.Head()
	if z := f.placer; z != nil {
		f.stats.ClaimedAhead, f.stats.Unpredictable = int(max(z.claimed, f.next)-f.next), z.packing.hopeless()
		f.stats.CutElsewhere = len(z.packing.cuts) > 0 && !f.deviceCuts(z.packing.cuts[0])
	}
	return f.stats
}
