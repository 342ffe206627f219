package video

import (
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// Once fewer than leastAhead buffers are planned beyond those that the device has, the plan is extended to mostAhead.
const leastAhead, mostAhead = 8 * rx.BurstSize, 12 * rx.BurstSize

// cursor names a packet: a grain, and the position at which the packet begins.
type cursor struct {
	index    uint64
	position int32
}

func (c cursor) isBefore(other cursor) bool {
	return c.index < other.index || c.index == other.index && c.position < other.position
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
	landing landing

	planned  uint32 // the first buffer that is not planned
	ahead    cursor // the packet that will come in it
	aheadCut int    // near where that is in the packing
	expected cursor // the packet after the furthest received; its index is 0 if there is none to go by
	// inStep is false once a frame has come other than as planned.
	inStep bool
	// Of the frame on the general path: the bytes before its UDP payload, and its place if it is split.
	lowerHeaders int
	place        rx.Buffer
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
	if f.placer.isSupplied() {
		return
	}
	f.endStreaks()
	f.placer.replan(now)
	a.schedule(f)
}

// isSupplied reports whether all goes as planned, and the plan lasts for the next bursts.
func (pl *placer) isSupplied() bool {
	return pl.inStep && pl.bounce.size == 0 && !rx.Before(pl.planned, pl.plan.Taken+leastAhead)
}

func (pl *placer) replan(now int64) {
	plan := pl.plan
	pl.releaseDone()
	if ranOut := rx.Before(pl.planned, plan.Taken); ranOut || !pl.inStep {
		pl.retract()
	}
	pl.unbounce(now)
	if !pl.packing.predicts() || pl.expected.index == 0 {
		return
	}
	if !pl.inStep && plan.Taken-plan.Oldest < rx.PlanSize {
		pl.inStep = pl.getInStep()
	}
	for pl.inStep && pl.room() > 0 && pl.window.claimAhead(pl.ahead.index) {
		pl.inStep = pl.planGrain()
	}
}

// restart forgets where the stream stood, when its indexes start anew. The placer may be nil.
func (pl *placer) restart() {
	if pl == nil {
		return
	}
	pl.expected = cursor{}
	pl.retract()
}

// cursorAt names the packet that follows one that ends at a position.
func (pl *placer) cursorAt(index uint64, position int32) cursor {
	if position == pl.geometry.groups {
		return cursor{index + 1, 0}
	}
	return cursor{index, position}
}

// getInStep works out which packet will be the first to find no buffer, if the stream goes on
// cleanly through those that the device has. It is false if the packing does not tell.
func (pl *placer) getInStep() bool {
	plan := pl.plan
	pl.ahead = pl.expected
	left := 0 // bytes of a packet that has begun
	run := plan.OldestRun
	for serial := plan.Oldest; serial != plan.Taken; serial++ {
		if *plan.Done(serial) {
			continue
		}
		if left == 0 {
			c, found := pl.packing.from(pl.ahead.position, &pl.aheadCut)
			if !found {
				return false
			}
			left = int(plan.Prefix) + int(c.headers) + pl.geometry.bytes(c.groups)
			pl.ahead = pl.cursorAt(pl.ahead.index, c.from+c.groups)
		}
		var b rx.Buffer
		b, run = plan.Find(serial, run)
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
		pl.planned++ // a whole-frame buffer takes the rest
	}
	return true
}

// buffersEach is how many buffers of the plan a placed packet takes.
func (pl *placer) buffersEach() uint32 {
	if pl.plan.FixedPayload != 0 {
		return 1
	}
	return 2
}

// room is how many more packets to plan, if it is above 0.
func (pl *placer) room() int32 {
	wanted := mostAhead - int32(pl.planned-pl.plan.Taken)
	tracked := rx.PlanSize - int32(pl.planned-pl.plan.Oldest)
	return min(wanted, tracked) / 2 // each takes two buffers at most
}

// planGrain plans packets until there are enough, or the grain ends. It is false if the packing does not tell.
func (pl *placer) planGrain() bool {
	index := pl.ahead.index
	slot := int32(index % uint64(len(pl.holds)))
	payload := pl.window.writer.Payload(index)
	free := pl.firstFree(index)
	for pl.ahead.index == index && pl.room() > 0 {
		c, found := pl.packing.from(pl.ahead.position, &pl.aheadCut)
		if !found {
			return false
		}
		packets := int32(1)
		if c.from < free || !pl.deviceCuts(c) {
			pl.planned++ // a whole-frame buffer
		} else {
			packets = min((c.to-c.from)/c.groups, pl.room())
			pl.post(c, packets, slot, payload)
		}
		pl.ahead = pl.cursorAt(index, c.from+packets*c.groups)
	}
	return true
}

// post plans a run of buffers for the first packets of a cut.
func (pl *placer) post(c cut, packets, slot int32, payload []byte) {
	plan, g := pl.plan, pl.geometry
	places := payload[g.bytes(c.from):g.bytes(c.from+packets*c.groups)]
	r := plan.Run(plan.EndRun)
	*r = rx.Run{
		Place:  vmem.Address(places),
		First:  pl.planned,
		End:    pl.planned + uint32(packets)*pl.buffersEach(),
		Length: uint16(g.bytes(c.groups)),
		Slot:   slot, From: c.from, Groups: c.groups,
	}
	if plan.FixedPayload == 0 {
		r.Headers = uint16(c.headers)
	}
	plan.EndRun++
	pl.planned = r.End
	pl.holds[slot].add(r)
}

// deviceCuts reports whether the device can part a packet's pixels from its headers.
func (pl *placer) deviceCuts(c cut) bool {
	plan := pl.plan
	return plan.FixedPayload == 0 || uint32(c.headers) == plan.FixedHeaders && uint32(pl.geometry.bytes(c.groups)) == plan.FixedPayload
}

func (pl *placer) cutsElsewhere() bool {
	return len(pl.packing.cuts) > 0 && !pl.deviceCuts(pl.packing.cuts[0])
}

// firstFree is the position from which places may be posted: beyond those that are held, and all that the picture has got.
func (pl *placer) firstFree(index uint64) (position int32) {
	w := pl.window
	if h := pl.holdOf(index); h.runs > 0 {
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
