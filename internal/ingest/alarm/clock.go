package alarm

import (
	"fmt"
	"time"
)

func (f Facts) clockOffset() string {
	if f.Stats.Locks == 0 || !f.arriving() {
		return ""
	}
	ahead := -time.Duration(f.Stats.ClockOffset)
	if f.Stats.ClockAgrees {
		return f.presentOutsideRing(ahead)
	}
	cause := "The sender is free-running or follows another clock, or this host has no PTP."
	switch leap := 37 * time.Second; {
	case (ahead - leap).Abs() < time.Second:
		cause = "That is the 37 s between UTC and TAI, so this host's TAI offset is probably unset."
	case (ahead + leap).Abs() < time.Second:
		cause = "That is the 37 s between UTC and TAI, so the sender probably stamps UTC."
	}
	return fmt.Sprintf("%s, so %s are timed by their arrival. %s", describeOffset(ahead), f.words().units, cause)
}

// presentOutsideRing is for a sender whose timestamps give the indexes, though they are too far from the present for a reader.
func (f Facts) presentOutsideRing(ahead time.Duration) string {
	const longestLateness = 200 * time.Millisecond
	period := time.Duration(f.period())
	ring := time.Duration(f.Flow.Spec.Grains) * period
	enlarge := "raise grains"
	if sound := f.Flow.Spec.Audio; f.Stats.Audio != nil {
		ring = time.Duration(sound.Length/2) * time.Second / time.Duration(sound.SampleRate)
		enlarge = "lengthen the domain's history"
	}
	switch unit := f.words().unit; {
	case ahead >= ring-period:
		return fmt.Sprintf("%s, and the ring holds only %s, so the present %s has already left it. Lock both to PTP, or %s.",
			describeOffset(ahead), ring.Round(time.Millisecond), unit, enlarge)
	case -ahead >= max(min(ring, longestLateness), 3*period):
		return fmt.Sprintf("%s, so a reader of the present %s waits that long. Lock both to PTP, and check the sender's delay.", describeOffset(ahead), unit)
	}
	return ""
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
	return fmt.Sprintf("A clock stepped back, so the ring's %s lay in the future and were discarded. Have the time daemon slew the clock, and not step it.", f.words().units)
}
