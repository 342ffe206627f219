package rtp

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/ingestd/ingestd/grainpool"
)

const (
	// groupAgreement is how near two senders' clocks must be for their flows to share an offset.
	groupAgreement = int64(250 * time.Millisecond)
	// offsetLife is how long the offset of a flow that has stopped is still followed.
	offsetLife = int64(time.Second)
)

// Offset is what is added to a sender's RTP time to give the time of its index.
type Offset struct {
	// Exact puts a timestamp of the video on its grain. Whole is that in whole pictures, for sound.
	Exact, Whole int64
}

// Group is one flow's place in a group, whose flows stay in step. Each flow shows its own offset,
// and takes that of the first flow before it whose sender has the same clock. The flows may be on
// different cores. A nil Group is that of a flow that is alone.
type Group struct {
	clockRate int64
	// pictureRate is zero unless the flow is video.
	pictureRate grainpool.Rate

	members atomic.Pointer[[]*Group]
	// former keeps the last list alive, since the collector does not see a polling thread read it.
	former *[]*Group

	exact, whole atomic.Int64
	// lateness is the host's time less RTP time, as it was at shownAt.
	lateness, shownAt atomic.Int64
}

// NewGroup returns the place of a flow whose RTP clock has so many ticks a second. Only video gives a frame rate.
func NewGroup(clockRate int64, pictureRate grainpool.Rate) *Group {
	return &Group{clockRate: clockRate, pictureRate: pictureRate}
}

// Tie makes one group of some flows, of which the first lead. The cores must have answered a request since the last Tie.
func Tie(members []*Group) {
	for _, g := range members {
		g.former = g.members.Swap(&members)
	}
}

func (g *Group) all() []*Group {
	if g == nil {
		return nil
	}
	if members := g.members.Load(); members != nil {
		return *members
	}
	return nil
}

// Show offers the flow's offset to the others. lateness is the host's time less RTP time.
func (g *Group) Show(offset Offset, lateness, now int64) {
	if g == nil {
		return
	}
	g.exact.Store(offset.Exact)
	g.whole.Store(offset.Whole)
	g.lateness.Store(lateness)
	g.shownAt.Store(now)
}

// Hide withdraws the offset of a sender that the flow has forgotten.
func (g *Group) Hide() { g.Show(Offset{}, 0, 0) }

// Leader returns the offset that the flow must follow, if any.
func (g *Group) Leader(lateness, now int64) (offset Offset, found bool) {
	for _, other := range g.all() {
		if other == g {
			break
		}
		if offset, found = g.shareWith(other, lateness, now); found {
			break
		}
	}
	return offset, found
}

// Peer returns the offset of any other flow with the same clock. A new sender starts with it, so that the others need not move.
func (g *Group) Peer(lateness, now int64) (offset Offset, found bool) {
	for _, other := range g.all() {
		if other == g {
			continue
		}
		if offset, found = g.shareWith(other, lateness, now); found {
			break
		}
	}
	return offset, found
}

// shareWith gives another flow's offset in this flow's terms. Timestamps at two rates wrap at different
// times, so with a clock far from the host's, the two flows' RTP times differ by whole wraps.
func (g *Group) shareWith(other *Group, lateness, now int64) (Offset, bool) {
	shownAt := other.shownAt.Load()
	if shownAt == 0 || Abs(now-shownAt) > offsetLife {
		return Offset{}, false
	}
	wrap := commonWrap(g.clockRate, other.clockRate)
	apart := lateness - other.lateness.Load()
	wraps := int64(math.Round(float64(apart)/wrap) * wrap)
	if Abs(apart-wraps) > groupAgreement {
		return Offset{}, false
	}
	exact := other.exact.Load()
	if wraps != 0 {
		return Offset{Exact: exact + wraps, Whole: exact + wraps}, true
	}
	return Offset{Exact: exact, Whole: other.whole.Load()}, true
}

// commonWrap is the longest time, in nanoseconds, of which the wraps of two RTP clocks are both multiples.
func commonWrap(rate, otherRate int64) float64 {
	divisor, rest := rate, otherRate
	for rest != 0 {
		divisor, rest = rest, divisor%rest
	}
	return (1 << 32) * float64(second) / float64(rate/divisor*otherRate)
}

// PictureRate is the frame rate of the group's video, if it has any.
func (g *Group) PictureRate() (rate grainpool.Rate, found bool) {
	for _, member := range g.all() {
		if member.pictureRate.Num != 0 {
			return member.pictureRate, true
		}
	}
	return rate, false
}

// WholeFrames rounds a time, which may be negative, to a number of frames.
func WholeFrames(span int64, rate grainpool.Rate) int64 {
	if span < 0 {
		return -rate.Time(rate.Index(-span))
	}
	return rate.Time(rate.Index(span))
}
