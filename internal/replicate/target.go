package replicate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/replicate/libfabric"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
)

const (
	// lookInterval is the longest that anything here sleeps without looking around.
	lookInterval  = 100 * time.Millisecond
	retryInterval = 250 * time.Millisecond
	// A target that takes no write is stalled after stallTime, and given up after deadTime.
	stallTime = time.Second
	deadTime  = 5 * time.Second
	// lossHold is how long a lost grain keeps the alarm up.
	lossHold = 2 * time.Second
)

// target keeps one receiver connected.
type target struct {
	config.Replica
	sender  *Sender
	stop    context.CancelFunc
	stopped chan struct{}
	log     throttledLog
	// next is the first index that has not been opened at the target. It outlasts a connection.
	next uint64

	reporting sync.Mutex
	report    status.Target
	failure   error
	lostAt    time.Time
}

func startTarget(sender *Sender, replica config.Replica) *target {
	ctx, stop := context.WithCancel(context.Background())
	t := &target{
		Replica: replica, sender: sender, stop: stop, stopped: make(chan struct{}),
		log:    throttledLog{log: sender.log.With(zap.String("target", replica.TargetInfo))},
		report: status.Target{TargetInfo: replica.TargetInfo, Provider: replica.Provider, State: status.TargetConnecting},
	}
	go t.run(ctx)
	return t
}

func (t *target) run(ctx context.Context) {
	defer close(t.stopped)
	for ctx.Err() == nil {
		if err := t.attempt(ctx); err != nil && ctx.Err() == nil {
			t.update(func(r *status.Target) { r.State, r.Error, t.failure = status.TargetFailed, err.Error(), err })
			t.log.say(zap.WarnLevel, "cannot replicate, and will keep trying: "+textfile.Printable(err.Error()))
			select {
			case <-ctx.Done():
			case <-time.After(retryInterval):
			}
		}
	}
}

func (t *target) update(change func(*status.Target)) {
	t.reporting.Lock()
	defer t.reporting.Unlock()
	change(&t.report)
}

// attempt makes one connection, and uses it until it fails. It returns nil if the
// flow or the description was replaced, or ctx has ended.
func (t *target) attempt(ctx context.Context) error {
	files, err := t.sender.acquire()
	if err != nil {
		return err
	}
	defer t.sender.release(files)
	// Grains that pass while the target is away count as its lag.
	defer t.update(func(r *status.Target) { r.Lag = t.behind(files.Head()) })
	d, err := readDescription(t.TargetInfo)
	if err != nil {
		return err
	}
	t.update(func(r *status.Target) { r.Address = d.address().String() })
	if err := checkFit(d, t.Provider, files); err != nil {
		return err
	}
	route, err := libfabric.Toward(t.Provider, d.address())
	if err != nil {
		return err
	}
	defer route.Close()
	ring, err := files.ring(route)
	if err != nil {
		return err
	}
	link, err := ring.Dial(route, greeting(d.ID, files.format))
	if err != nil {
		return unreachable(d, err)
	}
	defer link.Close() //nolint:errcheck // the connection has ended, and why is already known
	if err := connect(ctx, link, d, files.format); err != nil {
		return err
	}
	return t.serve(ctx, newStream(files, d, route, link), d)
}

func (t *target) behind(head uint64) uint64 {
	if t.next == 0 || head < t.next {
		return 0
	}
	return head + 1 - t.next
}

func checkFit(d *description, provider string, files *source) error {
	switch size := d.Regions[0].Len - payloadOffset; {
	case d.Provider != provider:
		return mismatchError{fmt.Errorf("it uses the provider %s, and this sender %s: give both the same", textfile.Excerpt(d.Provider), provider)}
	case size != uint64(files.grainSize):
		return mismatchError{fmt.Errorf("its flow has another format, with grains of %d bytes, and this one is %q, with %d: start the receiver with this flow's flow_def.json",
			size, files.format, files.grainSize)}
	}
	return nil
}

func unreachable(d *description, err error) error {
	return fmt.Errorf("cannot connect to %s: %w; the receiver is not running, or the description is stale", d.address(), err)
}

