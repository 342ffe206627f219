package engine

import (
	"math"
	"time"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
)

const (
	// markerWait is how long a picture that has all its pixels but no marker waits
	// for rows that would show it to be part of a larger one.
	markerWait = int64(2 * time.Millisecond)
	// mendStep is the pixel groups concealed in one turn, so that other flows' packets do not wait long.
	mendStep = 16 << 10
	// writeOffWait is how long a packet may be missing before it is lost, beyond a hole's own wait.
	writeOffWait = int64(200 * time.Millisecond)
)

func (f *Flow) opened(index uint64) *picture { return f.open[index%uint64(len(f.open))] }

// reserve claims the slots up to index, settling older pictures if the window is full.
func (f *Flow) reserve(index uint64, now int64) {
	window := uint64(len(f.open))
	if !f.started {
		f.started, f.oldest, f.next = true, index, index
	}
	for index-f.oldest >= window && (f.oldest < f.next || f.repeats(f.next)) {
		if f.oldest == f.next {
			f.claimNext()
		}
		f.settleOldest(now, math.MaxInt32)
	}
	if index-f.oldest >= window {
		f.skipTo(index - window + 1)
	}
	for f.next <= index {
		f.claimNext()
	}
}

func (f *Flow) claimNext() {
	f.writer.Claim(f.next)
	unmanaged.Store(&f.open[f.next%uint64(len(f.open))], nil)
	f.next++
}

// skipTo passes over indexes while none is open. The writer flags them at the next commit.
func (f *Flow) skipTo(index uint64) {
	f.giveUpClaims(index)
	f.stats.Missed += index - f.next
	f.oldest, f.next, f.previousValid = index, index, false
}

// attach gives p the claimed slot of an index.
func (f *Flow) attach(p *picture, index uint64) {
	place, share := int(index%uint64(len(f.open))), len(f.spanStore)/len(f.open)
	p.state, p.index, p.slot = filling, index, int32(index%f.grains)
	unmanaged.Store(&p.got, f.spanStore[place*share:][:0:share])
	p.sliceEnd = min(f.shape.positionAfter(f.sliceRows), f.shape.groups)
	p.canvas.Begin(f.layout, f.writer.Payload(index))
	unmanaged.Store(&f.open[place], p)
}

func (f *Flow) commitWhole(p *picture, outcome state) {
	p.canvas.Flush()
	pixels.Fence()
	f.writer.Commit(p.index, f.shape.rows)
	f.settled(p, outcome)
}

// finish publishes a picture of which every pixel has arrived.
func (f *Flow) finish(p *picture, now int64) {
	f.stats.Complete++
	f.stats.LastCompleteAt = now
	f.numbering.packetsPerGrain = int(p.packets)
	f.rowsProven, f.rowsDoubted = true, false
	f.commitWhole(p, complete)
}

// fail publishes a picture as invalid.
func (f *Flow) fail(p *picture) {
	f.stats.Damaged++
	pixels.Fence() // its streaming stores must not land in the slot's next picture
	f.writer.Invalidate(p.index)
	f.settled(p, failed)
}

func (f *Flow) settled(p *picture, outcome state) {
	p.state = outcome
	f.mustPublish, f.mustWake = true, true
	f.slide()
}

// slide moves the window past the pictures that are settled.
func (f *Flow) slide() {
	for ; f.oldest < f.next; f.oldest++ {
		p := f.opened(f.oldest)
		if p == nil || p.state == filling || p.state == mending {
			return
		}
		f.previousValid = p.state != failed
		if p.packets > 0 {
			f.lastArrived = f.oldest
		}
	}
}

// repeats reports whether an index for which nothing came gets the last picture again.
func (f *Flow) repeats(index uint64) bool {
	return f.conceal && f.previousValid && index-f.lastArrived <= f.maxRepeats
}

