package engine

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
	plan    *rx.BufferPlan
	packing packing
	holds   []hold // by slot
	bounce  bounceQueue

	planned uint32 // plan.Planned as we left it
	ahead   cursor // the next packet to plan
	newest  cursor // the furthest packet received; its index is 0 if there is none to go by
	// inStep is false once a frame has come other than as planned.
	inStep  bool
	claimed uint64 // the slots of [Flow.next, claimed) are claimed ahead

	// The frame being received: the length of its headers up to the UDP payload, and its place if it was split.
	lowerHeaders int
	landed       *rx.Buffer
}

func newPlacer(f *Flow, config FlowConfig) *placer {
	z := &placer{plan: config.Plan, packing: newPacking(&f.shape), holds: vmem.Touched[hold](config.Grains)}
	z.bounce.init(int(config.Plan.Depth)+2*rx.BurstSize, config.MaxFrame)
	return z
}

func (z *placer) holdOf(index uint64) *hold { return &z.holds[index%uint64(len(z.holds))] }

func (z *placer) holdsAny(index uint64, from, to int32) bool {
	h := z.holdOf(index)
	return h.count > 0 && from < h.to && to > h.from
}

// releaseDone ends the holds of the oldest buffers that are done.
func (f *Flow) releaseDone() {
	z, plan := f.placer, f.placer.plan
	for ; plan.Oldest != plan.Taken && plan.At(plan.Oldest).Done != 0; plan.Oldest++ {
		b := plan.At(plan.Oldest)
		if b.Place == 0 {
			continue
		}
		h := &z.holds[b.Slot]
		h.count, h.from = h.count-1, b.To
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
func (f *Flow) retract() {
	z, plan := f.placer, f.placer.plan
	plan.Planned, z.planned, z.inStep = plan.Taken, plan.Taken, false
	clear(z.holds)
	for serial := plan.Oldest; serial != plan.Taken; serial++ {
		if b := plan.At(serial); b.Place != 0 {
			z.holds[b.Slot].add(b)
		}
	}
}

func (h *hold) add(b *rx.Buffer) {
	if h.count == 0 {
		h.from = b.From
	}
	h.count, h.to = h.count+1, b.To
}

func (z *placer) after(c cursor) cursor {
	if c.number+1 < len(z.packing.cuts) {
		return cursor{c.index, c.number + 1}
	}
	return cursor{c.index + 1, 0}
}

// getInStep works out which packet will be the first to find no buffer, if the
// stream goes on cleanly from the newest one through those that the device has.
func (f *Flow) getInStep() {
	z, plan := f.placer, f.placer.plan
	z.ahead = z.after(z.newest)
	left := 0 // bytes of a packet that has begun
	for serial := plan.Oldest; serial != plan.Taken; serial++ {
		b := plan.At(serial)
		if b.Done != 0 {
			continue
		}
		if left == 0 {
			c := z.packing.cuts[z.ahead.number]
			left, z.ahead = int(plan.Prefix)+int(c.headers)+f.shape.bytes(c.to-c.from), z.after(z.ahead)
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
		z.post(rx.Buffer{})
	}
	z.inStep = true
}

// post plans the next buffer.
func (z *placer) post(buffer rx.Buffer) *rx.Buffer {
	b := z.plan.At(z.planned)
	*b = buffer
	z.planned++
	z.plan.Planned = z.planned
	return b
}

// replan runs after each burst, and plans the buffers for the next ones.
func (f *Flow) replan(now int64) {
	f.endStreaks()
	z, plan := f.placer, f.placer.plan
	if plan.Planned != z.planned {
		z.inStep = false // the plan ran out, and the queue added buffers of its own
	}
	f.releaseDone()
	if !z.inStep && plan.Planned != plan.Taken || plan.Planned != z.planned {
		f.retract()
	}
	f.unbounce(now)
	if !z.packing.predicts() || z.newest.index == 0 || z.newest.number >= len(z.packing.cuts) {
		return
	}
	if !z.inStep {
		if plan.Planned-plan.Oldest >= rx.PlanSize {
			return
		}
		f.getInStep()
	}
	for z.wantsMore() && f.claimAhead(z.ahead.index) {
		f.planGrain()
	}
}

func (z *placer) wantsMore() bool {
	return z.planned-z.plan.Taken < lookahead && z.planned-z.plan.Oldest < rx.PlanSize-1
}

// planGrain plans packets until there are enough, or the grain ends.
func (f *Flow) planGrain() {
	z, index := f.placer, f.placer.ahead.index
	slot, payload, free := index%uint64(len(z.holds)), f.writer.Payload(index), f.firstFree(index)
	h, cuts, number, headerBuffers := &z.holds[slot], z.packing.cuts, z.ahead.number, z.plan.FixedPayload == 0
	for ; number < len(cuts) && z.wantsMore(); number++ {
		c := cuts[number]
		if c.from < free || !f.deviceCuts(c) {
			z.post(rx.Buffer{})
			continue
		}
		if headerBuffers {
			z.post(rx.Buffer{Length: uint32(c.headers)})
		}
		place := payload[f.shape.bytes(c.from):f.shape.bytes(c.to)]
		h.add(z.post(rx.Buffer{Place: vmem.Address(place), Length: uint32(len(place)), Slot: int32(slot), From: c.from, To: c.to}))
	}
	z.ahead = z.after(cursor{index, number - 1})
}

// deviceCuts reports whether the device can part a packet's pixels from its headers.
func (f *Flow) deviceCuts(c cut) bool {
	plan := f.placer.plan
	return plan.FixedPayload == 0 || uint32(c.headers) == plan.FixedHeaders && uint32(f.shape.bytes(c.to-c.from)) == plan.FixedPayload
}

// claimAhead claims the slots up to an index before any place in them is posted.
// It leaves readers the newest settled grain, and half the ring.
func (f *Flow) claimAhead(index uint64) bool {
	z := f.placer
	if index < max(f.next, z.claimed) {
		return true
	}
	if grains := uint64(len(z.holds)); index-f.oldest > grains-2 || index-f.next >= max(1, grains/2) {
		return false
	}
	for z.claimed = max(f.next, z.claimed); z.claimed <= index; z.claimed++ {
		f.writer.Claim(z.claimed)
	}
	return true
}

// firstFree is the position from which places may be posted: beyond those that are held, and all that the picture has got.
func (f *Flow) firstFree(index uint64) (position int32) {
	if h := f.placer.holdOf(index); h.count > 0 {
		position = h.to
	}
	switch {
	case index < f.oldest:
		return f.shape.groups
	case index >= f.next || f.opened(index) == nil:
		return position
	}
	p := f.opened(index)
	if p.state != filling {
		return f.shape.groups
	}
	if len(p.got) > 0 {
		position = max(position, p.got[len(p.got)-1].to)
	}
	return max(position, p.bounced)
}

// giveUpClaims flags the slots that were claimed ahead for indexes below limit, which will get no picture.
func (f *Flow) giveUpClaims(limit uint64) {
	for index := f.next; f.placer != nil && index < min(limit, f.placer.claimed); index++ {
		f.writer.Invalidate(index)
	}
}

// StopPlacing is for a flow whose device holds no buffer any more. Call it before Drain.
func (f *Flow) StopPlacing(now int64) {
	if z := f.placer; z != nil {
		z.plan.Planned, z.plan.Oldest, z.plan.Active = z.plan.Taken, z.plan.Taken, 0
		clear(z.holds)
		f.unbounce(now)
	}
}