func connect(ctx context.Context, link *libfabric.Link, d *description, format string) error {
	for deadline := time.Now().Add(deadTime); ctx.Err() == nil; {
		up, err := link.Watch(lookInterval)
		if reason, refused := errors.AsType[libfabric.Rejection](err); refused {
			return explainRefusal(reason, format)
		}
		switch {
		case err != nil:
			return unreachable(d, err)
		case up:
			return nil
		case time.Now().After(deadline):
			return unreachable(d, fmt.Errorf("no answer in %s", deadTime))
		}
	}
	return ctx.Err()
}

// serve runs a stream, and between its steps looks after all that need not be quick.
func (t *target) serve(ctx context.Context, s *stream, d *description) (err error) {
	s.resume(t.next)
	defer func() {
		s.counts.Skipped += uint64(len(s.open))
		t.publish(s)
	}()
	// Only our own receiver vouches for the description. Any other does so by taking a write.
	connected, vouched := false, isOurs(s.link.Reply())
	var looked, reread time.Time
	for ctx.Err() == nil {
		if err = s.step(); err != nil {
			break
		}
		if !connected && (vouched || s.retired > 0) {
			connected = true
			t.update(func(r *status.Target) { r.State, r.Error, t.failure = status.TargetConnected, "", nil; r.Connections++ })
			t.log.say(zap.InfoLevel, "connected to "+textfile.Printable(d.address().String()))
		}
		if time.Since(looked) < lookInterval {
			continue
		}
		looked = time.Now()
		t.publish(s)
		t.log.catchUp()
		if _, err = s.link.Watch(0); err != nil {
			break
		}
		if s.stalledFor() > deadTime {
			return fmt.Errorf("%s has taken no write for %s: it is frozen or cut off, or the description is stale", d.address(), deadTime)
		}
		if s.files.gone() {
			return nil
		}
		// A host that lost power closes no connection, but its successor writes a new description.
		if time.Since(reread) > stallTime {
			if fresh, err := readDescription(t.TargetInfo); err == nil && fresh.ID != d.ID {
				return nil
			}
			reread = looked
		}
	}
	switch {
	case err == nil:
		return nil
	case !connected && s.posted > 0:
		return mismatchError{fmt.Errorf("%s refused the first write (%w): the description is stale; copy it again from the receiver", d.address(), err)}
	}
	return fmt.Errorf("lost %s: %w", d.address(), err)
}

// publish moves a stream's counts into the report.
func (t *target) publish(s *stream) {
	t.next = s.next
	t.update(func(r *status.Target) {
		r.Grains.Complete += s.counts.Complete
		r.Grains.Invalid += s.counts.Invalid
		r.Grains.Overwritten += s.counts.Overwritten
		r.Grains.Skipped += s.counts.Skipped
		r.Bytes, r.Lag = r.Bytes+s.bytes, s.lag()
		if s.fellBehind {
			t.lostAt = time.Now()
		}
		if stalled := s.stalledFor() > stallTime; stalled && r.State == status.TargetConnected {
			r.State = status.TargetStalled
		} else if !stalled && r.State == status.TargetStalled {
			r.State = status.TargetConnected
		}
	})
	s.counts, s.bytes, s.fellBehind = status.TargetGrains{}, 0, false
}

func (t *target) status() (status.Target, status.Alarm) {
	t.reporting.Lock()
	defer t.reporting.Unlock()
	var alarm status.Alarm
	switch r := t.report; {
	case r.State == status.TargetFailed:
		alarm = status.Alarm{Code: "target_down", Message: r.Error}
	case r.State == status.TargetStalled:
		alarm = status.Alarm{Code: "target_slow", Message: fmt.Sprintf("%s has taken no write for over %s: check that host and the network", r.Address, stallTime)}
	case time.Since(t.lostAt) < lossHold:
		alarm = status.Alarm{Code: "target_slow", Message: fmt.Sprintf("grains leave the ring before %s has them: check the network's speed and both hosts' load, or raise grains", r.Address)}
	default:
		return r, alarm
	}
	alarm.Message = "target " + t.TargetInfo + ": " + alarm.Message
	return t.report, alarm
}

// mismatch returns why the target is the wrong one, unless it has ever been the right one.
func (t *target) mismatch() error {
	t.reporting.Lock()
	defer t.reporting.Unlock()
	if t.report.Connections > 0 || !errors.As(t.failure, &mismatchError{}) {
		return nil
	}
	return fmt.Errorf("target %s: %w", t.TargetInfo, t.failure)
}
