package timing

import (
	"cmp"
	"math"

	"github.com/ingestd/ingestd/internal/status"
)

// summary is what some pictures, or some sound, came to. Its times are in nanoseconds.
type summary struct {
	// withheld is the first reason that there was to give no verdict.
	withheld string
	// widest is that of the arrivals' bounds, and sharedError the greatest that Doubt was given.
	widest, sharedError int64
	// offClock is how much later than its RTP time something came, if too far from it for the two to share a clock.
	offClock int64
	latency  extremes

	// pictures counts the whole ones, and placed those of them whose place on the grid is certain.
	pictures, placed            int
	packets                     int // in the last of them
	standings                   [classes]standing
	firstPacket, rtpOffset, gap extremes

	packetTime int64
	tsdf       peak
}

func (s *summary) withhold(why string) { s.withheld = cmp.Or(s.withheld, why) }

// noteLatency reports whether an arrival is within a limit of its RTP time.
func (s *summary) noteLatency(at Arrival, rtpTime, limit int64) bool {
	latency := at.since(rtpTime)
	if latency.Earliest > limit || latency.Latest < -limit {
		s.offClock = latency.Latest
		return false
	}
	s.latency.add(latency)
	return true
}

func (a Arrival) since(time int64) Arrival { return Arrival{a.Earliest - time, a.Latest - time} }

// standing is how pictures kept to one class.
type standing struct {
	// cinstOver is Cinst less CMAX, which depends on each picture's packets.
	cinst, cinstOver peak
	vrx              int
	// late is by how long a packet missed its read, and early by how long one came before the buffer had room.
	late, early peak
}

// peak is the greatest of some figures: it was at least sure, and at most possible.
type peak struct {
	sure, possible int64
	isSet          bool
}

func (p *peak) add(sure, possible int64) {
	if !p.isSet {
		*p = peak{sure, possible, true}
	}
	p.sure = max(p.sure, sure)
	p.possible = max(p.possible, possible)
}

// extremes are those of some times, of which only bounds are known.
type extremes struct{ greatest, negatedLeast peak }

func (e *extremes) add(a Arrival) {
	e.greatest.add(a.Earliest, a.Latest)
	e.negatedLeast.add(-a.Latest, -a.Earliest)
}

// spread is the greatest less the least.
func (e *extremes) spread() (sure, possible int64) {
	return max(0, e.greatest.sure+e.negatedLeast.sure), e.greatest.possible + e.negatedLeast.possible
}

// inMicroseconds is the range that the times surely covered, so that a long wait for one poll does not show.
// If one time would fit all the bounds, it is the range in which that lies.
func (e *extremes) inMicroseconds() *status.Range {
	if !e.greatest.isSet {
		return nil
	}
	least := microseconds(float64(-e.negatedLeast.sure))
	greatest := microseconds(float64(e.greatest.sure))
	return &status.Range{Min: min(least, greatest), Max: max(least, greatest)}
}

func microseconds(ns float64) float64 { return math.Round(ns) / 1000 }
