package rtp

import (
	"math"
	"time"
)

const (
	// leastAgreement is the grains for which legs that have differed must agree before both are used again.
	leastAgreement = 3
	// Legs that differ again within relapseTime must agree for twice as long, up to longestAgreement.
	// Two feeds of a still scene differ only now and then.
	relapseTime      = int64(10 * time.Second)
	longestAgreement = int64(10 * time.Second)
)

// Difference is how two legs fail to be copies of each other.
type Difference uint8

// The differences.
const (
	NoDifference Difference = iota
	OtherPayloads
	OtherTimestamps
	OtherStreams
)

// Split says whether a flow uses only one of its two legs, because they are not copies.
type Split struct {
	Difference Difference
	Followed   int
}

// Distrusts reports whether a leg is the one that is not used.
func (s Split) Distrusts(leg int) bool { return s.Difference != NoDifference && leg != s.Followed }

// Trust decides whether two legs are copies, and which to follow while they are not.
type Trust struct {
	Split
	// Agreed and Differed count the packets that were compared since the last grain began.
	Agreed, Differed int64

	period int64
	// starts has each leg's last break since they agreed.
	starts [2]start
	// clean counts the grains in a row on which they agreed, of so many that are needed.
	clean, needed int64
	trustedAt     int64
}

// start is when a leg's present stream began, by the host's clock and in the sender's grains.
type start struct{ at, serial int64 }

var unbroken = start{serial: math.MinInt64}

// NewTrust trusts both legs of a flow whose grains last for a period.
func NewTrust(period int64) Trust { return Trust{period: period, starts: [2]start{unbroken, unbroken}} }

// NoteBreak records that a leg has started, come back, or changed its sender, at a grain.
func (t *Trust) NoteBreak(leg int, serial, now int64) {
	t.starts[leg] = start{now, serial}
	t.clean = 0
}

// LastBreak is the grain of a leg's last break, or the lowest number if they have agreed since.
func (t *Trust) LastBreak(leg int) (serial int64) { return t.starts[leg].serial }

// Differ chooses the leg that was on air before the other, or else the first.
func (t *Trust) Differ(how Difference, now int64) {
	t.Split = Split{Difference: how}
	// Skew alone makes a leg earlier in time or in the stream, but never in both.
	if first, second := t.starts[0], t.starts[1]; first.at-second.at >= t.period && first.serial > second.serial {
		t.Followed = 1
	}
	if t.needed > 0 && now-t.trustedAt < relapseTime {
		t.needed = max(leastAgreement, min(2*t.needed, longestAgreement/t.period))
	} else {
		t.needed = leastAgreement
	}
	t.clean = 0
	t.Differed++
}

// NextGrain weighs what was compared since the last, of a grain with so many packets. It reports whether the legs are copies.
func (t *Trust) NextGrain(packets, now int64) (copies bool) {
	switch {
	case t.Differed > 0:
		t.clean = 0
	case t.Agreed > packets/4:
		t.clean++
	default:
		return false // too little evidence, so it adds up
	}
	t.Agreed, t.Differed = 0, 0
	if t.clean < leastAgreement || t.Difference != NoDifference && t.clean < t.needed {
		return false
	}
	if t.Difference != NoDifference {
		t.Split = Split{}
		t.trustedAt = now
	}
	t.starts = [2]start{unbroken, unbroken}
	return true
}
