package ptp

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/status"
)

const (
	// firstWait allows for the join, and for an Announce every 2 s, which is IEEE 1588's default.
	firstWait = 4 * time.Second
	// mostLeaders bounds the memory. A sound network has one, and a few while it elects another.
	mostLeaders = 16
	// IEEE 1588 disregards an Announce that has passed so many clocks.
	tooManySteps = 255
)

// Watcher compares the host's clock with the PTP that one port hears. Its callers pass in the time.
type Watcher struct {
	mutex    sync.Mutex
	settings config.PTP
	// waitingSince is when the watcher began to listen to its domain. It is zero once a grandmaster was found.
	waitingSince time.Time
	leaders      map[portIdentity]*leader
	// otherDomains has the time until which each counts as heard.
	otherDomains map[int]time.Time

	// grandmaster is the last one that gave the time, or "".
	grandmaster string
	changes     uint64
	// offSince is zero unless the host's clock is surely too far off.
	offSince time.Time
	hasBegun bool
}

// NewWatcher returns a watcher that has heard nothing.
func NewWatcher(settings config.PTP) *Watcher {
	return &Watcher{settings: settings, leaders: map[portIdentity]*leader{}, otherDomains: map[int]time.Time{}}
}

// Tune changes the settings. With another domain, the watcher starts afresh.
func (w *Watcher) Tune(settings config.PTP) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if settings.Domain != w.settings.Domain {
		clear(w.leaders)
		delete(w.otherDomains, settings.Domain)
		w.hasBegun = false
	}
	w.settings = settings
}

// Hear takes the payload of a UDP datagram.
func (w *Watcher) Hear(payload []byte, came rx.Gap, now time.Time) {
	m, err := parse(payload)
	if err != nil || m.has(flagAlternateLeader) {
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	from := w.leaders[m.source()]
	switch kind := m.kind(); {
	case m.domain() != w.settings.Domain:
		if kind == kindAnnounce {
			w.otherDomains[m.domain()] = now.Add(patience(m.interval()))
		}
	case kind == kindAnnounce:
		w.hearAnnounce(m, now)
	case kind == kindSync && from != nil:
		from.hearSync(m, came, now)
	case kind == kindFollowUp && from != nil:
		from.hearFollowUp(m, now)
	}
}

func (w *Watcher) hearAnnounce(m message, now time.Time) {
	w.forgetSilent(now)
	news := m.announcement()
	from := w.leaders[m.source()]
	if news.steps >= tooManySteps || from == nil && len(w.leaders) == mostLeaders {
		return
	}
	if from == nil {
		from = new(leader)
		w.leaders[m.source()] = from
	}
	from.announcement = news
	from.announcedAt = now
	from.announceInterval = m.interval()
}

func (w *Watcher) forgetSilent(now time.Time) {
	maps.DeleteFunc(w.leaders, func(_ portIdentity, l *leader) bool { return !l.announces(now) })
	maps.DeleteFunc(w.otherDomains, func(_ int, until time.Time) bool { return now.After(until) })
}

// Report is what a port knows of PTP at one time.
type Report struct {
	status.PTP
	// Port is for the caller to fill in, as is RelayTrouble, which says why the port cannot relay.
	Port         string
	RelayTrouble error

	maxOffset       time.Duration
	isLost          bool
	hearsAnnounce   bool
	lastGrandmaster string
	offFor          time.Duration
}

// Report says how things stand. Changes and durations are as seen from one call to the next.
func (w *Watcher) Report(now time.Time) Report {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if !w.hasBegun {
		w.hasBegun = true
		w.waitingSince = now
	}
	w.forgetSilent(now)
	r := Report{maxOffset: w.settings.MaxOffset, hearsAnnounce: len(w.leaders) > 0, lastGrandmaster: w.grandmaster}
	r.State = status.PTPNone
	r.Domain = w.settings.Domain
	r.OtherDomains = append([]int{}, slices.Sorted(maps.Keys(w.otherDomains))...)
	if best := w.bestLeader(now); best != nil {
		w.follow(best, now)
		w.describe(best, &r, now)
	} else {
		w.offSince = time.Time{}
		r.isLost = now.Sub(w.waitingSince) > firstWait
	}
	r.Changes = w.changes
	return r
}

// bestLeader is the one that a follower would choose, or nil if none gives the time.
func (w *Watcher) bestLeader(now time.Time) (best *leader) {
	for _, l := range w.leaders {
		if l.givesTime(now) && (best == nil || bytes.Compare(l.rank[:], best.rank[:]) < 0) {
			best = l
		}
	}
	return best
}

func (w *Watcher) follow(l *leader, now time.Time) {
	w.waitingSince = time.Time{}
	grandmaster := l.grandmaster.String()
	if w.grandmaster != "" && w.grandmaster != grandmaster {
		w.changes++
	}
	w.grandmaster = grandmaster

	s, limit := l.best(), w.settings.MaxOffset
	isSurelyOff := s.offset < -limit || s.offset-s.doubt > limit
	switch {
	case s.offset.Abs() <= limit:
		w.offSince = time.Time{}
	case isSurelyOff && w.offSince.IsZero():
		w.offSince = now
	}
}

func (w *Watcher) describe(l *leader, r *Report, now time.Time) {
	offset := l.best().offset
	r.OffsetUS = float64(offset.Round(100*time.Nanosecond)) / 1e3
	r.State = status.PTPLocked
	if offset.Abs() > w.settings.MaxOffset {
		r.State = status.PTPOffset
	}
	if !w.offSince.IsZero() {
		r.offFor = now.Sub(w.offSince)
	}
	r.Grandmaster = w.grandmaster
	r.ClockClass = l.clockClass
	r.Traceable = l.isTraceable
	r.UTCOffset = l.utcOffset
	r.Timescale = status.TimescaleArbitrary
	if l.isTAI {
		r.Timescale = status.TimescalePTP
	}
}
