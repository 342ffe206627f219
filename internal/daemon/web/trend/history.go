package trend

import (
	"math"
	"time"

	"github.com/ingestd/ingestd/internal/status"
)

const (
	pointInterval = time.Second
	keptTime      = 5 * time.Minute
)

// Point is about a second of a flow.
type Point struct {
	// Time is when it ended, in milliseconds since the flow was first seen.
	Time int64 `json:"time_ms"`
	// Good is whole grains, or samples, in a second. Bad counts those that were damaged, missed or silenced.
	Good float32 `json:"good"`
	Bad  float32 `json:"bad"`
	// Packets is each leg's packets in a second.
	Packets [mostLegs]float32 `json:"packets"`
	// LegLost counts the packets that each leg lost, and Lost those that every leg did.
	LegLost [mostLegs]float32 `json:"leg_lost"`
	Lost    float32           `json:"lost"`
}

// counts are the counters of a flow that have a history.
type counts struct {
	good, bad, lost uint64
	legs            [mostLegs]struct{ received, lost uint64 }
}

func countsOf(flow *status.Flow) counts {
	c := counts{good: flow.Grains.Complete, bad: flow.Grains.Damaged + flow.Grains.Missed + flow.Grains.Withdrawn, lost: flow.Packets.Lost}
	if flow.Samples != nil {
		c.good = flow.Samples.Received
		c.bad = flow.Samples.Silenced
	}
	for i, leg := range flow.Legs {
		c.legs[i].received = leg.Received
		c.legs[i].lost = leg.Lost
	}
	return c
}

// combine applies an operation to each counter and its like.
func (c counts) combine(other counts, operation func(a, b uint64) uint64) counts {
	c.good = operation(c.good, other.good)
	c.bad = operation(c.bad, other.bad)
	c.lost = operation(c.lost, other.lost)
	for i, leg := range other.legs {
		c.legs[i].received = operation(c.legs[i].received, leg.received)
		c.legs[i].lost = operation(c.legs[i].lost, leg.lost)
	}
	return c
}

// since gives 0 for a counter that has started again, or has taken back a loss because the packet came after all.
func (c counts) since(before counts) counts {
	return c.combine(before, func(now, before uint64) uint64 { return now - min(now, before) })
}

// history is a flow's points.
type history struct {
	points []Point
	// begun is when the flow was first seen, and ended when the last point did.
	begun, ended time.Time
	pending      counts
}

func (h *history) add(grown counts, now time.Time) {
	h.pending = h.pending.combine(grown, func(a, b uint64) uint64 { return a + b })
	elapsed := now.Sub(h.ended)
	// A status that comes a little early still ends the point.
	if elapsed < pointInterval*9/10 {
		return
	}
	rate := func(count uint64) float32 { return float32(math.Round(float64(count)/elapsed.Seconds()*10) / 10) }
	point := Point{
		Time: now.Sub(h.begun).Milliseconds(),
		Good: rate(h.pending.good), Bad: float32(h.pending.bad), Lost: float32(h.pending.lost),
	}
	for i, leg := range h.pending.legs {
		point.Packets[i] = rate(leg.received)
		point.LegLost[i] = float32(leg.lost)
	}
	h.points = append(h.points, point)
	for point.Time-h.points[0].Time >= keptTime.Milliseconds() {
		h.points = h.points[1:]
	}
	h.pending = counts{}
	h.ended = now
}
