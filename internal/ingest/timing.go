package ingest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/ingest/alarm"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/internal/timing/watch"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// pathDelay is what PTP's offset may hide: a clock that is behind by the path's delay shows none.
const pathDelay = 5 * time.Microsecond

// portTiming is a port's watch, while it has legs to time. It changes under the routing lock and the host's mutex.
type portTiming struct {
	*watch.Watch
	unobserve func() error
	// isObserved is false until every core has the watch's observer, and once any may have lost it.
	isObserved bool
}

// wantsTimestamps reports whether a flow with timing may be received on a port.
func wantsTimestamps(c *config.Config, port string) bool {
	flows := slices.Clone(c.Flows)
	for _, awaiting := range c.Awaiting {
		flows = append(flows, awaiting.Flow)
	}
	return slices.ContainsFunc(flows, func(f config.Flow) bool {
		return isTimed(f) && slices.Contains(slices.Concat(f.Ports, f.NamedPorts), port)
	})
}

func isTimed(f config.Flow) bool { return f.Timing && f.Carries() != sdp.Data }

// timedLegs has one for each of the flow's ports, or none.
func (f *flow) timedLegs() (legs []watch.Leg) {
	if !f.onAir || !isTimed(f.configured.Flow) {
		return nil
	}
	for i := range f.ports {
		legs = append(legs, watch.Leg{Flow: f.plan.Name, Stream: f.plan.Stream, Number: i})
	}
	return legs
}

// followTiming has each port watch the legs that it has now. A port with none costs its cores nothing.
func (h *Host) followTiming() error {
	legs := make([][]watch.Leg, len(h.ports))
	for _, f := range h.flows {
		for i, leg := range f.timedLegs() {
			legs[f.ports[i].number] = append(legs[f.ports[i].number], leg)
		}
	}
	var errs []error
	for i, p := range h.ports {
		if len(legs[i]) == 0 {
			errs = append(errs, h.stopTiming(p))
		} else {
			errs = append(errs, h.timeLegs(p, legs[i]))
		}
	}
	return errors.Join(errs...)
}

func (h *Host) timeLegs(p *port, legs []watch.Leg) (err error) {
	if !p.timing.isObserved {
		if err := h.stopTiming(p); err != nil {
			return err
		}
		h.setWatch(p, watch.Start(h.describeTiming(p)))
		if p.timing.unobserve, err = h.observe(p, p.timing.Observer); err != nil {
			return err
		}
		p.timing.isObserved = true
	}
	return p.timing.Follow(legs, func(core int, request func()) error { return h.cores[core].Do(request) })
}

func (h *Host) stopTiming(p *port) error {
	p.timing.isObserved = false
	if p.timing.unobserve != nil {
		if err := p.timing.unobserve(); err != nil {
			return err
		}
		p.timing.unobserve = nil
	}
	if p.timing.Watch != nil {
		p.timing.Stop()
		h.setWatch(p, nil)
	}
	return nil
}

func (h *Host) setWatch(p *port, w *watch.Watch) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	p.timing.Watch = w
}

func (h *Host) describeTiming(p *port) watch.Port {
	described := watch.Port{Arrivals: status.ByPolls, Hold: p.LongestHold(), VLAN: uint16(p.settings.VLAN), Cores: len(h.cores)}
	switch {
	case p.captureFile() != "":
		described.Arrivals = status.ByCapture
	case p.Stamps():
		described.Arrivals = status.ByNIC
		described.ReadClock = func() (int64, bool) { return h.readClock(p) }
	}
	return described
}

// readClock waits for no lock: the analysis must go on, and can do without a reading.
func (h *Host) readClock(p *port) (ticks int64, ok bool) {
	if !h.mutex.TryLock() { // under which a port is opened anew
		return 0, false
	}
	defer h.mutex.Unlock()
	if !p.mutex.TryLock() {
		return 0, false
	}
	defer p.mutex.Unlock()
	if p.recovering {
		return 0, false
	}
	return p.ReadClock()
}

// addTiming completes a document that has the host's ports, with their PTP, and its flows.
func (h *Host) addTiming(document *status.Document) {
	for i, f := range h.flows {
		report := &document.Flows[i]
		for number, leg := range f.timedLegs() {
			if p := f.ports[number]; p.timing.Watch != nil {
				report.Legs[number].Timing = p.timing.Report(leg, h.hostClock(document.Ports))
			}
		}
		if report.State != status.Disconnected {
			report.Alarms = append(report.Alarms, alarm.SenderTiming(report.Legs)...)
		}
	}
}

// hostClock is the worst that any port finds: a sender may follow the grandmaster of either network.
func (h *Host) hostClock(ports []status.Port) (clock timing.Clock) {
	whyUnheard := "The host's clock is not compared with PTP. Add a ptp section to the config."
	isHeard := false
	for i, port := range ports {
		switch {
		case port.PTP == nil:
		case port.PTP.State == status.PTPNone:
			whyUnheard = "No port hears PTP, so the error of the host's clock is unknown."
		default:
			clock = clock.Worst(clockBy(port.PTP, h.ports[i].LongestHold()))
			isHeard = true
		}
	}
	if !isHeard {
		clock.WhyUnknown = whyUnheard
	}
	return clock
}

// clockBy allows for a port that holds each Sync for some time, which makes up for a clock that is as far behind.
func clockBy(ptp *status.PTP, hold time.Duration) timing.Clock {
	offsetUS := math.Abs(ptp.OffsetUS)
	if ptp.State != status.PTPLocked {
		return timing.Clock{WhyUnknown: fmt.Sprintf("The host's clock was %.0f µs from PTP.", offsetUS)}
	}
	return timing.Clock{Error: time.Duration(offsetUS*1000) + pathDelay, HiddenLag: hold}
}
