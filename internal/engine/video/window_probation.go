package video

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
)

// probation holds back a sender's first picture if its timestamp is a few seconds old. Either the
// sender's clock is off, and it belongs at the present, or it has waited in a queue, and must not
// pass for the present. The next picture tells which: out of a queue, it comes too soon.
// It also holds back a flow's first picture unless the host's clock vouches for it, since it may be a few strays.
type probation struct {
	picture       *picture // nil while there is none
	startedWindow bool
}

func (w *window) startProbation(p *picture, startedWindow bool) {
	unmanaged.Store(&w.probation, probation{p, startedWindow})
}

// holdsWhole reports whether a picture must wait even when it is whole.
func (w *window) holdsWhole(p *picture) bool {
	return p == w.probation.picture && w.timeline.MayBeBacklog()
}

// provesBacklog reports whether a picture shows that the one on probation had waited.
func (w *window) provesBacklog(c candidate) bool {
	return w.probation.picture != nil && w.timeline.MayBeBacklog() && c.known && c.Grains > 0 && c.Ahead > w.timeline.Period/10
}

// provesStrays reports whether a leg has left the picture on probation unfinished, for a much earlier one.
func (w *window) provesStrays(leg int, c candidate) bool {
	p := w.probation.picture
	return p != nil && w.probation.startedWindow && c.Grains < -1 && p.deliveries[leg].began != 0 && !w.isWhole(p)
}

// endProbation lets the picture be published.
func (w *window) endProbation(now int64) {
	p := w.probation.picture
	if p == nil {
		return
	}
	unmanaged.Store(&w.probation.picture, nil)
	if p.state == filling {
		w.review(p, now)
	}
}

// abandonProbation drops the picture, and gives its index back. No reader has been offered any of it.
func (w *window) abandonProbation() {
	p := w.probation.picture
	unmanaged.Store(&w.probation.picture, nil)
	if w.isWhole(p) {
		w.stats.Surplus++
	}
	p.state = refused
	p.reason = rtp.Late
	pixels.Fence()
	w.writer.Claim(p.index % w.grains) // as an old grain, so that the writer flags the slot if the head passes it
	w.next = p.index
	w.claimedTo = 0
	if w.probation.startedWindow {
		w.startAtHead()
	}
}
