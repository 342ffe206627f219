package rtp

// LegStats counts one leg of a flow.
type LegStats struct {
	Received   uint64 // UDP packets for this leg from an accepted source
	Lost       uint64
	LastAt     int64
	LastLossAt int64
	// LastUsefulAt is when it last brought a packet in time for its grain, or else its first.
	LastUsefulAt int64
}

// Stats is the counters that a flow of any essence has. Times are on
// the engine's clock, in TAI nanoseconds, and 0 for never.
type Stats struct {
	// Packets.
	Placed, Duplicate, Lost  uint64
	LastPlacedAt, LastLossAt int64
	Legs                     [2]LegStats
	Dropped                  [NumReasons]Sighting

	// Complete counts the whole grains.
	Complete       uint64
	LastCompleteAt int64

	// Discarded counts the grains that arrived and were thrown away.
	Discarded Sighting

	// Locks counts the senders followed, the first included.
	Locks    uint64
	LockedAt int64

	// Skew is how much later the second leg is than the first, if SkewKnown.
	Skew      int64
	SkewKnown bool
	// LegPatience is how long a leg may be silent while the other delivers. It is 0 with one leg.
	LegPatience int64
	Split       Split
}

// Connect keeps the counts, and forgets when and what the last sender's faults were.
func (s *Stats) Connect() {
	for i := range s.Dropped {
		s.Dropped[i] = Sighting{Count: s.Dropped[i].Count}
	}
	for i, leg := range s.Legs {
		s.Legs[i] = LegStats{Received: leg.Received, Lost: leg.Lost}
	}
	s.Discarded = Sighting{Count: s.Discarded.Count}
	s.LastLossAt = 0
	s.Skew = 0
	s.SkewKnown = false
	s.LegPatience = 0
}

// LegDown reports whether leg i of two has fallen silent while the other delivers.
func (s *Stats) LegDown(i int) bool {
	return s.LegPatience > 0 && s.Legs[1-i].LastAt-s.Legs[i].LastAt > s.LegPatience
}

// Arrived counts a packet on a leg.
func (s *Stats) Arrived(l *Leg, now int64) {
	leg := &s.Legs[l.ID&1]
	leg.Received++
	leg.LastAt = now
	if leg.LastUsefulAt == 0 {
		leg.LastUsefulAt = now
	}
}

// Note counts one more case of something.
func (s *Stats) Note(sighting *Sighting, now int64, seen Seen) {
	*sighting = Sighting{Count: sighting.Count + 1, At: now, Complete: s.Complete, Seen: seen}
}

// Drop counts a packet that is refused.
func (s *Stats) Drop(reason Reason, now int64, seen Seen) { s.Note(&s.Dropped[reason], now, seen) }
