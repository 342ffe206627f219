// Package watch times the legs of one port. Each polling thread notes its packets in a ring,
// and a goroutine gives the notes to the legs' analysers.
package watch

import (
	"context"
	"sync"
	"time"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/timing"
)

const (
	drainInterval = 5 * time.Millisecond
	period        = time.Second
	// stepShadow is how long after a step notes from before it may still come.
	stepShadow = 500 * time.Millisecond
)

const (
	whyOverflow = "The analysis fell behind the packets. Leave ingestd more CPU beside its polling cores, or time fewer flows."
	whyNew      = "The leg has not been watched for two seconds yet."
	whyMoved    = "The host's clock stepped, or is being slewed fast."
	whySwitched = "The NIC's timestamps came into use, or went out of it."
)

// Port says how a port's frames are timed.
type Port struct {
	// Arrivals is status.ByCapture or status.ByNIC if each frame has its Time, and else status.ByPolls.
	Arrivals string
	// Hold is how long a frame may be in the host before a poll can see it.
	Hold time.Duration
	// ReadClock, if set, reads the NIC's clock.
	ReadClock func() (ticks int64, ok bool)
	VLAN      uint16
	Cores     int
}

// Watch times some legs.
type Watch struct {
	port      Port
	recorders []*recorder
	// routes keeps alive what the polling threads may have. The last is the newest.
	routes []*routes
	stop   func()

	mutex sync.Mutex
	slots []*watched
	added uint16
	nic   nicClock
	// clocks has the worst that the host's clock was in each of three seconds, and movedAt is when it last stepped.
	clocks  struct{ present, ended, settled timing.Clock }
	movedAt time.Time
}

// Start returns a watch with no legs.
func Start(port Port) *Watch {
	w := newWatch(port)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { w.run(ctx) })
	w.stop = func() {
		cancel()
		running.Wait()
	}
	return w
}

func newWatch(port Port) *Watch {
	w := &Watch{port: port, routes: []*routes{newRoutes(nil)}}
	for range port.Cores {
		w.recorders = append(w.recorders, newRecorder(w.routes[0], port.VLAN))
	}
	return w
}

// Observer is what a core must show its bursts to.
func (w *Watch) Observer(core int) rx.Observer { return w.recorders[core].record }

// Stop ends the analysis. No core may call an Observer after it.
func (w *Watch) Stop() { w.stop() }

// Report judges a leg's last second but one. clock is the host's, as it is now.
//
// PTP's offset is the least of a second, so it can take that long to show a change. Hence the wait,
// and hence a second is judged by the worst clock that any report was given since it began.
func (w *Watch) Report(leg Leg, clock timing.Clock) *status.Timing {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.clocks.present = clock.Worst(w.clocks.present)
	found := w.find(leg)
	if found == nil || found.settled == nil {
		report := timing.New(leg.Stream, leg.Number).EndPeriod().Judge(timing.Clock{})
		report.Reason = whyNew
		return report
	}
	clock = w.clocks.present.Worst(w.clocks.ended).Worst(w.clocks.settled)
	if w.port.Arrivals == status.ByCapture {
		clock = timing.Clock{}
	}
	report := found.settled.Judge(clock)
	report.Arrivals = found.settled.arrivals
	return report
}

func (w *Watch) run(ctx context.Context) {
	ticker := time.NewTicker(drainInterval)
	defer ticker.Stop()
	steps, slews := newClockChecks()
	for began := time.Now(); ctx.Err() == nil; {
		now := <-ticker.C
		reading, isRead := readFix(w.port.ReadClock)
		w.mutex.Lock()
		w.drain()
		if isRead {
			w.nic.offer(reading)
		}
		w.checkClock(now, steps, slews)
		if now.Sub(began) >= period {
			began = now
			w.endPeriod()
		}
		w.mutex.Unlock()
	}
}

// checkClock drops what was timed while the host's clock moved. It must follow a drain.
func (w *Watch) checkClock(now time.Time, checks ...*clockCheck) {
	for _, check := range checks {
		if check.hasMoved() {
			w.movedAt = now
		}
	}
	if w.port.Arrivals != status.ByCapture && now.Sub(w.movedAt) < stepShadow {
		w.eachAnalyser(func(a *timing.Analyser) { a.Discard(whyMoved) })
	}
}

func (w *Watch) eachAnalyser(do func(*timing.Analyser)) {
	for _, leg := range w.slots {
		if leg != nil {
			do(leg.analyser)
		}
	}
}

func (w *Watch) endPeriod() {
	for _, leg := range w.slots {
		if leg != nil {
			leg.settled = leg.ended
			leg.ended = &second{leg.analyser.EndPeriod(), leg.arrivals}
		}
	}
	w.clocks.settled = w.clocks.ended
	w.clocks.ended = w.clocks.present
	w.clocks.present = timing.Clock{}
}
