package rtp

import (
	"math/bits"

	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// reorderWindow is how many packets may overtake one before it counts as lost.
const reorderWindow = 1 << 18

// LossCounter counts the packet numbers that never arrive. A gap is first only
// missing, since its packets may be out of order, and is written off later.
type LossCounter struct {
	high    int64 // one past the highest number
	open    int64 // how many numbers are missing
	low     int64 // no number below this is missing
	clean   int64 // no number from this on has ever been missing
	first   int64 // the lowest number; those before it were sent before we joined
	started bool
	// restarted is true if the numbers before first were another run's.
	restarted bool
	lost      uint64
	missing   []uint64 // a ring of reorderWindow bits
}

// NewLossCounter claims the memory of a counter.
func NewLossCounter() LossCounter {
	return LossCounter{missing: vmem.Touched[uint64](reorderWindow / 64)}
}

// High is one past the highest number so far.
func (c *LossCounter) High() int64 { return c.high }

// UnbrokenFrom reports whether no number from n on has ever been missing.
func (c *LossCounter) UnbrokenFrom(n int64) bool { return n >= c.clean }

// Add records a number, and reports whether it is new.
func (c *LossCounter) Add(n int64) bool {
	switch {
	case !c.started:
		c.start(n)
		c.high++
	case n >= c.high:
		c.expect(n)
		c.AddUpTo(n + 1)
	case n < c.first && !c.restarted && c.high-n < reorderWindow:
		c.mark(n+1, c.first)
		c.first = n
	default:
		bit := uint64(1) << (n & 63)
		if n < c.low || *c.word(n)&bit == 0 {
			return false
		}
		*c.word(n) &^= bit
		c.open--
	}
	return true
}

// AddUpTo records every number from the highest so far to just below limit.
func (c *LossCounter) AddUpTo(limit int64) {
	c.high = limit
	for c.high-c.low >= reorderWindow {
		c.writeOff(c.low + 64)
	}
}

// SkipTo goes on from a number. Those that it passes over may still come, but are not missed if they do not.
func (c *LossCounter) SkipTo(n int64) {
	if c.started && n > c.high {
		c.clean = n
		c.AddUpTo(n)
	}
}

func (c *LossCounter) start(n int64) {
	c.started = true
	c.first, c.low, c.clean, c.high = n, n, n, n
}

// restart goes on from a number, with no loss between the highest so far and that.
func (c *LossCounter) restart(n int64) {
	if c.started && n != c.high {
		c.writeOff(c.high)
		c.start(n)
		c.restarted = true
	}
}

// expect notes that every number below n has been sent.
func (c *LossCounter) expect(n int64) {
	if n <= c.high {
		return
	}
	floor := n - reorderWindow + 64
	c.writeOff(floor)
	if floor > c.high {
		c.lost += uint64(floor - c.high)
		c.high = floor
	}
	c.mark(c.high, n)
	c.high = n
}

func (c *LossCounter) word(n int64) *uint64 { return &c.missing[n>>6&(reorderWindow/64-1)] }

// wordMask selects the bits from n up to the end of its word, or up to limit.
func wordMask(n, limit int64) uint64 { return (1<<min(limit-n, 64) - 1) << (n & 63) }

// nextWord is the first number of the word after that of n.
func nextWord(n int64) int64 { return n | 63 + 1 }

func (c *LossCounter) mark(from, to int64) {
	if c.open == 0 || from < c.low {
		c.low = from
	}
	c.open += to - from
	if to > from {
		c.clean = max(c.clean, to)
	}
	for n := from; n < to; n = nextWord(n) {
		*c.word(n) |= wordMask(n, to)
	}
}

// writeOff counts the missing numbers below limit as lost.
func (c *LossCounter) writeOff(limit int64) {
	limit = min(limit, c.high)
	for n := c.low; n < limit && c.open > 0; n = nextWord(n) {
		mask := wordMask(n, limit)
		count := bits.OnesCount64(*c.word(n) & mask)
		*c.word(n) &^= mask
		c.open -= int64(count)
		c.lost += uint64(count)
	}
	c.low = max(c.low, limit)
	if c.open == 0 {
		c.low = c.high
	}
}
