package video

import (
	"github.com/ingestd/ingestd/internal/engine/rx"
)

// hold covers the places in one slot that are planned or with the device. They ascend.
type hold struct {
	span
	runs int32
}

func (h *hold) add(r *rx.Run) {
	if h.runs == 0 {
		h.from = r.From
	}
	h.to = r.PositionAt(r.End)
	h.runs++
}

func (pl *placer) holdOf(index uint64) *hold { return &pl.holds[index%uint64(len(pl.holds))] }

func (pl *placer) holdsAny(index uint64, from, to int32) bool {
	h := pl.holdOf(index)
	return h.runs > 0 && from < h.to && to > h.from
}

// releaseDone ends the holds of the oldest buffers that are done.
func (pl *placer) releaseDone() {
	plan := pl.plan
	for plan.Oldest != plan.Taken && *plan.Done(plan.Oldest) {
		plan.Oldest++
	}
	for ; plan.OldestRun != plan.EndRun; plan.OldestRun++ {
		r := plan.Run(plan.OldestRun)
		h := &pl.holds[r.Slot]
		if rx.Before(plan.Oldest, r.End) {
			h.from = r.PositionAt(plan.Oldest)
			return
		}
		h.from = r.PositionAt(r.End)
		h.runs--
	}
}

// retract takes back the buffers that the device has not got yet, and counts the holds again.
func (pl *placer) retract() {
	plan := pl.plan
	if r := plan.Run(plan.NextRun); plan.NextRun != plan.EndRun && rx.Before(r.First, plan.Taken) {
		r.End = plan.Taken
		plan.NextRun++
	}
	plan.EndRun = plan.NextRun
	pl.planned = plan.Taken
	pl.inStep = false
	clear(pl.holds)
	for run := plan.OldestRun; run != plan.EndRun; run++ {
		r := plan.Run(run)
		pl.holds[r.Slot].add(r)
	}
	pl.releaseDone() // the oldest run may have begun
}

// stop is for a device that holds no buffer any more.
func (pl *placer) stop(now int64) {
	plan := pl.plan
	plan.Oldest = plan.Taken
	plan.OldestRun, plan.NextRun = plan.EndRun, plan.EndRun
	plan.Active = 0
	clear(pl.holds)
	pl.unbounce(now)
}
