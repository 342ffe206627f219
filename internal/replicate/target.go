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
	// format is that of the flow in which next counts.
	format string

	reporting  sync.Mutex
	report     status.Target
	failure    error
	lostAt     time.Time
	lossAdvice string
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
	if t.format != files.format {
		t.format = files.format
		t.next = 0
	}
	if files.grains != nil {
		// Grains that pass while the target is away count as its lag.
		defer t.update(func(r *status.Target) { r.Lag = t.behind(files.grains.Head()) })
	}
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
	if files.audio != nil {
		return t.sendSamples(ctx, files, d, route)
	}
	ring, err := files.ring(route)
	if err != nil {
		return err
	}
	link, err := openLink(ctx, ring, route, d, files.format)
	if err != nil {
		return err
	}
	defer link.Close() //nolint:errcheck // the connection has ended, and why is already known
	return t.serve(ctx, newStream(files.grains, d, route, link), files, d)
}

// sendSamples registers a few entries of this connection's own, and not the source's ring.
func (t *target) sendSamples(ctx context.Context, files *source, d *description, route *libfabric.Route) error {
	audio := files.audio.Info().Audio
	samples := min(entrySamples(d, audio), audio.Length/2, route.MaxWrite()/sampleSize/audio.Channels-entryHeaderSize)
	staged, err := newEntries(maxEntriesQueued, samples, audio.Channels)
	if err != nil {
		return err
	}
	defer staged.close()
	ring, err := libfabric.OpenRing(route, staged.memory, files.registrations)
	if err != nil {
		return err
	}
	defer ring.Close() //nolint:errcheck // the connection has ended, and why is already known
	link, err := openLink(ctx, ring, route, d, files.format)
	if err != nil {
		return err
	}
	defer link.Close() //nolint:errcheck // as above
	return t.serve(ctx, newSampleStream(files.audio, staged, d, route, link), files, d)
}

func (t *target) behind(head uint64) uint64 {
	if t.next == 0 || head < t.next {
		return 0
	}
	return head + 1 - t.next
}

// serve runs a stream, and between its steps looks after all that need not be quick.
func (t *target) serve(ctx context.Context, stream carrier, files *source, d *description) (err error) {
	stream.resume(t.next)
	defer func() {
		stream.abandon()
		t.publish(stream)
	}()
	s := stream.writes()
	// Only our own receiver vouches for the description. Any other does so by taking a write.
	connected, vouched := false, isOurs(s.link.Reply())
	var looked, reread time.Time
	for ctx.Err() == nil {
		if err = stream.step(); err != nil {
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
		t.publish(stream)
		t.log.catchUp()
		if _, err = s.link.Watch(0); err != nil {
			break
		}
		if s.stalledFor() > deadTime {
			return fmt.Errorf("%s has taken no write for %s: it is frozen or cut off, or the description is stale", d.address(), deadTime)
		}
		if files.gone() {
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
func (t *target) publish(stream carrier) {
	s := stream.writes()
	t.next = s.next
	t.update(func(r *status.Target) {
		stream.moveCounts(r)
		r.Bytes += s.bytes
		if s.fellBehind {
			t.lostAt = time.Now()
			t.lossAdvice = stream.lossAdvice(r.Address)
		}
		if stalled := s.stalledFor() > stallTime; stalled && r.State == status.TargetConnected {
			r.State = status.TargetStalled
		} else if !stalled && r.State == status.TargetStalled {
			r.State = status.TargetConnected
		}
	})
	s.bytes = 0
	s.fellBehind = false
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
		alarm = status.Alarm{Code: "target_slow", Message: t.lossAdvice}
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