// settleOldest stops waiting for the oldest index. It conceals at most budget
// pixel groups, and reports whether it is done.
func (f *Flow) settleOldest(now int64, budget int32) bool {
	p := f.opened(f.oldest)
	switch {
	case p == nil && !f.repeats(f.oldest):
		f.stats.Missed++
		f.writer.Invalidate(f.oldest)
		f.oldest++
		f.previousValid, f.mustPublish, f.mustWake = false, true, true
		f.slide()
		return true
	case p == nil:
		p = f.newPicture()
		f.attach(p, f.oldest)
		f.stats.Missed++
	case p.state == mending:
	case p.got.prefix() == f.shape.groups && !f.doubts(p):
		f.finish(p, now)
		return true
	case p.earlyAt != 0 && !p.endMarked:
		row := (p.earlyAt - 1) / f.shape.rowGroups
		f.note(&f.stats.ShortPicture, now, [4]uint32{uint32(row + 1), uint32(p.earlyAt-row*f.shape.rowGroups) * f.shape.groupWidth})
		f.fail(p)
		return true
	case !f.conceal || !f.previousValid || f.doubts(p) && !p.endMarked:
		f.fail(p)
		return true
	default:
		f.stats.Damaged++
	}
	p.state = mending
	return f.mend(p, budget)
}

// mend fills a picture's holes from the grain before it.
func (f *Flow) mend(p *picture, budget int32) bool {
	p.canvas.Flush()
	pixels.Fence()
	s, previous := &f.shape, f.writer.Payload(p.index-1)
	for from := p.got.prefix(); from < s.groups; from = p.got.prefix() {
		if budget <= 0 {
			return false
		}
		row := int(from / s.rowGroups)
		to, _ := p.got.run(from, int32(row+1)*s.rowGroups)
		if !p.got.add(from, to) {
			// The list is full and the top is missing: giving up the first span makes room.
			p.got[0] = span{from, to}
		}
		p.canvas.CopyFrom(previous, s.grainRow(row), s.offset(row, from), s.bytes(to-from))
		budget -= to - from
	}
	f.stats.Concealed++
	f.commitWhole(p, mended)
	return true
}

// deadline is when an open index stops waiting for packets.
func (f *Flow) deadline(index uint64) int64 {
	wait := f.waitAlone
	if index < f.clock.index {
		wait = f.wait
	}
	if index < f.next {
		if p := f.opened(index); p != nil && p.state == mending {
			return 0
		} else if p != nil {
			// A picture that is still gaining pixels is slow, not broken.
			grace := wait
			if f.twoLegs {
				grace = min(wait, reorderWait)
			}
			return max(p.began+f.clock.period+wait, p.last+grace)
		}
	}
	return f.clock.due(index) + f.clock.period + wait
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// tick settles what was overdue when the queues were last empty, at drained. It
// reports whether work is left for the next poll.
func (f *Flow) tick(drained, now int64, budget int32) (busy bool) {
	f.endStreaks()
	if f.clock.locked && now < f.clock.arrival-agreement {
		f.settleAll(now) // the host's clock has stepped back, so no deadline would come
		f.clock.locked = false
	}
	if abs(now-f.writeOffAt) >= writeOffWait+f.wait {
		f.writeOffGaps(now, false)
	}
	f.held.expire(f, now)
	for index := f.oldest; index < f.next; index++ {
		p := f.opened(index)
		if p != nil && p.state == filling && p.got.prefix() == f.shape.groups && drained > p.last+markerWait && !f.doubts(p) {
			f.finish(p, now)
		}
	}
	// Only a flow that conceals goes on without packets.
	for (f.oldest < f.next || f.conceal && f.clock.locked && f.started) && drained > f.deadline(f.oldest) {
		if f.oldest == f.next {
			if overdue := (drained - f.deadline(f.next)) / f.clock.period; overdue > 1 && !f.repeats(f.next) {
				f.skipTo(f.next + uint64(overdue) - 1)
			}
			f.claimNext()
		}
		if !f.settleOldest(now, budget) {
			return true
		}
	}
	return false
}

func (f *Flow) settleAll(now int64) {
	for f.oldest < f.next {
		f.settleOldest(now, math.MaxInt32)
	}
}

// Drain settles everything that is open, for a flow that will get no more
// packets. Call it once the flow is off its core, or the core has stopped.
func (f *Flow) Drain(now int64) {
	f.endStreaks()
	f.held.expire(f, math.MaxInt64)
	f.settleAll(now)
	f.writeOffGaps(now, true)
	f.publish(now)
}

// restartRing starts the ring anew, because its head lies in the future.
func (f *Flow) restartRing(now int64) {
	f.settleAll(now)
	if f.writer.Reset(); f.placer != nil {
		f.placer.claimed, f.placer.newest = 0, cursor{}
		f.retract()
	}
	f.note(&f.stats.ClockSteps, now, [4]uint32{})
	f.oldest, f.next, f.started, f.previousValid = 0, 0, false, false
	f.mustPublish, f.mustWake = true, true
}
