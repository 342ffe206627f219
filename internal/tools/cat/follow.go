package cat

import (
	"bytes"
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/ingestd/ingestd/grainpool"
)

const (
	// lookInterval is the longest wait for a unit before the clock is looked at.
	lookInterval = 20 * time.Millisecond
	// patience is how long overdue a unit is when it is given up, while the head stands still.
	patience = 500 * time.Millisecond
	// leastStep is how far the head must jump from its course to count as a step of the clock.
	leastStep = time.Second
	// returnPatience is how long a flow may be absent while its writer makes it anew.
	returnPatience = 5 * time.Second
)

// follower keeps a stream in time with a live flow: it writes one unit for each that passes.
type follower struct {
	*stream
	reopen func() (source, error)
	next   uint64

	// lastEnd is the source's end, which was first seen at movedAt.
	lastEnd uint64
	movedAt time.Time
	// isStill is set when a wait ends with no move. What the next move passes, up to gapEnd, never came.
	isStill bool
	gapEnd  uint64
	goneAt  time.Time

	chase    chase
	onFaults func(Tally)
	told     uint64
	telling  rate.Sometimes
}

// newFollower starts after the newest unit, which may be hours old.
func newFollower(s *stream, reopen func() (source, error), onFaults func(Tally)) *follower {
	end := s.end()
	if end == 0 {
		end = s.shape().rate.Index(grainpool.Now())
	}
	return &follower{
		stream: s, reopen: reopen, next: end, lastEnd: end, movedAt: time.Now(),
		onFaults: onFaults, telling: rate.Sometimes{Interval: time.Second},
	}
}

func (f *follower) run(ctx context.Context) error {
	for f.left() > 0 && ctx.Err() == nil {
		if err := f.advance(); err != nil {
			return err
		}
		if f.onFaults != nil && f.tally.Faults() != f.told {
			f.telling.Do(func() {
				f.told = f.tally.Faults()
				f.onFaults(f.tally)
			})
		}
	}
	return nil
}

// advance writes the next units, or waits a little for them.
func (f *follower) advance() error {
	f.watchEnd()
	first := f.next
	wait := lookInterval
	if f.isOverdue() {
		wait = 0
	}
	data, count, err := f.read(first, f.left(), wait)
	moved := f.watchEnd()
	switch {
	case f.next != first:
		return nil // the clock has stepped
	case err == nil:
		if f.lag() <= f.shape().held/2 {
			f.chase.end()
		}
		f.next += count
		return f.put(data, count, &f.tally.Good)
	case errors.Is(err, grainpool.ErrTooLate):
		return f.passLost()
	case errors.Is(err, grainpool.ErrGone):
		if isReplaced, err := f.replaceSource(); isReplaced || err != nil {
			return err
		}
	case !errors.Is(err, grainpool.ErrTooEarly):
		return f.standIn(&f.tally.Bad)
	}
	f.isStill = !moved
	if wait == 0 && !moved {
		return f.standIn(&f.tally.Bad)
	}
	return nil
}

// watchEnd notes a move of the source's end. Over a step of the clock, the stream goes on unbroken.
func (f *follower) watchEnd() (moved bool) {
	end := f.end()
	if end == 0 || end == f.lastEnd {
		return false
	}
	expected := f.lastEnd + f.shape().units(time.Since(f.movedAt))
	step := max(2, f.shape().units(leastStep))
	isAhead := end > expected+step
	switch {
	case isAhead && f.tally.written() == 0:
		f.next = end - 1
	case isAhead:
		f.next += end - expected
		f.countStep()
	case end < f.lastEnd || f.next > end+step:
		f.next = end - 1
		f.gapEnd = 0
		f.countStep()
	}
	if f.isStill {
		f.gapEnd = end
	}
	f.lastEnd = end
	f.movedAt = time.Now()
	f.isStill = false
	return true
}

// countStep leaves out the jump from a head that was old at the start.
func (f *follower) countStep() {
	if f.tally.Good > 0 {
		f.tally.Steps++
	}
}

func (f *follower) lag() uint64 { return f.lastEnd - min(f.lastEnd, f.next) }

func (f *follower) standIn(counter *uint64) error {
	data, count := f.fill(f.next, f.left())
	f.next += count
	return f.put(data, count, counter)
}

// isOverdue is true of a unit that the host's clock has passed while the head stood still.
func (f *follower) isOverdue() bool {
	silence := time.Since(f.movedAt)
	return silence >= patience && f.next < f.lastEnd+f.shape().units(silence-patience)
}

// passLost deals with a unit that has left the ring.
func (f *follower) passLost() error {
	lag := f.lag()
	if lag > 1 && f.chase.isHopeless(lag) {
		f.tally.Skipped += min(lag-1, f.left())
		f.next += lag - 1
		return nil
	}
	if f.next < f.gapEnd {
		return f.standIn(&f.tally.Bad)
	}
	return f.standIn(&f.tally.Overwritten)
}

// replaceSource opens a flow that was made anew.
func (f *follower) replaceSource() (isReplaced bool, err error) {
	if f.goneAt.IsZero() {
		f.goneAt = time.Now()
	}
	fresh, err := f.reopen()
	switch {
	case err != nil && time.Since(f.goneAt) < returnPatience:
		return false, nil
	case err != nil:
		return false, errors.New("the flow was deleted, or has another format and id now: start again")
	case !bytes.Equal(fresh.header(0), f.header(0)) || fresh.shape().rate != f.shape().rate:
		fresh.Close()
		return false, errors.New("the flow has another format now: start again")
	}
	f.Close()
	f.source = fresh
	f.goneAt = time.Time{}
	return true, nil
}
