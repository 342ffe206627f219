package ptp

import (
	"cmp"
	"slices"
	"time"

	"github.com/ingestd/ingestd/internal/engine/rx"
)

const (
	// An offset is the least of the samples in so long a time, because a Sync can only be late.
	sampleWindow = time.Second
	// mostSamples is two windows' worth at the highest rate that PTP profiles allow.
	mostSamples = 256
)

// leader is a port that announces a grandmaster: the grandmaster's own, or a switch's.
type leader struct {
	announcement
	announcedAt                    time.Time
	announceInterval, syncInterval time.Duration
	// A two-step Sync and its Follow_Up may come in either order.
	sync, followUp half
	samples        []sample
}

// half is what a Sync or a Follow_Up adds to an offset.
type half struct {
	isWaiting bool
	sequence  uint16
	sample
}

// sample is the host's TAI less PTP's time. Our own polling may have added as much as doubt to it.
type sample struct {
	offset, doubt time.Duration
	at            time.Time
}

// patience is how long a message with some interval may be missing.
func patience(interval time.Duration) time.Duration { return 3*interval + time.Second }

func (l *leader) announces(now time.Time) bool {
	return now.Sub(l.announcedAt) <= patience(l.announceInterval)
}

func (l *leader) givesTime(now time.Time) bool {
	if len(l.samples) == 0 || !l.announces(now) {
		return false
	}
	last := l.samples[len(l.samples)-1]
	return now.Sub(last.at) <= patience(max(l.announceInterval, l.syncInterval))
}

func (l *leader) hearSync(m message, came rx.Gap, now time.Time) {
	l.syncInterval = m.interval()
	arrival := sample{offset: time.Duration(came.To - m.correction()), doubt: time.Duration(max(came.Length(), 0)), at: now}
	if m.has(flagTwoStep) {
		l.sync = half{isWaiting: true, sequence: m.sequence(), sample: arrival}
		l.joinHalves()
		return
	}
	if origin, valid := m.timestamp(); valid {
		arrival.offset -= time.Duration(origin)
		l.add(arrival)
	}
}

func (l *leader) hearFollowUp(m message, now time.Time) {
	origin, valid := m.timestamp()
	departure := sample{offset: -time.Duration(origin + m.correction()), at: now}
	l.followUp = half{isWaiting: valid, sequence: m.sequence(), sample: departure}
	l.joinHalves()
}

func (l *leader) joinHalves() {
	if !l.sync.isWaiting || !l.followUp.isWaiting || l.sync.sequence != l.followUp.sequence {
		return
	}
	if l.sync.at.Sub(l.followUp.at).Abs() > sampleWindow {
		return // the numbers have started again
	}
	whole := l.sync.sample
	whole.offset += l.followUp.offset
	l.add(whole)
	l.sync.isWaiting = false
	l.followUp.isWaiting = false
}

func (l *leader) add(s sample) {
	l.samples = slices.DeleteFunc(l.samples, func(old sample) bool { return s.at.Sub(old.at) >= sampleWindow })
	if len(l.samples) < mostSamples {
		l.samples = append(l.samples, s)
	}
}

// best is the sample that was delayed least. The leader must have one.
func (l *leader) best() sample {
	return slices.MinFunc(l.samples, func(a, b sample) int { return cmp.Compare(a.offset, b.offset) })
}
