package replicate

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/replicate/libfabric"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/usage"
)

// Sender copies one flow to its targets. It is an ordinary reader of the flow, so it cannot hold
// up the writer, and each target has a goroutine and an endpoint, so none holds up another.
type Sender struct {
	domain        *grainpool.Domain
	id            uuid.UUID
	log           *zap.Logger
	registrations atomic.Int64
	targets       atomic.Pointer[[]*target]

	opening sync.Mutex
	current *source
}

// NewSender returns a sender with no targets. The flow need not exist yet.
func NewSender(domain *grainpool.Domain, id uuid.UUID, log *zap.Logger) *Sender {
	s := &Sender{domain: domain, id: id, log: log}
	s.targets.Store(new([]*target))
	return s
}

// CheckDistinct refuses a target that is named twice: a receiver takes one connection.
func CheckDistinct(replicas []config.Replica) error {
	named := map[string]bool{}
	for _, replica := range replicas {
		if named[filepath.Clean(replica.TargetInfo)] {
			return fmt.Errorf("the target %s is named twice: name each once", replica.TargetInfo)
		}
		named[filepath.Clean(replica.TargetInfo)] = true
	}
	return nil
}

// acquire returns the flow's present files. Release them after use.
func (s *Sender) acquire() (*source, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.current != nil && s.current.gone() {
		s.release(s.current)
		s.current = nil
	}
	if s.current == nil {
		files, err := openSource(s.domain, s.id, &s.registrations)
		if err != nil {
			return nil, err
		}
		s.current = files
	}
	s.current.users.Add(1)
	return s.current, nil
}

func (s *Sender) release(files *source) {
	if err := files.release(); err != nil {
		s.log.Warn("the flow's registration was not released cleanly", zap.Error(err))
	}
}

// SetTargets starts and stops targets to match a list, and reports whether it had to. The
// others are not disturbed. It may run beside Status, but not beside itself or Close.
func (s *Sender) SetTargets(replicas []config.Replica) (changed bool) {
	old := slices.Clone(*s.targets.Load())
	targets := make([]*target, len(replicas))
	for i, replica := range replicas {
		if at := slices.IndexFunc(old, func(t *target) bool { return t.Replica == replica }); at >= 0 {
			targets[i] = old[at]
			old = slices.Delete(old, at, at+1)
		} else {
			targets[i], changed = startTarget(s, replica), true
		}
	}
	s.targets.Store(&targets)
	for _, t := range old {
		t.stop()
	}
	for _, t := range old {
		<-t.stopped
	}
	return changed || len(old) > 0
}

// Status returns the state of every target, and the alarms that they raise on the flow. It never waits for one.
func (s *Sender) Status() (*status.Replication, []status.Alarm) {
	report := &status.Replication{Registrations: int(s.registrations.Load()), Targets: []status.Target{}}
	var alarms []status.Alarm
	for _, t := range *s.targets.Load() {
		state, alarm := t.status()
		report.Targets = append(report.Targets, state)
		if at := slices.IndexFunc(alarms, func(a status.Alarm) bool { return a.Code == alarm.Code }); at >= 0 {
			alarms[at].Message += "; " + alarm.Message
		} else if alarm.Code != "" {
			alarms = append(alarms, alarm)
		}
	}
	return report, alarms
}

// Close stops every target, and unmaps the flow.
func (s *Sender) Close() (err error) {
	s.SetTargets(nil)
	if s.current != nil {
		err, s.current = s.current.release(), nil
	}
	return err
}

// Send replicates a flow until ctx ends, and returns the last status. It refuses to start with a
// description that is wrong on its face, and gives up if no target has ever been the right one.
func Send(ctx context.Context, domain *grainpool.Domain, id uuid.UUID, replicas []config.Replica, log *zap.Logger) (report *status.Replication, err error) {
	s := NewSender(domain, id, log)
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.preflight(replicas); err != nil {
		return nil, err
	}
	s.SetTargets(replicas)
	for ticker := time.NewTicker(lookInterval); ; {
		select {
		case <-ctx.Done():
			report, _ = s.Status()
			return report, nil
		case <-ticker.C:
			if err := s.hopeless(); err != nil {
				return nil, err
			}
		}
	}
}

func (s *Sender) preflight(replicas []config.Replica) error {
	if err := CheckDistinct(replicas); err != nil {
		return usage.Wrong(err)
	}
	files, err := s.acquire()
	if err != nil {
		return err
	}
	defer s.release(files)
	for _, replica := range replicas {
		if err := libfabric.Check(replica.Provider); err != nil {
			return err
		}
		d, err := readDescription(replica.TargetInfo)
		if err != nil {
			return usage.Wrong(err)
		}
		if err := checkFit(d, replica.Provider, files); err != nil {
			return usage.Wrong(fmt.Errorf("target %s: %w", replica.TargetInfo, err))
		}
	}
	return nil
}

func (s *Sender) hopeless() (all error) {
	for _, t := range *s.targets.Load() {
		err := t.mismatch()
		if err == nil {
			return nil
		}
		all = errors.Join(all, err)
	}
	return all
}
