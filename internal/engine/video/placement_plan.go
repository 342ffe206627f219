package video

import (
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// lookahead is how many buffers are planned beyond those that the device has.
const lookahead = 8 * rx.BurstSize

// hold covers the places in one slot that are planned or with the device. They ascend.
type hold struct {
	span
	count int32
}

func (h *hold) add(b *rx.Buffer) {
	if h.count == 0 {
		h.from = b.From
	}
	h.to = b.To
	h.count++
}

// cursor names a packet: a grain, and a number in the packing.
type cursor struct {
	index  uint64
	number int
}

// placer has the device write a flow's payloads into their slots.
//
// One rule makes that safe whatever arrives: no held place is ever part of what
// a picture has got. So a place is posted only where its picture has nothing yet,
// and pixels that belong in a held place wait in the bounce queue. A whole picture
// therefore has no place left with the device. Holds are kept by slot, not by
// index, so the rule also stands when a sender jumps to an index that shares one.
type placer struct {
	flow     *Flow
	geometry *geometry
	window   *window

	plan    *rx.BufferPlan
	packing packing
	holds   []hold // by slot
	bounce  bounceQueue

	planned uint32 // plan.Planned as we left it
	ahead   cursor // the next packet to plan
	newest  cursor // the furthest packet received; its index is 0 if there is none to go by
	// inStep is false once a frame has come other than as planned.
	inStep bool
	// lowerHeaders is the bytes before the UDP payload in the frame being received.
	lowerHeaders int
}

func newPlacer(f *Flow, config FlowConfig) *placer {
	return &placer{
		flow: f, geometry: &f.geometry, window: &f.window,
		plan:    config.Plan,
		packing: newPacking(&f.geometry),
		holds:   vmem.Touched[hold](config.Grains),
		bounce:  newBounceQueue(int(config.Plan.Depth)+2*rx.BurstSize, config.MaxFrame),
	}
}

// Replan runs after each burst of a queue whose buffers a flow plans, and plans those for the next ones.
func (a *Assembler) Replan(f *Flow, now int64) {
	f.endStreaks()
	f.placer.replan(now)
	a.schedule(f)
}

func (pl *placer) replan(now int64) {
	plan := pl.plan
	ranOut := plan.Planned != pl.planned // and so the queue added buffers of its own
	pl.releaseDone()
	if ranOut || !pl.inStep && plan.Planned != plan.Taken {
		pl.retract()
	}
	pl.unbounce(now)
	if !pl.packing.predicts() || pl.newest.index == 0 || pl.newest.number >= len(pl.packing.cuts) {
		return
	}
	if !pl.inStep {
		if plan.Planned-plan.Oldest >= rx.PlanSize {
			return
		}
		pl.getInStep()
	}
	for pl.wantsMore() && pl.window.claimAhead(pl.ahead.index) {
		pl.planGrain()
	}
}

func (pl *placer) holdOf(index uint64) *hold { return &pl.holds[index%uint64(len(pl.holds))] }

func (pl *placer) holdsAny(index uint64, from, to int32) bool {
	h := pl.holdOf(index)
	return h.count > 0 && from < h.to && to > h.from
}

// releaseDone ends the holds of the oldest buffers that are done.
func (pl *placer) releaseDone() {
	plan := pl.plan
	for ; plan.Oldest != plan.Taken && plan.At(plan.Oldest).Done != 0; plan.Oldest++ {
		b := plan.At(plan.Oldest)
		if b.Place == 0 {
			continue
		}
		h := &pl.holds[b.Slot]
		h.count--
		h.from = b.To
		// A place that was passed over was never posted, so its pixels need not wait.
		for serial := plan.Oldest + 1; serial != plan.Planned && serial-plan.Oldest <= 2; serial++ {
			if next := plan.At(serial); next.Place != 0 {
				if next.Slot == b.Slot {
					h.from = next.From
				}
				break
			}
		}
	}
}

// retract takes back the buffers that the device has not got yet, and counts the holds again.
func (pl *placer) retract() {
	plan := pl.plan
	plan.Planned, pl.planned = plan.Taken, plan.Taken
	pl.inStep = false
	clear(pl.holds)
	for serial := plan.Oldest; serial != plan.Taken; serial++ {
		if b := plan.At(serial); b.Place != 0 {
			pl.holds[b.Slot].add(b)
		}
	}
}

// restart forgets where the stream stood, when its indexes start anew. The placer may be nil.
func (pl *placer) restart() {
	if pl == nil {
		return
	}
	pl.newest = cursor{}
	pl.retract()
}

// stop is for a device that holds no buffer any more.
func (pl *placer) stop(now int64) {
	plan := pl.plan
	plan.Planned, plan.Oldest = plan.Taken, plan.Taken
	plan.Active = 0
	clear(pl.holds)
	pl.unbounce(now)
}

func (pl *placer) after(c cursor) cursor {
	if c.number+1 < len(pl.packing.cuts) {
		return cursor{c.index, c.number + 1}
	}
	return cursor{c.index + 1, 0}
}

// getInStep works out which packet will be the first to find no buffer, if the
// stream goes on cleanly from the newest one through those that the device has.
func (pl *placer) getInStep() {
	plan := pl.plan
	pl.ahead = pl.after(pl.newest)
	left := 0 // bytes of a packet that has begun
	for serial := plan.Oldest; serial != plan.Taken; serial++ {
		b := plan.At(serial)
		if b.Done != 0 {
			continue
		}
		if left == 0 {
			c := pl.packing.cuts[pl.ahead.number]
			left = int(plan.Prefix) + int(c.headers) + pl.geometry.bytes(c.to-c.from)
			pl.ahead = pl.after(pl.ahead)
		}
		switch {
		case b.Length == 0 || plan.FixedPayload != 0:
			left = 0
		case b.Place == 0:
			left = max(0, left-int(plan.Prefix+b.Length))
		default:
			left = max(0, left-int(b.Length))
		}
	}
	if left > 0 {
		pl.post(rx.Buffer{})
	}
	pl.inStep = true
}

// post plans the next buffer.
func (pl *placer) post(buffer rx.Buffer) *rx.Buffer {
	b := pl.plan.At(pl.planned)
	*b = buffer
	pl.planned++
	pl.plan.Planned = pl.planned
	return b
}

func (pl *placer) wantsMore() bool {
	return pl.planned-pl.plan.Taken < lookahead && pl.planned-pl.plan.Oldest < rx.PlanSize-1
}

// planGrain plans packets until there are enough, or the grain ends.
func (pl *placer) planGrain() {
	index := pl.ahead.index
	slot := int32(index % uint64(len(pl.holds)))
	payload := pl.window.writer.Payload(index)
	free := pl.firstFree(index)
	number := pl.ahead.number
	for ; number < len(pl.packing.cuts) && pl.wantsMore(); number++ {
		c := pl.packing.cuts[number]
		if c.from < free || !pl.deviceCuts(c) {
			pl.post(rx.Buffer{})
			continue
		}
		if pl.plan.FixedPayload == 0 {
			pl.post(rx.Buffer{Length: uint32(c.headers)})
		}
		place := payload[pl.geometry.bytes(c.from):pl.geometry.bytes(c.to)]
		posted := pl.post(rx.Buffer{Place: vmem.Address(place), Length: uint32(len(place)), Slot: slot, From: c.from, To: c.to})
		pl.holds[slot].add(posted)
	}
	pl.ahead = pl.after(cursor{index, number - 1})
}

// deviceCuts reports whether the device can part a packet's pixels from its headers.
func (pl *placer) deviceCuts(c cut) bool {
	plan := pl.plan
	return plan.FixedPayload == 0 || uint32(c.headers) == plan.FixedHeaders && uint32(pl.geometry.bytes(c.to-c.from)) == plan.FixedPayload
}

func (pl *placer) cutsElsewhere() bool {
	return len(pl.packing.cuts) > 0 && !pl.deviceCuts(pl.packing.cuts[0])
}

// firstFree is the position from which places may be posted: beyond those that are held, and all that the picture has got.
func (pl *placer) firstFree(index uint64) (position int32) {
	w := pl.window
	if h := pl.holdOf(index); h.count > 0 {
		position = h.to
	}
	if w.vacant(index) {
		return position
	}
	if index < w.oldest || w.at(index).state != filling {
		return pl.geometry.groups
	}
	p := w.at(index)
	if len(p.got) > 0 {
		position = max(position, p.got.last().to)
	}
	return max(position, p.bounced)
}
