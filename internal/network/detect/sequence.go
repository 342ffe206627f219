package detect

const (
	// window is how far back a packet's number is remembered.
	window = 1 << 15
	// smallGap is a gap that is taken for loss or reordering whatever the timestamps say.
	smallGap = 100
	// longStep is more ticks than pass between two packets of a steady stream.
	longStep = 90000
)

// arrival says how a packet stands to those before it.
type arrival int

const (
	// begins: the first packet, or the first since the sender restarted.
	begins arrival = iota
	// follows: the packet after the newest.
	follows
	// skips: a later packet, after a gap.
	skips
	late
	repeated
)

// sequence counts loss. A run is packets whose numbers and timestamps agree, and a restart between runs is no loss.
type sequence struct {
	// newest is the packet with the highest number, which is high.
	newest    packet
	low, high int64
	// received counts the run's packets once each.
	received int64
	seen     []uint64 // a ring of window bits

	// The stream's pace is so many numbers in so many ticks.
	numbers, ticks int64
	// A burst is the numbers that share a timestamp.
	burst, longestBurst int64

	lostBefore                      uint64
	duplicates, reordered, restarts uint64
}

func (s *sequence) lost() uint64 {
	if s.received == 0 {
		return 0
	}
	return s.lostBefore + uint64(max(s.high-s.low+1-s.received, 0))
}

// add leaves newest as it was, for the caller to compare with and then replace.
// unrecorded is how many frames the recorder has dropped since then, which are no loss.
func (s *sequence) add(p *packet, unrecorded uint64) arrival {
	if s.received == 0 {
		s.received = 1
		return begins
	}
	if s.seen == nil {
		s.seen = make([]uint64, window/64)
		s.mark(s.high)
	}
	gap, sameRun := s.gapTo(p)
	switch {
	case !sameRun:
		s.restart()
		return begins
	case gap > 0:
		s.received += int64(min(uint64(gap-1), unrecorded))
		return s.advance(gap, p.ticksSince(&s.newest))
	case !s.mark(s.high + gap):
		s.duplicates++
		return repeated
	}
	s.low = min(s.low, s.high+gap)
	s.received++
	s.reordered++
	return late
}

// gapTo is how far a packet's number lies ahead of the newest's. 16 bits can wrap within an outage, which the timestamps show.
func (s *sequence) gapTo(p *packet) (gap int64, sameRun bool) {
	gap = int64(int16(p.sequence - s.newest.sequence))
	ticks := p.ticksSince(&s.newest)
	switch {
	case gap > 0 && gap <= smallGap:
		return gap, true
	case gap <= 0 && gap >= -smallGap && ticks <= 0 && ticks > -longStep:
		return gap, true
	case s.ticks == 0:
		return gap, abs(ticks) < longStep && gap > -window
	}
	expected := s.expected(ticks)
	if p.extended != 0 && s.newest.extended != 0 {
		gap = int64(int32(longNumber(p) - longNumber(&s.newest)))
	} else {
		gap = expected + int64(int16(gap-expected))
	}
	if gap <= -window || gap <= 0 && ticks > 0 || gap > 0 && ticks < 0 {
		return 0, false
	}
	return gap, abs(gap-expected) <= smallGap+2*s.longestBurst+abs(expected)/s.precision()
}

func longNumber(p *packet) uint32 { return uint32(p.extended)<<16 | uint32(p.sequence) }

func (s *sequence) expected(ticks int64) int64 {
	if s.ticks == 0 {
		return 0
	}
	return int64(float64(ticks) * float64(s.numbers) / float64(s.ticks))
}

// precision is the part in which the pace is known: the first picture may have been seen only in part.
func (s *sequence) precision() int64 {
	const best = 50
	return min(max(s.numbers/max(s.longestBurst, 1)/2, 1), best)
}

func (s *sequence) advance(gap, ticks int64) arrival {
	if gap >= window {
		clear(s.seen)
	} else {
		s.forget(s.high+1, s.high+gap)
	}
	s.high += gap
	s.mark(s.high)
	s.received++
	s.notePace(gap, ticks)
	if gap == 1 {
		return follows
	}
	return skips
}

func (s *sequence) notePace(gap, ticks int64) {
	switch {
	case ticks == 0:
		s.burst += gap
		s.longestBurst = max(s.longestBurst, s.burst)
	case ticks > 0 && ticks < longStep:
		s.numbers += s.burst + gap
		s.ticks += ticks
		s.burst = 0
	default:
		s.burst = 0
	}
}

func (s *sequence) restart() {
	s.lostBefore = s.lost()
	s.restarts++
	s.low = s.high
	s.received = 1
	s.burst = 0
	clear(s.seen)
	s.mark(s.high)
}

func (s *sequence) word(n int64) *uint64 { return &s.seen[n>>6&(window/64-1)] }

// mark reports whether a number is new.
func (s *sequence) mark(n int64) bool {
	bit := uint64(1) << (n & 63)
	isNew := *s.word(n)&bit == 0
	*s.word(n) |= bit
	return isNew
}

// forget clears the bits of the numbers from first to last, a word at a time.
func (s *sequence) forget(first, last int64) {
	for n := first; n <= last; n = n | 63 + 1 {
		count := min(last-n+1, 64)
		*s.word(n) &^= (1<<count - 1) << (n & 63)
	}
}

func abs(n int64) int64 { return max(n, -n) }
