package recorder

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/ingestd/ingestd/grainpool"
)

// readInterval is how long a reader sleeps when the rings are empty: the polling threads wake nobody.
const readInterval = 2 * time.Millisecond

var (
	errDuration = errors.New(EndDuration)
	errSize     = errors.New(EndSize)
)

// Recording merges the frames of some taps. One goroutine reads it.
type Recording struct {
	taps     []*Tap
	maxBytes uint64
	// taiAhead is how far the polling threads' clock is ahead of UTC.
	taiAhead time.Duration
	started  time.Time
	cancel   context.CancelCauseFunc
	onClose  func()

	// ended is closed once the taps are off the cores, after which the next three may be read.
	ended    chan struct{}
	cause    error
	isIdle   bool // the taps are known to be off the cores
	duration time.Duration

	held    *ring // has the frame that Next returned last
	isFull  bool
	summary Summary
}

// Start returns the recording of taps that are on their cores. Once ctx, the duration or the size ends it,
// it calls detach, however slow its reader is. Close calls onClose.
func Start(ctx context.Context, request Request, taps []*Tap, detach func() error, onClose func()) *Recording {
	r := &Recording{taps: taps, maxBytes: uint64(request.MaxBytes), started: time.Now(), onClose: onClose, ended: make(chan struct{})}
	r.taiAhead = time.Duration(grainpool.Now() - r.started.UnixNano()).Round(time.Second)
	ctx, r.cancel = context.WithCancelCause(ctx)
	timer := time.AfterFunc(request.Duration, func() { r.cancel(errDuration) })
	context.AfterFunc(ctx, func() {
		defer close(r.ended)
		timer.Stop()
		r.duration = time.Since(r.started)
		r.cause = context.Cause(ctx)
		err := detach()
		r.isIdle = err == nil
		if err != nil {
			r.cause = err
		}
	})
	return r
}

// Ended is closed when no more frames are recorded. Some may still be unread.
func (r *Recording) Ended() <-chan struct{} { return r.ended }

// Next waits for a frame, which is valid until the next call. At a clean end the error is io.EOF.
func (r *Recording) Next() (Packet, error) {
	r.releaseHeld()
	for hasEnded := false; !r.isFull; {
		if oldest := r.ringWithOldest(); oldest != nil {
			if packet, fits := r.take(oldest); fits {
				return packet, nil
			}
			r.isFull = true
			r.cancel(errSize)
		} else if hasEnded {
			break
		} else {
			hasEnded = r.awaitFrames()
		}
	}
	<-r.ended
	if r.end() == "" {
		return Packet{}, r.cause
	}
	return Packet{}, io.EOF
}

func (r *Recording) awaitFrames() (hasEnded bool) {
	select {
	case <-r.ended:
		return true
	case <-time.After(readInterval):
		return false
	}
}

func (r *Recording) releaseHeld() {
	if r.held != nil {
		r.held.release()
		r.held = nil
	}
}

// IsWaiting reports whether Next would have to wait. Like Next, it ends the last frame's validity.
func (r *Recording) IsWaiting() bool {
	r.releaseHeld()
	return r.ringWithOldest() == nil
}

func (r *Recording) ringWithOldest() (found *ring) {
	var oldest *entry
	for _, t := range r.taps {
		if e, _ := t.ring.oldest(); e != nil && (oldest == nil || e.time < oldest.time) {
			oldest = e
			found = t.ring
		}
	}
	return found
}

func (r *Recording) take(from *ring) (_ Packet, fits bool) {
	e, data := from.oldest()
	bytes := r.summary.Bytes + uint64(len(data))
	if r.maxBytes > 0 && bytes > r.maxBytes {
		return Packet{}, false
	}
	r.held = from
	r.summary.Packets++
	r.summary.Bytes = bytes
	if e.isSplit {
		r.summary.HeadersOnly++
	}
	return Packet{Data: data, Length: int(e.length), Time: time.Unix(0, e.time).Add(-r.taiAhead), DroppedBefore: e.droppedBefore}, true
}

// end is empty if the recording was cut short.
func (r *Recording) end() string {
	switch {
	case r.isFull && r.isIdle:
		return EndSize
	case errors.Is(r.cause, errDuration), errors.Is(r.cause, context.DeadlineExceeded):
		return EndDuration
	case errors.Is(r.cause, context.Canceled):
		return EndStopped
	}
	return ""
}

// Summary waits for the end, and counts what Next has returned.
func (r *Recording) Summary() Summary {
	<-r.ended
	s := r.summary
	s.Seconds = r.duration.Round(time.Millisecond).Seconds()
	s.End = r.end()
	if !r.isIdle {
		return s
	}
	for _, t := range r.taps {
		s.DroppedSlowReader += t.droppedSlowReader
		s.DroppedBusyCore += t.droppedBusyCore
	}
	s.Dropped = s.DroppedSlowReader + s.DroppedBusyCore
	return s
}

// Close ends the recording, and makes room for another.
func (r *Recording) Close() {
	r.cancel(nil)
	<-r.ended
	r.onClose()
}
