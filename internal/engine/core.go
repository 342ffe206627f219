// Package engine is the receive loop: it takes frames from queues and writes
// each payload once, into its place in a grain.
//
// A Core owns its inputs and flows. It polls outside Go's scheduler, so all that Poll
// reaches follows the rules of package unmanaged. It makes system calls only to wake
// readers, and to nap when idle. Other goroutines reach its state through Do.
// docs/architecture.md follows a packet through it.
package engine

import (
	"math"
	"slices"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
)

const (
	// tickInterval is how often deadlines are checked.
	tickInterval = int64(500 * time.Microsecond)
	// maxBacklog bounds how long full queues can hold deadlines back.
	maxBacklog = int64(100 * time.Millisecond)
)

// Core polls some inputs for some flows.
type Core struct {
	inputs []*Input
	flows  []*Flow
	queued []*Flow // its room is for all the flows
	batch  *pixels.Batch
	// assigned keeps alive what the last Assign handed to the polling thread.
	assigned func()
	// captureTime takes the clock from the frames, so that a replay is repeatable.
	captureTime bool

	tickedAt   int64
	drainedAt  int64 // when every queue last had nothing more waiting
	caughtUpTo int64 // every frame that came before this has been taken
	busyAt     int64
	mending    bool
	wasBusy    bool
	napped     bool
	stats      CoreStats

	control
	_ cpu.CacheLinePad // another core may own what follows in memory
}

// NewCore returns a core that follows the host's clock or, with captureTime, the times of its frames.
// Its queues call C through thread. Its inputs and flows must have been made with the same permit.
func NewCore(permit *unmanaged.Permit, thread *unmanaged.Thread, inputs []*Input, captureTime bool) *Core {
	c := &Core{inputs: inputs, batch: pixels.NewBatch(), captureTime: captureTime}
	c.permit = permit
	c.thread = thread
	c.untilStopped = unmanaged.Install(permit, c.loop)
	c.untilEmpty = unmanaged.Install(permit, c.pollUntilEmpty)
	return c
}

// Assignment says where a flow is received.
type Assignment struct {
	Flow *Flow
	// Inputs gives each leg's input, by its position in a core's list.
	Inputs []int
	Core   int
}

// Assign gives core number self all the flows of the host. It receives its own,
// and hands on the frames of the others. Once it returns nil, the core will not
// touch a flow that is not its own, or that flow's ring.
func (c *Core) Assign(self int, all []Assignment) error {
	// The tables are built here, and the polling thread only swaps them in.
	var flows []*Flow
	entries, placing := make([][]route, len(c.inputs)), make([]*Flow, len(c.inputs))
	for _, a := range all {
		if a.Core == self {
			if flows = append(flows, a.Flow); a.Flow.placer != nil {
				placing[a.Inputs[0]] = a.Flow
			}
		}
		for id, input := range a.Inputs {
			l := &a.Flow.legs[id]
			entry := route{destination: destinationOf(addressValue(l.destination.Addr()), l.destination.Port()), handTo: uint16(a.Core + 1)}
			if a.Core == self {
				entry.flow, entry.leg, entry.streak, entry.handTo = a.Flow, l, &l.streak, 0
			}
			entries[input] = append(entries[input], entry)
		}
	}
	tables, queued := make([]routes, len(c.inputs)), slices.Clone(flows)[:0]
	for i := range tables {
		tables[i] = newRoutes(entries[i])
	}
	swap := func() {
		unmanaged.Store(&c.flows, flows)
		unmanaged.Store(&c.queued, queued)
		for i, in := range c.inputs {
			unmanaged.Store(&in.routes, tables[i])
			if unmanaged.Store(&in.placing, placing[i]); in.placing != nil {
				in.placing.placer.plan.Active = 1
			}
		}
	}
	err := c.Do(swap)
	if err == nil {
		c.assigned = swap
	}
	return err
}

// SetQueue has an input read another queue. Once it returns nil, the old one is not in use.
func (c *Core) SetQueue(input int, queue rx.Queue) error {
	in := c.inputs[input]
	err := c.Do(func() { unmanaged.Store(&in.queue, queue) })
	if err == nil {
		in.kept = queue
	}
	return err
}

// Stats returns the counters. Call it through Do.
func (c *Core) Stats() CoreStats { return c.stats }

// Poll takes one burst from each input, publishes what is ready, and returns the number of frames.
func (c *Core) Poll() int {
	total, drained, now, before := 0, true, c.stats.Now, c.stats.Now
	for i, in := range c.inputs {
		frames, hostTime := in.queue.Receive()
		if !c.captureTime {
			if now = hostTime; i == 0 {
				c.account(now)
			}
		}
		for left := frames; len(left) > 0; {
			// In a capture, each frame has a time of its own.
			count := len(left)
			if c.captureTime {
				if count, now = 1, left[0].Time; abs(now-c.tickedAt) >= tickInterval {
					c.tick(now, now, math.MaxInt32)
				}
			}
			c.take(in, left[:count], now)
			left = left[count:]
		}
		if in.placing != nil && len(frames) > 0 {
			in.placing.replan(now)
			c.queue(in.placing)
		}
		in.stats.Received += uint64(len(frames))
		total, drained = total+len(frames), drained && len(frames) < rx.BurstSize
	}
	if c.captureTime {
		c.stats.Now = now
	} else {
		// After a stall, the packets that a picture waits for may still be in a queue.
		// It may even have come between an empty queue and the reading of the clock.
		if drained || now < c.drainedAt {
			c.drainedAt, c.caughtUpTo = now, min(before, now)
		}
		at := c.caughtUpTo
		if now-c.drainedAt > maxBacklog {
			at = now - maxBacklog
		}
		if c.mending || abs(at-c.tickedAt) >= tickInterval {
			c.tick(at, now, mendStep)
		}
	}
	for _, f := range c.queued {
		f.queued = false
		f.publish(now)
	}
	c.queued = c.queued[:0]
	c.wasBusy = total > 0 || c.mending
	return total
}

// take receives frames that came at one time.
func (c *Core) take(in *Input, frames []rx.Frame, now int64) {
	for {
		if frames = frames[c.takeExpected(in, frames, now):]; len(frames) == 0 {
			break
		}
		if in.stats.Unforeseen++; in.placing != nil {
			c.dispatchPlaced(in, in.placing, &frames[0], now)
		} else {
			c.dispatch(in, &frames[0], now)
		}
		frames = frames[1:]
	}
	c.batch.Write()
}

// account charges the time since the last poll.
func (c *Core) account(now int64) {
	s := &c.stats
	if gap := now - s.Now; s.Polls > 0 && gap > 0 && !c.napped {
		s.LongestGap = max(s.LongestGap, gap)
		s.Busy += gap * oneIf(c.wasBusy)
	}
	s.Polls, s.Now, c.napped = s.Polls+1, now, false
}

func (c *Core) tick(drained, now int64, budget int32) {
	c.tickedAt, c.mending = drained, false
	for _, f := range c.flows {
		// One flow conceals at a time, so that the queues are read in between.
		if f.tick(drained, now, budget*int32(oneIf(!c.mending))) {
			c.mending = true
		}
		c.queue(f)
	}
}

func (c *Core) queue(f *Flow) {
	if f.mustPublish && !f.queued {
		f.queued = true
		c.queued = c.queued[:len(c.queued)+1]
		unmanaged.Store(&c.queued[len(c.queued)-1], f)
	}
}
