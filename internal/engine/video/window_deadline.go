package video

import (
	"math"
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
)

// markerWait is how long a picture that has all its pixels but no marker waits
// for rows that would show it to be part of a larger one.
const markerWait = int64(2 * time.Millisecond)

// tick settles what was overdue at caughtUpTo. It conceals at most
// budget pixel groups, and reports whether work is left for the next poll.
func (w *window) tick(caughtUpTo, now int64, budget int32) (busy bool) {
	if p := w.probation.picture; p != nil && caughtUpTo > p.began+w.timeline.Period {
		w.endProbation(now)
	}
	for index := w.oldest; index < w.next; index++ {
		p := w.at(index)
		if p != nil && p.state == filling && w.isWhole(p) && caughtUpTo > p.last+markerWait && !w.doubts(p) && !w.holdsWhole(p) {
			w.finish(p, now)
		}
	}
	for w.isOverdue(caughtUpTo) {
		if w.oldest == w.next {
			overdue := (caughtUpTo - w.deadline(w.next)) / w.timeline.Period
			if overdue > 1 && !w.concealer.repeats(w.next) {
				w.skipTo(w.next + uint64(overdue) - 1)
			}
			w.claimNext()
		}
		if !w.settleOldest(now, budget) {
			return true
		}
	}
	return false
}

// mayBeDue is false if tick would do nothing.
func (w *window) mayBeDue(caughtUpTo int64) bool {
	for index := w.oldest; index < w.next; index++ {
		if p := w.at(index); p != nil && p.state == filling && w.isWhole(p) {
			return true
		}
	}
	return w.probation.picture != nil || w.isOverdue(caughtUpTo)
}

// isOverdue reports whether the oldest index has waited long enough.
func (w *window) isOverdue(caughtUpTo int64) bool {
	// Only a flow that conceals goes on without packets.
	goesOn := w.concealer.enabled && w.timeline.Locked && w.started
	return (w.oldest < w.next || goesOn) && caughtUpTo > w.deadline(w.oldest)
}

// deadline is when an open index stops waiting for packets.
func (w *window) deadline(index uint64) int64 {
	t := w.timeline
	wait := w.waitAlone
	if index < t.Newest.Index {
		wait = w.wait
	}
	if index >= w.next || w.at(index) == nil {
		return t.Due(index) + t.Period + wait
	}
	p := w.at(index)
	if p.state == concealing {
		return 0
	}
	// A picture that is still gaining pixels is slow, not broken.
	grace := wait
	if w.legs == 2 {
		grace = min(wait, reorderWait)
	}
	return max(p.began+t.Period+wait, p.last+grace)
}

func (w *window) settleAll(now int64) {
	for w.oldest < w.next {
		w.settleOldest(now, math.MaxInt32)
	}
}

// settleOldest stops waiting for the oldest index. It conceals at most budget
// pixel groups, and reports whether it is done.
func (w *window) settleOldest(now int64, budget int32) (done bool) {
	p := w.at(w.oldest)
	switch {
	case p == nil && !w.concealer.repeats(w.oldest):
		w.missOldest()
		return true
	case p == nil:
		p = w.history.newPicture()
		w.attach(p, w.oldest)
		p.shot = w.concealer.previousShot
		w.countMissed(w.oldest, w.oldest+1)
	case p.state == concealing:
	case w.isWhole(p) && !w.doubts(p):
		w.finish(p, now)
		return true
	case p.earlyAt != 0 && !p.endMarked:
		w.noteShort(p, now)
		w.fail(p)
		return true
	case !w.concealer.enabled || !w.concealer.previousValid || w.doubts(p) && !p.endMarked:
		w.fail(p)
		return true
	case w.concealer.wouldMix(p):
		if p.offered || !w.concealer.repeats(p.index) {
			w.fail(p)
			return true
		}
		// A new sender's picture is of no use until one is whole, so the old sender's last is repeated.
		w.stats.Damaged++
		p.got = p.got[:0]
		p.packets = 0
		p.shot = w.concealer.previousShot
	default:
		w.stats.Damaged++
	}
	p.state = concealing
	switch w.concealer.fill(w.geometry, p, w.writer.Payload(p.index-1), budget) {
	case concealed:
		w.stats.Concealed++
		w.commitWhole(p, concealed)
	case failed:
		w.invalidate(p)
	}
	return p.state != concealing
}

// missOldest flags the oldest index, for which nothing came.
func (w *window) missOldest() {
	w.countMissed(w.oldest, w.oldest+1)
	w.writer.Invalidate(w.oldest)
	w.oldest++
	w.concealer.previousValid = false
	w.mustPublish, w.mustWake = true, true
	w.slide()
}

// noteShort records where the marker of a picture stood that is smaller than the SDP's.
func (w *window) noteShort(p *picture, now int64) {
	g := w.geometry
	row := (p.earlyAt - 1) / g.rowGroups
	pixel := uint32(p.earlyAt-row*g.rowGroups) * g.groupWidth
	w.stats.Note(&w.stats.ShortPicture, now, rtp.Seen{Row: uint32(row + 1), Pixel: pixel})
}
