package audio

import (
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
)

// wakeInterval is the least time between two wakes of the readers. It is a little under a
// millisecond, so that packets which come each millisecond are never left for the next.
const wakeInterval = int64(750 * time.Microsecond)

// Tick silences what was overdue at caughtUpTo, up to when every frame has been taken, and publishes what is ready.
func (c *Connection) Tick(caughtUpTo, now int64) {
	f := c.flow
	steppedBack := f.ring.head > f.clock.samplesAt(now+2*rtp.MaxClockOffset)
	if steppedBack || c.arrivals.IsDue(now) || f.clock.indexDueAt(caughtUpTo-c.wait) > f.ring.head {
		c.endStreak()
	}
	c.arrivals.Tick(&f.stats.Stats, now)
	if steppedBack {
		f.restartRing(now)
		f.forgetSender()
	}
	for i := range c.legs {
		if l := &c.legs[i]; l.hold.count > 0 && rtp.Abs(now-l.hold.last().at) > rtp.MaxClockOffset {
			l.dropHeld(now)
		}
	}
	if !f.config.Replay {
		f.expire(caughtUpTo, now)
	}
	if f.mustWake && rtp.Abs(now-f.wokeAt) >= wakeInterval {
		f.wake(now)
	}
}

// ready is the index up to which the head may go without silence.
func (f *Flow) ready() int64 { return f.ring.writtenUpTo(f.vouched) }

// publishReady moves the head over what has come, once that is a millisecond.
func (f *Flow) publishReady(now int64) {
	if f.vouched-f.ring.head < f.clock.batchSamples {
		return
	}
	f.publishUpTo(f.ready(), now)
}

// expire stops waiting for the samples that were overdue at a time.
func (f *Flow) expire(caughtUpTo, now int64) {
	c := f.connection
	overdue := f.clock.indexDueAt(caughtUpTo - c.wait)
	if overdue > f.ring.reach && c.awaitsTakeover(now) {
		overdue = f.ring.reach // what lies beyond may be the new sender's
	}
	onlySilence := f.ring.head >= f.ring.reach
	if overdue <= f.ring.head || onlySilence && overdue-f.ring.head < f.clock.batchSamples {
		return
	}
	f.publishUpTo(overdue, now)
	f.publishUpTo(f.ready(), now)
}

func (f *Flow) publishUpTo(index, now int64) {
	if index <= f.ring.head {
		return
	}
	f.ring.advance(min(index, f.countFrom))
	f.stats.Silenced += uint64(f.ring.advance(index))
	f.mustWake = true
	if rtp.Abs(now-f.wokeAt) >= wakeInterval {
		f.wake(now)
	}
}

func (f *Flow) wake(now int64) {
	f.ring.writer.Wake(now)
	f.wokeAt = now
	f.mustWake = false
}

// checkHead starts the ring anew if its head is too far ahead for a sender's samples to wait for.
func (f *Flow) checkHead(position, now int64) {
	if f.ring.head-f.clock.indexOf(position) > f.clock.samplesIn(rtp.MaxClockOffset) {
		f.restartRing(now)
	}
}

func (f *Flow) restartRing(now int64) {
	f.ring.restart()
	f.vouched = 0
	f.startAt = 0
	f.countFrom = min(f.countFrom, f.clock.samplesAt(now))
	f.mustWake = true
	f.stats.Note(&f.stats.ClockSteps, now, rtp.Seen{})
}

// lead notes a packet that goes further than any before it. Only those show the sender's clock.
func (f *Flow) lead(p *placed) {
	f.newest = *p
	slipped, looked := f.clock.observe(p)
	if slipped != 0 {
		f.stats.Slipped += uint64(rtp.Abs(slipped))
		f.checkHead(p.position, p.at)
	}
	if looked {
		f.showClock(p.at)
	}
}

func (f *Flow) showClock(now int64) {
	c := &f.clock
	lateness := now - c.timeOf(f.newest.position)
	offset := c.spanOf(c.offset())
	f.stats.Clock = rtp.Clock{ClockAgrees: c.agrees, ClockOffset: lateness, Delay: lateness - offset}
	c.group.Show(rtp.Offset{Exact: offset, Whole: offset}, lateness, now)
}
