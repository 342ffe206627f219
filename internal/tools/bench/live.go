package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/memseg"
)

const (
	// MaxFlows is the most video flows of a workload.
	MaxFlows = 127
	// searchTrial is how long a search tries each number of flows.
	searchTrial = time.Second
)

// LiveOptions say how to run a workload at its real rate.
type LiveOptions struct {
	Duration time.Duration
	// Readers blocks a reader on each flow.
	Readers bool
	// Search finds the most flows that the host keeps up with, starting from the workload's.
	Search bool
}

// Live is what a workload did at its real rate.
type Live struct {
	Trial
	// BusyAgainstEngine is BusyNsPerPacket over the time that the same workload takes from a full queue.
	BusyAgainstEngine float64 `json:"busy_against_engine"`
	// EmptyLoop has the stalls of a loop that only reads the clock, on the same core.
	EmptyLoop Stalls  `json:"empty_loop"`
	Search    *Search `json:"search,omitempty"`
}

// Search is the way to the most flows.
type Search struct {
	MostFlows int `json:"most_flows"`
	// LimitedBy is the verdict on the next higher number of flows, or "" if no more can be tried.
	LimitedBy string  `json:"limited_by"`
	Trials    []Trial `json:"trials"`
}

// RunLive runs a workload at its real rate, and then as Run does with the same number of flows.
func RunLive(ctx context.Context, workload Workload, rounds int, options LiveOptions) (result Result, err error) {
	if err := workload.validateLive(); err != nil {
		return result, err
	}
	try := func(flows int, duration time.Duration) (Trial, error) {
		workload.Flows = flows
		return runTrial(ctx, workload, duration, options.Readers)
	}
	var live Live
	if options.Search {
		s := searcher{try: try, step: workload.share(), room: roomForFlows}
		live.Trial, err = s.find(workload.Flows, options.Duration)
		live.Search = &s.Search
	} else {
		live.Trial, err = try(workload.Flows, options.Duration)
	}
	if err != nil {
		return result, err
	}
	if live.EmptyLoop, err = watchEmptyLoop(ctx, &live.Trial); err != nil {
		return result, err
	}
	if result, err = Run(ctx, workload, rounds); err != nil {
		return result, err
	}
	ns := result.NsPerPacket
	live.BusyAgainstEngine = rounded(live.BusyNsPerPacket / cmp.Or(ns.WithAudio, ns.WithTiming, ns.Engine))
	result.Live = &live
	return result, nil
}

func (w *Workload) validateLive() error {
	allowed, err := cpus.Allowed()
	switch {
	case err != nil:
		return err
	case len(allowed) < 2:
		return usage.Wrong(errors.New("--live needs a core to poll and another to send, and this process may use only one"))
	case w.Cores > 1:
		return usage.Wrong(errors.New("--live measures one polling core: leave out --cores"))
	case w.AudioFlows > 0 && w.Timing:
		return usage.Wrong(errors.New("--live takes --audio or --timing, not both: for both, give --workload plant --timing"))
	}
	return w.validate()
}

// roomForFlows needs DPDK to have started.
func roomForFlows() int { return min(MaxFlows, memseg.Count().Free) }

// searcher tries numbers of flows that are multiples of step.
type searcher struct {
	Search
	try  func(flows int, duration time.Duration) (Trial, error)
	step int
	room func() int
}

// find doubles and then bisects with short trials. It returns a trial of the whole duration.
func (s *searcher) find(flows int, duration time.Duration) (Trial, error) {
	most, tooMany := 0, 0
	for flows > most {
		trial, err := s.note(flows, min(searchTrial, duration))
		if err != nil {
			return trial, err
		}
		if trial.keptUp() {
			most = flows
		} else {
			tooMany = flows
		}
		if tooMany == 0 {
			flows = s.roundDown(min(2*most, s.room()))
		} else {
			flows = s.roundDown((most + tooMany) / 2)
		}
	}
	return s.confirm(max(most, s.step), duration)
}

// confirm takes a tenth off the flows until the host keeps up for the whole duration.
func (s *searcher) confirm(flows int, duration time.Duration) (Trial, error) {
	for {
		trial, err := s.note(flows, duration)
		if trial.keptUp() {
			s.MostFlows = flows
		}
		if err != nil || trial.keptUp() || flows == s.step {
			return trial, err
		}
		flows = max(s.roundDown(flows*9/10), s.step)
	}
}

func (s *searcher) note(flows int, duration time.Duration) (Trial, error) {
	trial, err := s.try(flows, duration)
	if err != nil {
		return trial, fmt.Errorf("with %d flows: %w", flows, err)
	}
	s.Trials = append(s.Trials, trial)
	if !trial.keptUp() {
		s.LimitedBy = trial.Verdict
	}
	return trial, nil
}

func (s *searcher) roundDown(flows int) int { return flows - flows%s.step }
