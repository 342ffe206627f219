package video

import (
	"math"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

const (
	// reorderWait is how long a hole waits on one leg, once a later picture has begun.
	reorderWait = int64(10 * time.Millisecond)
	// stallWait is how long it waits while nothing later has come: a software sender may have paused.
	stallWait = int64(50 * time.Millisecond)
	// spanBudget is the spans that a flow's open pictures share, 576 KiB of them.
	spanBudget = 72 << 10
)

// window is the part of the ring that is being written. This file gives pictures their
// slots, window_publish.go offers them to readers, and window_deadline.go gives up on them.
type window struct {
	// The flow's other parts.
	geometry  *geometry
	rows      *rowNumbering
	timeline  *rtp.Timeline
	numbering *numbering
	history   *history
	stats     *Stats

	writer    *grainpool.Writer
	layout    *pixels.Layout // the connection's
	grains    uint64
	sliceRows int

	// The indexes [oldest, next) are claimed in the ring, and not all are settled.
	oldest, next uint64
	// Those of [next, claimedTo) are claimed too, because a device is to write into them.
	claimedTo uint64
	started   bool
	open      []*picture // by index; nil while no packet has come
	size      uint64     // how many may be open with these legs
	spanStore []span

	// A hole waits this long with and without a later picture.
	wait, waitAlone int64
	maxSkew         int64
	legs            int
	// Indexes before countFrom are not counted as missed, because the flow was parked.
	countFrom uint64
	concealer concealer
	probation probation
	// newestValid is the highest index that has been published with a picture.
	newestValid uint64

	mustPublish, mustWake bool
}

func newWindow(f *Flow, config FlowConfig) window {
	w := window{
		geometry: &f.geometry, rows: &f.rows, timeline: &f.timeline, numbering: &f.numbering, history: &f.history, stats: &f.stats,
		writer:    config.Writer,
		grains:    uint64(config.Grains),
		sliceRows: config.SliceRows,
		maxSkew:   int64(config.MaxSkew),
		concealer: newConcealer(config, f.timeline.Period),
	}
	size := max(w.sizeFor(1), w.sizeFor(2))
	w.open = vmem.Touched[*picture](size)
	w.spanStore = vmem.Touched[span](size * min(int(f.geometry.groups)/2+1, max(spanBudget/size, 64)))
	w.startAtHead()
	w.newestValid = w.writer.Head()
	return w
}

// startAtHead empties the window, whose first picture may then have any index after the ring's head.
func (w *window) startAtHead() {
	w.started = false
	w.next = w.writer.Head()
	if w.next != 0 {
		w.next++
	}
	w.oldest = w.next
}

func (w *window) waitFor(legs int) int64 {
	if legs == 2 {
		return w.maxSkew
	}
	return reorderWait
}

// sizeFor is how many pictures may be open at once.
func (w *window) sizeFor(legs int) int {
	slots := int(w.grains)
	if w.concealer.enabled {
		slots-- // concealing reads the grain before the oldest
	}
	period := w.timeline.Period
	return min(slots, int((w.waitFor(legs)+period-1)/period)+2)
}

// connect prepares for a connection with so many legs.
func (w *window) connect(legs int, now int64) {
	if legs == 0 {
		w.countFrom = math.MaxUint64
	} else if w.countFrom == math.MaxUint64 {
		w.countFrom = w.timeline.Present(now)
	}
	w.legs = legs
	w.size = uint64(w.sizeFor(legs))
	w.wait = w.waitFor(legs)
	w.waitAlone = stallWait
	if legs == 2 {
		w.waitAlone = w.wait
	}
}

// countMissed counts the indexes [from, to), for which nothing came.
func (w *window) countMissed(from, to uint64) { w.stats.Missed += to - min(max(from, w.countFrom), to) }

// at returns the picture of an index in [oldest, next), or nil.
func (w *window) at(index uint64) *picture { return w.open[index%uint64(len(w.open))] }

func (w *window) has(p *picture) bool {
	return p.state != unused && p.state != refused && p.index >= w.oldest && p.index < w.next && w.at(p.index) == p
}

// inRing reports whether a picture that has had a slot has it still.
func (w *window) inRing(p *picture) bool { return p.index+w.grains >= max(w.next, w.claimedTo) }

// hasPixels reports whether a picture's slot holds what was sent for a position.
func (w *window) hasPixels(p *picture, position int32) bool {
	if p.state == filling {
		_, arrived := p.got.run(position, position+1)
		return arrived
	}
	return p.state == complete && w.inRing(p)
}

// vacant reports whether an index is still without a picture, and may get one.
func (w *window) vacant(index uint64) bool {
	return index >= w.next || index >= w.oldest && w.at(index) == nil
}

// gaveUpOn reports whether an index was settled because nothing came for it.
func (w *window) gaveUpOn(index uint64) bool {
	return index > w.concealer.lastArrived && index < w.oldest
}

// reserve claims the slots up to index, settling older pictures if the window is full.
func (w *window) reserve(index uint64, now int64) {
	size := w.size
	if !w.started {
		w.started = true
		w.oldest, w.next = index, index
	}
	for index-w.oldest >= size && (w.oldest < w.next || w.concealer.repeats(w.next)) {
		if w.oldest == w.next {
			w.claimNext()
		}
		w.settleOldest(now, math.MaxInt32)
	}
	if index-w.oldest >= size {
		w.skipTo(index - size + 1)
	}
	for w.next <= index {
		w.claimNext()
	}
}

func (w *window) claimNext() {
	w.writer.Claim(w.next)
	unmanaged.Store(&w.open[w.next%uint64(len(w.open))], nil)
	w.next++
}

// claimAhead claims the slots up to an index before any place in them is posted
// to a device. It leaves readers the newest settled grain, and half the ring.
func (w *window) claimAhead(index uint64) bool {
	if index < max(w.next, w.claimedTo) {
		return true
	}
	if index-w.oldest > w.grains-2 || index-w.next >= max(1, w.grains/2) {
		return false
	}
	for w.claimedTo = max(w.next, w.claimedTo); w.claimedTo <= index; w.claimedTo++ {
		w.writer.Claim(w.claimedTo)
	}
	return true
}

func (w *window) slotsAhead() int { return int(max(w.claimedTo, w.next) - w.next) }

// skipTo passes over indexes while none is open. The writer flags them at the next commit.
func (w *window) skipTo(index uint64) {
	for claimed := w.next; claimed < min(index, w.claimedTo); claimed++ {
		w.writer.Invalidate(claimed) // the writer leaves a claimed slot alone
	}
	w.countMissed(w.next, index)
	w.oldest, w.next = index, index
	w.concealer.previousValid = false
}

// attach gives p the claimed slot of an index.
func (w *window) attach(p *picture, index uint64) {
	place := int(index % uint64(len(w.open)))
	share := len(w.spanStore) / len(w.open)
	p.state = filling
	p.index = index
	p.slot = int32(index % w.grains)
	p.sliceEnd = min(w.geometry.positionAfter(w.sliceRows), w.geometry.groups)
	p.canvas.Begin(w.layout, w.writer.Payload(index), w.geometry.rowStep())
	unmanaged.Store(&p.got, w.spanStore[place*share:][:0:share])
	unmanaged.Store(&w.open[place], p)
}

// slide moves the window past the pictures that are settled.
func (w *window) slide() {
	for ; w.oldest < w.next; w.oldest++ {
		p := w.at(w.oldest)
		if p == nil || p.state == filling || p.state == concealing {
			return
		}
		w.concealer.passed(p)
	}
}

// restart starts the ring anew, because its head lies in the future. No picture may be open.
func (w *window) restart() {
	w.writer.Reset()
	for i := range w.history.pictures {
		if p := &w.history.pictures[i]; p.state == complete || p.state == concealed {
			p.state = failed
		}
	}
	w.startAtHead()
	w.claimedTo, w.newestValid, w.countFrom = 0, 0, 0
	w.concealer.previousValid = false
	w.mustPublish, w.mustWake = true, true
}
