// Package monitor makes thumbnails and audio levels from the rings, as any MXL reader could.
// One goroutine does it for all viewers, and only while there is one.
package monitor

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// passInterval is within the 200 ms that an audio ring holds by default, so the meters miss no sample.
	passInterval = 100 * time.Millisecond
	// linger is how long the rings stay open after the last request.
	linger = 3 * time.Second
)

// Subject is a flow that has a ring.
type Subject struct {
	Name, ID string
	// Whole is when a whole grain last came from its present source, or zero.
	Whole time.Time
}

// Subjects are the flows to watch.
type Subjects struct {
	Domain       string
	Video, Audio []Subject
}

// Monitor is safe for concurrent use.
type Monitor struct {
	subjects func() Subjects
	gallery  atomic.Pointer[Gallery]
	levels   atomic.Pointer[map[string][]int]
	asked    chan struct{}
	stop     context.CancelFunc
	running  sync.WaitGroup
	// serial numbers the pictures. It starts at the time, so that those of an earlier daemon differ.
	serial uint64
}

// Start returns an idle monitor. While it works, it keeps asking which flows there are.
func Start(subjects func() Subjects) *Monitor {
	ctx, stop := context.WithCancel(context.Background())
	m := &Monitor{subjects: subjects, asked: make(chan struct{}, 1), stop: stop, serial: uint64(time.Now().UnixMicro())}
	m.forget()
	m.running.Go(func() {
		debug.SetPanicOnFault(true)
		for {
			select {
			case <-m.asked:
				m.watch(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return m
}

// Close gives back the rings.
func (m *Monitor) Close() {
	m.stop()
	m.running.Wait()
}

// Gallery returns the newest thumbnails. There are none until shortly after the first call.
func (m *Monitor) Gallery() *Gallery {
	m.ask()
	return m.gallery.Load()
}

// Levels returns the recent peak of each channel in dBFS, for the audio flows whose rings move.
func (m *Monitor) Levels() map[string][]int {
	m.ask()
	return *m.levels.Load()
}

func (m *Monitor) ask() {
	select {
	case m.asked <- struct{}{}:
	default:
	}
}

func (m *Monitor) forget() {
	m.gallery.Store(&Gallery{})
	m.levels.Store(&map[string][]int{})
}

// watch returns when nobody has asked for a while.
func (m *Monitor) watch(ctx context.Context) {
	defer m.forget()
	pictures := photographer{serial: &m.serial}
	defer pictures.close()
	var sound meters
	defer sound.close()
	ticker := time.NewTicker(passInterval)
	defer ticker.Stop()
	for lastAsked := time.Now(); time.Since(lastAsked) < linger; {
		subjects := m.subjects()
		m.levels.Store(new(sound.pass(subjects)))
		m.gallery.Store(pictures.pass(subjects, time.Now()))
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		select {
		case <-m.asked:
			lastAsked = time.Now()
		default:
		}
	}
}

// guarded reads a ring. Whoever shortens its files makes that a fault, which must not end the daemon.
func guarded(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its files were damaged while they were read (%v)", cause)
		}
	}()
	return read()
}

// follow keeps one watcher for each subject, and closes the others.
func follow[W interface{ close() }](watchers map[Subject]W, subjects []Subject, create func(Subject) W) map[Subject]W {
	kept := make(map[Subject]W, len(subjects))
	for _, subject := range subjects {
		key := subject.key()
		watcher, known := watchers[key]
		if !known {
			watcher = create(subject)
		}
		kept[key] = watcher
		delete(watchers, key)
	}
	for _, left := range watchers {
		left.close()
	}
	return kept
}

// key leaves out what changes.
func (s Subject) key() Subject { return Subject{Name: s.Name, ID: s.ID} }
