package bench

/*
#include <stdint.h>
#include <time.h>

static int64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

// longest_gap reads the clock for a time, or until two readings are further apart than enough.
static int64_t longest_gap(int64_t time, int64_t enough) {
	int64_t last = now(), end = last + time, longest = 0;
	while (last < end && longest <= enough) {
		int64_t next = now();
		if (next - last > longest)
			longest = next - last;
		last = next;
	}
	return longest;
}
*/
import "C"

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/machine/cpus"
)

// longestEmptyLoop keeps a long trial from taking twice its time.
const longestEmptyLoop = 10 * time.Second

// longestPoll is more than the work of any poll. A longer gap is a stall, even if the queue outlasts it.
const longestPoll = time.Millisecond

// Stalls are the long gaps in a loop.
type Stalls struct {
	// OverUS is the gap beyond which one counts.
	OverUS float64 `json:"over_us"`
	// Seconds is how long the loop was watched.
	Seconds      float64 `json:"seconds"`
	Count        int     `json:"count"`
	TotalUS      float64 `json:"total_us"`
	LongestGapUS float64 `json:"longest_gap_us"`
}

type stallCounter struct {
	least, total, longestGap time.Duration
	count                    int
}

// note reports whether a gap is a stall.
func (s *stallCounter) note(gap time.Duration) bool {
	s.longestGap = max(s.longestGap, gap)
	if gap <= s.least {
		return false
	}
	s.count++
	s.total += gap
	return true
}

func (s *stallCounter) describe(watched time.Duration) Stalls {
	return Stalls{microseconds(s.least), rounded(watched.Seconds()), s.count, microseconds(s.total), microseconds(s.longestGap)}
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// pollMeter stands between the queue and the polling thread, and times the polls from the first packet on.
type pollMeter struct {
	queue           rx.Queue
	polledAt        int64
	hadPackets      bool
	packets, bursts int
	busy            time.Duration
	stalls          stallCounter
}

func (m *pollMeter) Receive() ([]rx.Frame, int64) {
	frames, now := m.queue.Receive()
	hasPackets := len(frames) > 0
	if hasPackets {
		m.packets += len(frames)
		m.bursts++
	}
	// The clock is read after a burst is fetched and before it is used, so the gaps on both sides are work.
	gap := time.Duration(now - m.polledAt)
	if m.packets > 0 && m.polledAt > 0 && !m.stalls.note(gap) && (hasPackets || m.hadPackets) {
		m.busy += gap
	}
	m.polledAt, m.hadPackets = now, hasPackets
	return frames, now
}

// watchEmptyLoop finds the machine's own stalls on a trial's polling core.
// The sender's core spins too, or the host's other work would all go there.
func watchEmptyLoop(ctx context.Context, trial *Trial) (Stalls, error) {
	duration := min(time.Duration(trial.Seconds*float64(time.Second)), longestEmptyLoop)
	polling := stallCounter{least: time.Duration(trial.Stalls.OverUS * float64(time.Microsecond))}
	sending := polling
	if err := cpus.Vacate([]int{trial.CPU}); err != nil {
		return Stalls{}, err
	}
	other := make(chan error)
	go func() { other <- onCore(trial.Sender.CPU, func() error { return sending.spin(ctx, duration) }) }()
	err := onCore(trial.CPU, func() error { return polling.spin(ctx, duration) })
	return polling.describe(duration), errors.Join(cmp.Or(err, <-other), cpus.Vacate(nil))
}

// spin is in C, where Go's runtime does not interrupt it.
func (s *stallCounter) spin(ctx context.Context, duration time.Duration) error {
	const answerWithin = 200 * time.Millisecond
	for end := time.Now().Add(duration); time.Now().Before(end); {
		if ctx.Err() != nil {
			return errInterrupted
		}
		s.note(time.Duration(C.longest_gap(C.int64_t(min(time.Until(end), answerWithin)), C.int64_t(s.least))))
	}
	return nil
}
