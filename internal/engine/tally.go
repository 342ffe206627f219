package engine

import "math/bits"

// tallyWindow is how many packets may overtake one before it counts as lost.
const tallyWindow = 1 << 18

// tally counts the packet numbers that never arrive. A gap is first only
// missing, since its packets may be out of order, and is written off later.
type tally struct {
	high    int64 // one past the highest number
	open    int64 // how many numbers are missing
	low     int64 // no number below this is missing
	clean   int64 // no number from this on has ever been missing
	first   int64 // the lowest number; those before it were sent before we joined
	started bool
	lost    uint64
	missing []uint64 // a ring of tallyWindow bits
}

// add records a number, and reports whether it is new.
func (t *tally) add(n int64) bool {
	if n == t.high && t.open == 0 && t.started {
		t.high++
		return true
	}
	return t.addUnexpected(n)
}

func (t *tally) addUnexpected(n int64) bool {
	switch {
	case !t.started:
		t.start(n)
		t.high++
	case n >= t.high:
		t.expect(n)
		t.addUpTo(n + 1)
	case n < t.first && t.high-n < tallyWindow:
		t.mark(n+1, t.first)
		t.first = n
	default:
		word, bit := t.word(n), uint64(1)<<(n&63)
		if n < t.low || *word&bit == 0 {
			return false
		}
		*word &^= bit
		t.open--
	}
	return true
}

// addUpTo records every number from the highest so far to just below limit.
func (t *tally) addUpTo(limit int64) {
	for t.high = limit; t.high-t.low >= tallyWindow; {
		t.writeOff(t.low + 64)
	}
}

func (t *tally) start(n int64) { t.started, t.first, t.low, t.clean, t.high = true, n, n, n, n }

// expect notes that every number below n has been sent.
func (t *tally) expect(n int64) {
	if n <= t.high {
		return
	}
	floor := n - tallyWindow + 64
	t.writeOff(floor)
	if floor > t.high {
		t.lost += uint64(floor - t.high)
		t.high = floor
	}
	t.mark(t.high, n)
	t.high = n
}

func (t *tally) word(n int64) *uint64 { return &t.missing[n>>6&(tallyWindow/64-1)] }

// wordMask selects the bits from n up to the end of its word, or up to limit.
func wordMask(n, limit int64) uint64 { return (1<<min(limit-n, 64) - 1) << (n & 63) }

func (t *tally) mark(from, to int64) {
	if t.open == 0 || from < t.low {
		t.low = from
	}
	if t.open += to - from; to > from {
		t.clean = max(t.clean, to)
	}
	for n := from; n < to; n = n | 63 + 1 {
		*t.word(n) |= wordMask(n, to)
	}
}

// writeOff counts the missing numbers below limit as lost.
func (t *tally) writeOff(limit int64) {
	limit = min(limit, t.high)
	for n := t.low; n < limit && t.open > 0; n = n | 63 + 1 {
		word, mask := t.word(n), wordMask(n, limit)
		count := bits.OnesCount64(*word & mask)
		*word &^= mask
		t.open -= int64(count)
		t.lost += uint64(count)
	}
	if t.low = max(t.low, limit); t.open == 0 {
		t.low = t.high
	}
}
