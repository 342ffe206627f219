package rtp

import "time"

const (
	// writeOffWait is how long a packet may be missing before it is lost, beyond a hole's own wait.
	writeOffWait = int64(200 * time.Millisecond)
	// joinWait is how much later than the other a leg may start.
	joinWait = int64(time.Second)
)

// Arrivals counts the packets that each leg lost, and those that no leg delivered.
type Arrivals struct {
	legs []*Leg
	// AnyLeg has the numbers that came on any leg. With one leg it is that leg's own counter.
	AnyLeg *LossCounter

	// The flow's counters outlast these, and have been given so much of their loss.
	reported      uint64
	reportedOnLeg [2]uint64

	interval  int64
	startedAt int64 // about when the first packet came
	// At the last write-off: the time, and one past the highest number.
	lastAt, lastHigh int64
}

// NewArrivals returns the account of some legs, on which a hole waits for so long.
func NewArrivals(legs []*Leg, wait int64) Arrivals {
	a := Arrivals{legs: legs, interval: writeOffWait + wait}
	if len(legs) == 1 {
		a.AnyLeg = &legs[0].Loss
	} else {
		a.AnyLeg = new(NewLossCounter())
	}
	return a
}

// Record counts a packet under its number in the flow, and reports whether no leg has brought it before.
func (a *Arrivals) Record(l *Leg, number int64, sequence uint32) (fresh bool) {
	l.Synced = true
	l.NextNumber = number + 1
	l.NextSequence = uint16(sequence) + 1
	fresh = l.Loss.Add(number)
	if len(a.legs) > 1 {
		fresh = a.AnyLeg.Add(number)
	}
	return fresh
}

// Resume has a leg go on with another numbering, in which a sequence number has a number in the flow.
func (a *Arrivals) Resume(l *Leg, number int64, sequence uint16) {
	l.NextNumber = number
	l.NextSequence = sequence
	// A single leg has no numbers but its own to leave out.
	if len(a.legs) > 1 {
		l.Loss.restart(number)
	}
}

// RecordUnused counts a packet that has no place in a grain, so that it is not also counted as lost.
func (a *Arrivals) RecordUnused(l *Leg, sequence uint32) {
	if l.InSequence(sequence) {
		a.Record(l, l.NextNumber, sequence)
	}
}

// Tick counts as lost, now and then, what has been missing for long enough.
func (a *Arrivals) Tick(stats *Stats, now int64) {
	if a.IsDue(now) {
		a.writeOff(stats, a.lastHigh, false, now)
	}
}

// IsDue is false if Tick would do nothing.
func (a *Arrivals) IsDue(now int64) bool { return Abs(now-a.lastAt) >= a.interval }

// Finish counts as lost all that is missing.
func (a *Arrivals) Finish(stats *Stats, now int64) { a.writeOff(stats, a.AnyLeg.high, true, now) }

func (a *Arrivals) writeOff(stats *Stats, limit int64, final bool, now int64) {
	all := a.AnyLeg
	a.lastAt = now
	a.lastHigh = all.high
	if !all.started {
		a.startedAt = now
		return
	}
	all.writeOff(limit)
	for i, l := range a.legs {
		// A leg that is only behind the other has lost nothing, nor has one whose join takes a moment.
		if stats.LegDown(i) {
			if !l.Loss.started && limit > all.first && (final || Abs(now-a.startedAt) > joinWait) {
				l.Loss.start(all.first)
			}
			if l.Loss.started {
				l.Loss.expect(limit)
			}
		}
		l.Loss.writeOff(limit)
		if lost := l.Loss.lost - a.reportedOnLeg[i]; lost > 0 {
			a.reportedOnLeg[i] += lost
			stats.Legs[i].Lost += lost
			stats.Legs[i].LastLossAt = now
		}
	}
	if lost := all.lost - a.reported; lost > 0 {
		a.reported += lost
		stats.Lost += lost
		stats.LastLossAt = now
	}
}

// Abs is the size of a difference between times or numbers.
func Abs(n int64) int64 { return max(n, -n) }
