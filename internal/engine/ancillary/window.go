package ancillary

import (
	"math"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

const (
	// reorderWait is how long a hole waits on one leg, once a later picture has begun.
	reorderWait = int64(10 * time.Millisecond)
	// stallWait is how long it waits while nothing later has come: a software sender may have paused.
	stallWait = int64(50 * time.Millisecond)
	// recallTime is how long, beyond a hole's wait, a settled picture is recognised.
	recallTime = int64(300 * time.Millisecond)
	// settledKept is how many settled pictures are remembered at least.
	settledKept = 32
)

type state uint8

const (
	unused  state = iota
	open          // takes packets
	good          // published whole
	spoiled       // published as invalid, or as an empty grain
)

// picture is a frame or a field that has an index. Its packets are in the legs' runs.
type picture struct {
	name
	state state
	index uint64
	epoch uint32
	began int64
	// legs has a bit for each leg that a good one came from.
	legs uint8
}

// cameOnlyFrom reports whether a good picture is all of one leg, which should then have no more of it.
func (p *picture) cameOnlyFrom(l *Leg) bool { return p.legs == 1<<l.ID }

// window is the pictures that have an index, and are published in its order. This file
// gives them their places, and window_publish.go writes them into the ring.
type window struct {
	flow    *Flow
	writer  *grainpool.Writer
	grains  uint64
	conceal bool

	// The indexes below oldest are settled, and no picture has one from next on.
	oldest, next uint64
	started      bool
	pictures     []picture // by index
	size         uint64    // how many may be open with these legs

	// A hole waits this long with and without a later picture.
	wait, waitAlone int64
	maxSkew         int64
	// Indexes before countFrom are not counted as missed, because the flow was parked.
	countFrom uint64
	// newestValid is the highest index that readers were given as valid.
	newestValid uint64
	mustWake    bool
}

func newWindow(f *Flow, config FlowConfig) window {
	w := window{
		flow:        f,
		writer:      config.Writer,
		grains:      uint64(config.Grains),
		conceal:     config.Conceal,
		maxSkew:     int64(config.MaxSkew),
		newestValid: config.Writer.Head(),
	}
	w.pictures = vmem.Touched[picture](max(w.sizeFor(1), w.sizeFor(2)) + settledKept)
	w.startAtHead()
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

// sizeFor is how many pictures may be open at once. They take no slot until they are published.
func (w *window) sizeFor(legs int) int {
	period := w.flow.timeline.Period
	return int((w.waitFor(legs)+period-1)/period) + 3
}

// connect prepares for a connection with so many legs.
func (w *window) connect(legs int, now int64) {
	if legs == 0 {
		w.countFrom = math.MaxUint64
	} else if w.countFrom == math.MaxUint64 {
		w.countFrom = w.flow.timeline.Present(now)
	}
	w.size = uint64(w.sizeFor(legs))
	w.wait = w.waitFor(legs)
	w.waitAlone = stallWait
	if legs == 2 {
		w.waitAlone = w.wait
	}
}

// at returns the picture that has an index, or nil.
func (w *window) at(index uint64) *picture {
	p := &w.pictures[index%uint64(len(w.pictures))]
	if p.state == unused || p.index != index {
		return nil
	}
	return p
}

// recall finds a recent picture of the sender that is followed, or returns nil.
func (w *window) recall(picture name, now int64) *picture {
	f := w.flow
	oldest := recallTime + w.wait + f.timeline.Period
	for i := range w.pictures {
		p := &w.pictures[i]
		if p.state == unused || p.epoch != f.follower.Epoch || !f.scan.same(p.name, picture) {
			continue
		}
		if p.state == open || rtp.Abs(now-p.began) < oldest {
			return p
		}
	}
	return nil
}

// vacant reports whether an index may get a picture. One that a former sender left unfinished gives way.
func (w *window) vacant(index uint64) bool {
	p := w.at(index)
	return index >= w.oldest && (p == nil || p.epoch != w.flow.follower.Epoch)
}

// begin gives a vacant index to a picture, and settles older ones if the window is full.
func (w *window) begin(n name, index uint64, now int64) *picture {
	if !w.started {
		w.started = true
		w.oldest = index
	}
	if index-w.oldest >= w.size {
		w.settleUpTo(index-w.size+1, now)
	}
	w.next = max(w.next, index+1)
	p := &w.pictures[index%uint64(len(w.pictures))]
	*p = picture{name: n, state: open, index: index, epoch: w.flow.follower.Epoch, began: now}
	return p
}

// tick settles what was overdue at caughtUpTo.
func (w *window) tick(caughtUpTo, now int64) {
	t := &w.flow.timeline
	// Only a flow that conceals goes on without packets.
	goesOn := w.conceal && t.Locked && w.started
	for (w.oldest < w.next || goesOn) && caughtUpTo > w.deadline(w.oldest) {
		limit := w.oldest + 1
		if w.oldest == w.next {
			limit += uint64((caughtUpTo - w.deadline(w.oldest)) / (t.Period + 1))
		}
		w.settleUpTo(limit, now)
		w.publishReady(now)
	}
}

// deadline is when an index stops waiting for packets. Many senders set the marker only as the next picture is due.
func (w *window) deadline(index uint64) int64 {
	t := &w.flow.timeline
	wait := w.waitAlone
	if index < t.Newest.Index {
		wait = w.wait
	}
	if p := w.at(index); p != nil {
		return p.began + t.Period + wait
	}
	return t.Due(index) + t.Period + wait
}

// restart starts the ring anew, because its head lies in the future of an index.
func (w *window) restart(index uint64, now int64) {
	w.settleUpTo(w.next, now)
	// Stray packets can take indexes in the future, but only a clock puts valid grains there.
	if stats := &w.flow.stats; w.newestValid >= index {
		stats.Note(&stats.ClockSteps, now, rtp.Seen{})
	}
	w.writer.Reset()
	clear(w.pictures)
	w.startAtHead()
	w.newestValid = 0
	w.countFrom = 0
	w.flow.connection.pair.agreedTo = 0
	w.mustWake = true
}
