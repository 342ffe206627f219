package rtp

import "math"

// Cadence measures a sender's frame rate from the timestamps of frames that follow each other without loss.
type Cadence struct {
	stamp       uint32
	seen        bool
	steps       int   // measured in all
	steady      int   // the latest steps that are equal within a tick
	step, total int64 // the first of those, and their sum
}

// Observe returns the step between frames if it contradicts frameTicks, and otherwise 0.
// changed is false while there is no new evidence.
func (c *Cadence) Observe(stamp uint32, inSequence bool, frameTicks float64) (ticks float64, changed bool) {
	const tolerance = 0.0003 // a third of the difference between 60 and 59.94
	step := int64(int32(stamp - c.stamp))
	measured := c.seen && inSequence
	c.stamp = stamp
	c.seen = true
	if !measured || step <= 0 {
		return 0, false
	}
	c.steps++
	if Abs(step-c.step) > 1 {
		c.step = step
		c.steady, c.total = 0, 0
	}
	c.steady++
	c.total += step
	expected := float64(c.steady) * frameTicks
	if c.steady < min(4, max(c.steps, 2)) || math.Abs(float64(c.total)-expected) <= gridTolerance+expected*tolerance {
		return 0, true
	}
	return float64(c.total) / float64(c.steady), true
}
