package alarm

import (
	"fmt"
	"time"
)

func (f Facts) clockOffset() string {
	if f.Stats.Locks == 0 || f.Stats.ClockAgrees || !f.arriving() {
		return ""
	}
	ahead := -time.Duration(f.Stats.ClockOffset)
	cause := "The sender is free-running or follows another clock, or this host has no PTP."
	switch leap := 37 * time.Second; {
	case (ahead - leap).Abs() < time.Second:
		cause = "That is the 37 s between UTC and TAI, so this host's TAI offset is probably unset."
	case (ahead + leap).Abs() < time.Second:
		cause = "That is the 37 s between UTC and TAI, so the sender probably stamps UTC."
	}
	return fmt.Sprintf("%s, so pictures are timed by their arrival. %s", describeOffset(ahead), cause)
}

func describeOffset(ahead time.Duration) string {
	direction := "ahead of"
	if ahead < 0 {
		direction = "behind"
	}
	return fmt.Sprintf("The sender's RTP time is %.3f s %s the host's TAI", ahead.Abs().Seconds(), direction)
}

func (f Facts) clockStep() string {
	if !f.within(f.Stats.ClockSteps.At, stepHold) {
		return ""
	}
	return "A clock stepped back, so the ring's pictures lay in the future and were discarded. Have the time daemon slew the clock, and not step it."
}
