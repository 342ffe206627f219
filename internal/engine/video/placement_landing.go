package video

import (
	"github.com/ingestd/ingestd/internal/engine/rx"
)

// landing is packets of one streak that have come, one after another, in the places of the oldest
// run of buffers. Like the streak, it holds back what they have done until Flow.endStreaks.
type landing struct {
	cut         // the packets so far; its groups are 0 between landings
	next uint32 // the buffer that is the next packet's place
	end  int32  // the position at which the run ends
	// index is the picture's.
	index uint64
}

// takeLanded is the short path's part for a split frame whose pixels continue
// the picture. It reports whether they lie in their place, and if so takes them.
func (pl *placer) takeLanded(p *picture, frame *rx.Frame, from, to int32) bool {
	l := &pl.landing
	if frame.Buffer != l.next || from != l.to || to-from != l.groups || to > l.end {
		return pl.beginLanding(p, frame, from, to)
	}
	l.to = to
	l.next += pl.buffersEach()
	return true
}

func (pl *placer) beginLanding(p *picture, frame *rx.Frame, from, to int32) bool {
	pl.endLanding()
	plan := pl.plan
	if plan.Oldest != frame.Buffer {
		pl.releaseDone()
	}
	// Holds end in order, so the frame's place must be the oldest buffer. It is then in the oldest run.
	r := plan.Run(plan.OldestRun)
	if plan.Oldest != frame.Buffer || r.Slot != p.slot || r.PositionAt(frame.Buffer) != from || r.Groups != to-from {
		return false
	}
	pl.landing = landing{
		cut:   cut{span{from, to}, r.Groups, int32(frame.Length) - int32(r.Length)},
		next:  frame.Buffer + pl.buffersEach(),
		end:   r.PositionAt(r.End),
		index: p.index,
	}
	return true
}

// endLanding ends the holds of the packets that have landed, and counts them. The placer may be nil.
func (pl *placer) endLanding() {
	if pl == nil || pl.landing.groups == 0 {
		return
	}
	l := &pl.landing
	lastPlace := l.next - pl.buffersEach()
	pl.flow.stats.InPlace += uint64((lastPlace-pl.plan.Oldest)/pl.buffersEach() + 1)
	pl.plan.Oldest = lastPlace + 1
	pl.releaseDone()
	pl.observe(l.index, l.cut)
	l.groups = 0
}
