package video

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
)

// review publishes a picture that is whole, or has it publish its next slices.
func (w *window) review(p *picture, now int64) {
	// The marker shows that the sender's picture is no larger than the SDP's.
	if w.isWhole(p) && (p.endMarked || p.marked && !w.doubts(p)) && !w.holdsWhole(p) {
		w.finish(p, now)
		return
	}
	w.mustPublish = true
}

func (w *window) isWhole(p *picture) bool { return p.got.prefix() == w.geometry.groups }

// doubts reports whether rows outside the picture came at about the same time as p.
func (w *window) doubts(p *picture) bool {
	misfit := &w.stats.Dropped[rtp.Misfit]
	return misfit.Count > 0 && misfit.At >= p.began-w.timeline.Period
}

// finish publishes a picture of which every pixel has arrived.
func (w *window) finish(p *picture, now int64) {
	w.stats.Complete++
	w.stats.LastCompleteAt = now
	w.numbering.packetsPerGrain = p.packets
	w.rows.prove()
	w.commitWhole(p, complete)
}

func (w *window) commitWhole(p *picture, outcome state) {
	p.canvas.Flush()
	pixels.Fence()
	w.writer.Commit(p.index, w.geometry.rows)
	w.newestValid = max(w.newestValid, p.index)
	w.settled(p, outcome)
}

// fail publishes a picture as invalid.
func (w *window) fail(p *picture) {
	w.stats.Damaged++
	w.invalidate(p)
}

func (w *window) invalidate(p *picture) {
	pixels.Fence() // its streaming stores must not land in the slot's next picture
	w.writer.Invalidate(p.index)
	w.settled(p, failed)
}

// withdraw flags a picture that may hold another sender's pixels, even if it has been published.
// So are those that were concealed from it.
func (w *window) withdraw(p *picture) {
	switch {
	case p.state == filling:
		w.fail(p)
		return
	case p.state == concealing:
		w.invalidate(p)
		return
	case p.state != complete && p.state != concealed:
		return
	}
	p.state = failed
	if p.index+1 == w.oldest {
		w.concealer.previousValid = false
	}
	if w.inRing(p) {
		w.stats.Withdrawn++
		w.writer.Invalidate(p.index)
		w.mustPublish, w.mustWake = true, true
	}
	for i := range w.history.pictures {
		if next := &w.history.pictures[i]; next.index == p.index+1 && (next.state == concealed || next.state == concealing) {
			w.withdraw(next)
		}
	}
}

// failMisnumbered gives up the open pictures that have a row which the other numbering of rows puts elsewhere.
func (w *window) failMisnumbered() {
	for index := w.oldest; index < w.next; index++ {
		p := w.at(index)
		if p != nil && p.state == filling && len(p.got) > 0 && (p.Field != 0 || p.got.last().to > w.geometry.rowGroups) {
			w.fail(p)
		}
	}
}

func (w *window) settled(p *picture, outcome state) {
	p.state = outcome
	if p == w.probation.picture {
		unmanaged.Store(&w.probation.picture, nil)
	}
	w.mustPublish, w.mustWake = true, true
	w.slide()
}

// publish commits the slices that are ready and wakes the readers. It runs once a burst.
func (w *window) publish(now int64) {
	for index := w.oldest; index < w.next; index++ {
		if p := w.at(index); p != nil && p.state == filling && p.got.prefix() >= p.sliceEnd {
			w.commitSlices(p)
		}
	}
	if w.mustWake {
		w.writer.Wake(now)
	}
	w.mustPublish, w.mustWake = false, false
}

func (w *window) commitSlices(p *picture) {
	g := w.geometry
	rows := min(g.readyRows(p.got.prefix()), g.rows-1) // only finish may offer the last row
	rows -= rows % w.sliceRows
	p.sliceEnd = min(g.positionAfter(rows+w.sliceRows), g.groups)
	// Rows that were offered cannot be taken back for a repeat of the grain before.
	mayBeDropped := p == w.probation.picture || w.concealer.wouldMix(p)
	if rows > 0 && w.rows.trusted() && (w.concealer.previousValid || !w.doubts(p)) && !mayBeDropped {
		p.offered = true
		p.canvas.FlushRows(rows)
		pixels.Fence()
		w.writer.Commit(p.index, rows)
		w.mustWake = true
	}
}
