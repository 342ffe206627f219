package ingest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/usage"
)

const (
	// A scheduled take joins its groups joinLead before its time, and can be cancelled until commitLead before it.
	joinLead   = time.Second
	commitLead = 200 * time.Millisecond
	// gateInterval is how often a take looks at its gates. The cores wake nobody.
	gateInterval = time.Millisecond
	// longestGate bounds the wait for gates whose core has stalled, or whose clock has stepped back.
	longestGate = commitLead + engine.LongestCut + time.Second
)

// Switch is one flow's part in a take.
type Switch struct {
	Flow string
	To   Connection
}

// Outcome is what became of a Switch.
type Outcome struct {
	// At is the TAI time of the cut, in nanoseconds.
	At int64
	// Err, unless nil, says why the flow did not get the source.
	Err error
}

// Connect is a Take of one flow.
func (h *Host) Connect(ctx context.Context, name string, c Connection, at int64) error {
	return h.Take(ctx, []Switch{{name, c}}, at)[0].Err
}

// Take gives some flows other sources of their format, or none, at one frame. Their rings stay mapped, and their counters run on.
// It joins the new groups, cuts once the new sources have come, or at the frame of a TAI time in nanoseconds, and leaves the old.
//
// It returns after the cut, with an outcome for each switch. One that is refused or cancelled changes nothing, and does not stop
// the others. It waits for a take of the same flows, but not for those of others, nor for a ring that Apply is making.
// A connection lasts until the next, or until the config gives the flow another source.
func (h *Host) Take(ctx context.Context, switches []Switch, at int64) []Outcome {
	outcomes := make([]Outcome, len(switches))
	isScheduled := at > grainpool.Now()
	if isScheduled {
		errs := h.CheckTake(switches)
		for i, err := range errs {
			outcomes[i].Err = err
		}
		if !slices.Contains(errs, nil) {
			return outcomes
		}
		_ = SleepUntil(ctx, at-int64(joinLead)) // beginTake refuses once the context has ended
	}
	parts := h.beginTake(ctx, switches, outcomes)
	var err error
	switch {
	case len(parts) == 0:
		return outcomes
	case !isScheduled:
		awaitParts(ctx, parts, engine.SilenceWait, (*part).isReady)
		err = ctx.Err()
	case slices.ContainsFunc(parts, (*part).hasGate):
		err = SleepUntil(ctx, at-int64(commitLead))
	default:
		err = SleepUntil(ctx, at)
	}
	if err != nil {
		h.cancelTake(parts, err)
	} else {
		h.cut(parts, at)
		ctx = context.WithoutCancel(ctx)
		awaitParts(ctx, parts, longestGate, (*part).isDone)
		// The nearest frame may lie before the time.
		time.Sleep(min(time.Duration(max(at, grainpool.Now())-grainpool.Now()), commitLead))
		h.endTake(parts)
	}
	for _, p := range parts {
		outcomes[p.position] = p.outcome
	}
	return outcomes
}

// CheckTake says for each switch why Take would refuse it now. It changes nothing.
func (h *Host) CheckTake(switches []Switch) []error {
	h.routing.Lock()
	defer h.routing.Unlock()
	errs := make([]error, len(switches))
	for i, s := range switches {
		if errs[i] = checkNamedOnce(switches, i); errs[i] == nil {
			_, _, errs[i] = h.routeTo(s.Flow, s.To)
		}
	}
	return errs
}

func checkNamedOnce(switches []Switch, position int) error {
	name := switches[position].Flow
	if slices.ContainsFunc(switches[:position], func(s Switch) bool { return s.Flow == name }) {
		return usage.Wrong(fmt.Errorf("flow %q is named twice: give it one source", name))
	}
	return nil
}

// SleepUntil returns at a TAI time, or when the context ends. It follows a step of the clock within a second.
func SleepUntil(ctx context.Context, at int64) error {
	for ctx.Err() == nil && at > grainpool.Now() {
		select {
		case <-time.After(min(time.Duration(at-grainpool.Now()), time.Second)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// awaitParts returns once something holds for all the parts that still stand, or after a limit, or when the context ends.
func awaitParts(ctx context.Context, parts []*part, limit time.Duration, holds func(*part) bool) {
	isAwaited := func(p *part) bool { return p.hasGate() && !p.isOver() && !holds(p) }
	for start := time.Now(); slices.ContainsFunc(parts, isAwaited) && time.Since(start) < limit && ctx.Err() == nil; {
		time.Sleep(gateInterval)
	}
}
