package timing

import (
	"cmp"
	"time"
)

// Clock is what is known of the clock that timed the arrivals. The zero Clock is taken as exact.
type Clock struct {
	// Error is how far it is seen to differ from PTP.
	Error time.Duration
	// HiddenLag is how much further it could be behind PTP, and not show it. No sender is called early by less.
	HiddenLag time.Duration
	// WhyUnknown is a sentence, if nothing ties it to PTP.
	WhyUnknown string
}

// Worst is what is known of a clock that was now the one, and now the other.
func (c Clock) Worst(other Clock) Clock {
	return Clock{max(c.Error, other.Error), max(c.HiddenLag, other.HiddenLag), cmp.Or(c.WhyUnknown, other.WhyUnknown)}
}
