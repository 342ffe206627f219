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
	// stepShadow is how long after a step PTP's offset may still be the old one.
	stepShadow = 3 * time.Second
)

const (
	whyOverflow = "The analysis fell behind the packets. Leave ingestd more CPU beside its polling cores, or time fewer flows."
	whyNew      = "The leg has not been watched for a second yet."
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
	// IsReplay makes one period of everything, and loses no note.
	IsReplay bool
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
		w.recorders = append(w.recorders, newRecorder(w.routes[0], port.VLAN, port.IsReplay))
	}
	return w
}

// Observer is what a core must show its bursts to.
func (w *Watch) Observer(core int) rx.Observer { return w.recorders[core].record }

// Stop ends the analysis. No core may call an Observer after it.
func (w *Watch) Stop() { w.stop() }

// Report judges a leg's last second or, in a replay, all of it. clock is the host's.
func (w *Watch) Report(leg Leg, clock timing.Clock) *status.Timing {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	found := w.find(leg)
	switch {
	case found != nil && w.port.IsReplay:
		w.drain()
		return found.analyser.Result()
	case found == nil || found.last == nil:
		report := timing.New(leg.Stream, leg.Number).EndPeriod().Judge(timing.Clock{})
		report.Reason = whyNew
		return report
	case w.port.Arrivals == status.ByCapture:
		clock = timing.Clock{}
	}
	report := found.last.Judge(clock)
	report.Arrivals = found.arrivals
	return report
}

func (w *Watch) run(ctx context.Context) {
	ticker := time.NewTicker(drainInterval)
	defer ticker.Stop()
	var steps stepDetector
	var steppedAt time.Time
	for began := time.Now(); ctx.Err() == nil; {
		now := <-ticker.C
		reading, isRead := readFix(w.port.ReadClock)
		w.mutex.Lock()
		w.drain()
		if isRead {
			w.nic.offer(reading)
		}
		if w.port.Arrivals != status.ByCapture && steps.hasStepped() {
			steppedAt = now
		}
		if now.Sub(steppedAt) < stepShadow {
			w.eachAnalyser((*timing.Analyser).Stepped)
		}
		if !w.port.IsReplay && now.Sub(began) >= period {
			began = now
			w.endPeriod()
		}
		w.mutex.Unlock()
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
			leg.last = new(leg.analyser.EndPeriod())
		}
	}
}
