package video

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
)

// review publishes a picture that is whole, or has it publish its next slices.
func (w *window) review(p *picture, now int64) {
	// The marker shows that the sender's picture is no larger than the SDP's.
	if w.isWhole(p) && (p.endMarked || p.marked && !w.doubts(p)) {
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
	w.settled(p, outcome)
}

// fail publishes a picture as invalid.
func (w *window) fail(p *picture) {
	w.stats.Damaged++
	pixels.Fence() // its streaming stores must not land in the slot's next picture
	w.writer.Invalidate(p.index)
	w.settled(p, failed)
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
	if rows > 0 && w.rows.trusted() && (w.concealer.previousValid || !w.doubts(p)) {
		p.canvas.FlushRows(rows)
		pixels.Fence()
		w.writer.Commit(p.index, rows)
		w.mustWake = true
	}
}
