package connection

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ingestd/ingestd/internal/daemon/nmos/tai"
)

// schedule is a take that waits for its time. It has the changes that one request asked for that time.
type schedule struct {
	by  string
	due tai.Time
	// over is closed when the take is done, or has failed, or has no change left.
	over chan struct{}

	// lock is held while a change is withdrawn. It guards what follows.
	lock    sync.Mutex
	changes []change
	// interrupt ends the wait and returns true, unless the take is over.
	interrupt func() bool
}

func (d *desk) pendingOf(e *entry) *schedule {
	d.lock.Lock()
	defer d.lock.Unlock()
	return e.pending
}

func (d *desk) schedule(by string, due tai.Time, changes []change) {
	s := &schedule{by: by, due: due, over: make(chan struct{}), changes: changes}
	s.lock.Lock()
	defer s.lock.Unlock()
	for _, c := range changes {
		d.stage(c, s)
	}
	d.await(s)
}

// await starts the wait for a schedule's time. The caller holds its lock.
func (d *desk) await(s *schedule) {
	ctx, cancel := context.WithCancel(d.lifetime)
	interrupted := make(chan bool, 1)
	s.interrupt = sync.OnceValue(func() bool {
		cancel()
		return <-interrupted
	})
	changes := s.changes
	started := d.background(func() {
		defer cancel()
		if err := d.takeLater(ctx, s, changes); errors.Is(err, context.Canceled) {
			interrupted <- true
			return
		}
		for _, c := range changes {
			d.stage(c, nil)
		}
		close(s.over)
		interrupted <- false
	})
	if !started {
		interrupted <- true
	}
}

// takeLater goes on without the flows that a reload has removed or changed since they were checked.
func (d *desk) takeLater(ctx context.Context, s *schedule, changes []change) error {
	for {
		failed, err := d.activate(ctx, s.by, s.due, changes)
		if errors.Is(err, context.Canceled) {
			return err
		}
		done := len(changes) - len(failed)
		rest := slices.DeleteFunc(slices.Clone(failed), func(c change) bool { return d.check(c) != nil })
		if len(rest) == len(failed) || len(rest) == 0 {
			d.record(s.by, done, len(failed), err)
			return err
		}
		d.record(s.by, done, len(failed)-len(rest), err)
		changes = rest
	}
}

// cancel withdraws an entry from its scheduled activation, if it has one. The others of that take keep their time.
func (d *desk) cancel(e *entry) {
	s := d.pendingOf(e)
	if s == nil {
		return
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	if !s.interrupt() {
		return
	}
	s.changes = slices.DeleteFunc(slices.Clone(s.changes), func(c change) bool { return c.entry == e })
	if len(s.changes) == 0 {
		close(s.over)
		return
	}
	d.await(s)
}
