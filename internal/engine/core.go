// Package engine is the receive loop: it takes frames from queues, looks up their
// flows, and hands each to the assembler of its essence.
//
// A Core owns its inputs and flows. It polls outside Go's scheduler, so all that Poll
// reaches follows the rules of package unmanaged. It makes system calls only to wake
// readers, and to nap when idle. Other goroutines reach its state through Do.
// docs/architecture.md follows a packet through it.
package engine

import (
	"time"

	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video"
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
	video  video.Assembler
	light  lightFlows
	gates  gates
	// assigned keeps alive what the last Assign handed to the polling thread.
	assigned func()
	// captureTime takes the clock from the frames, so that a replay is repeatable.
	captureTime bool

	tickedAt, lightTickedAt int64
	drainedAt               int64 // when every queue last had nothing more waiting
	caughtUpTo              int64 // every frame that came before this has been taken
	busyAt                  int64
	wasBusy                 bool
	napped                  bool
	stats                   CoreStats

	control
	_ cpu.CacheLinePad // another core may own what follows in memory
}

// NewCore returns a core that follows the host's clock or, with captureTime, the times of its frames.
// Its queues call C through thread. Its inputs and flows must have been made with the same permit.
func NewCore(permit *unmanaged.Permit, thread *unmanaged.Thread, inputs []*Input, captureTime bool) *Core {
	c := &Core{inputs: inputs, video: video.NewAssembler(), captureTime: captureTime}
	c.permit = permit
	c.thread = thread
	c.untilStopped = unmanaged.Install(permit, c.loop)
	c.untilEmpty = unmanaged.Install(permit, c.pollUntilEmpty)
	return c
}

// Stats returns the counters. Call it through Do.
func (c *Core) Stats() CoreStats {
	stats := c.stats
	stats.Modelled = c.video.Modelled
	return stats
}

// HasWork reports whether the next poll has something to do even if no frame comes.
func (c *Core) HasWork() bool { return c.video.Concealing() || c.gates.isFeeding }

// Poll takes one burst from each input, publishes what is ready, and returns the number of frames.
func (c *Core) Poll() (total int) {
	if c.captureTime {
		total = c.pollCapture()
	} else {
		total = c.pollLive()
	}
	c.wasBusy = total > 0 || c.HasWork()
	return total
}

func (c *Core) pollLive() (total int) {
	before := c.stats.Now
	now := before
	drained := true
	for i, in := range c.inputs {
		var frames []rx.Frame
		beforePoll := now
		frames, now = in.queue.Receive()
		if i == 0 {
			c.account(now)
		}
		if len(frames) > 0 {
			c.take(in, frames, now)
			c.endBurst(in, frames, now)
			if len(in.observers.list) > 0 {
				in.observers.show(frames, now)
			}
		}
		total += len(frames)
		if len(frames) < rx.BurstSize {
			in.observers.burst.After = beforePoll
		} else {
			drained = false
		}
	}
	// After a stall, the packets that a picture waits for may still be in a queue.
	// It may even have come between an empty queue and the reading of the clock.
	if drained || now < c.drainedAt {
		c.drainedAt = now
		c.caughtUpTo = min(before, now)
	}
	caughtUpTo := c.caughtUpTo
	if now-c.drainedAt > maxBacklog {
		caughtUpTo = now - maxBacklog
	}
	ticks := c.HasWork() || rtp.Abs(caughtUpTo-c.tickedAt) >= tickInterval
	if ticks {
		c.tick(caughtUpTo, now)
	}
	if c.gates.count() > 0 {
		c.serveGates(caughtUpTo, now, ticks)
	}
	c.video.Publish(now)
	return total
}

// pollCapture takes each frame at its own time.
func (c *Core) pollCapture() (total int) {
	for _, in := range c.inputs {
		frames, _ := in.queue.Receive()
		for i := range frames {
			now := max(frames[i].Time, 1) // 0 means never
			c.stats.Now = now
			for rtp.Abs(now-c.tickedAt) >= tickInterval || c.HasWork() {
				c.tick(now, now)
			}
			c.take(in, frames[i:i+1], now)
		}
		if len(frames) > 0 {
			c.endBurst(in, frames, c.stats.Now)
			in.observers.show(frames, 0)
		}
		total += len(frames)
	}
	c.video.Publish(c.stats.Now)
	return total
}

// take receives frames that came at one time.
func (c *Core) take(in *Input, frames []rx.Frame, now int64) {
	for len(frames) > 0 {
		foretold, served := c.video.TakeForetold(&in.routes.foretold, in.vlan, frames, now)
		if foretold == len(frames) {
			break
		}
		in.stats.Unforeseen++
		c.dispatch(in, &frames[foretold], served, now)
		frames = frames[foretold+1:]
	}
	c.video.WritePixels()
}

func (c *Core) endBurst(in *Input, frames []rx.Frame, now int64) {
	in.stats.Received += uint64(len(frames))
	if placing := in.routes.placing; placing != nil {
		c.video.Replan(placing, now)
	}
}

// tick settles what was overdue at caughtUpTo.
func (c *Core) tick(caughtUpTo, now int64) {
	c.tickedAt = caughtUpTo
	c.video.Tick(caughtUpTo, now)
	if !c.HasWork() || rtp.Abs(caughtUpTo-c.lightTickedAt) >= tickInterval {
		c.lightTickedAt = caughtUpTo // concealing ticks at every poll
		c.light.tick(caughtUpTo, now)
	}
}

// account charges the time since the last poll.
func (c *Core) account(now int64) {
	s := &c.stats
	if gap := now - s.Now; s.Polls > 0 && gap > 0 && !c.napped {
		s.LongestGap = max(s.LongestGap, gap)
		if c.wasBusy {
			s.Busy += gap
		}
	}
	s.Polls++
	s.Now = now
	c.napped = false
}
