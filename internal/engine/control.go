package engine

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// idleAfter is the silence after which a core naps between polls.
	idleAfter = int64(200 * time.Millisecond)
	// nap is short enough for a receive ring to hold the start of a stream.
	nap = 200 * time.Microsecond
	// yieldAfter is well under the 10 ms after which Go preempts a goroutine.
	yieldAfter = int64(4 * time.Millisecond)
	// stallLimit is how long Do waits for a polling thread.
	stallLimit = 2 * time.Second
)

// ErrStalled reports a polling thread that does not come round its loop.
var ErrStalled = errors.New("the polling thread does not respond")

// control is the mailbox of a polling thread, which only ever reads it and so never waits.
type control struct {
	callers sync.Mutex
	running atomic.Bool
	stop    atomic.Bool
	request atomic.Pointer[func()]
	served  atomic.Bool
}

// Do runs fn on the polling thread between two polls, or directly if the core is
// not running. fn must be brief, and must not block or allocate.
func (c *Core) Do(fn func()) error {
	c.callers.Lock()
	defer c.callers.Unlock()
	c.served.Store(false)
	c.request.Store(&fn)
	for deadline := time.Now().Add(stallLimit); !c.served.Load(); {
		switch {
		case !c.running.Load():
			c.serve()
		case time.Now().After(deadline) && c.request.CompareAndSwap(&fn, nil):
			return ErrStalled
		default:
			time.Sleep(20 * time.Microsecond)
		}
	}
	return nil
}

func (c *Core) serve() {
	if fn := c.request.Swap(nil); fn != nil {
		(*fn)()
		c.served.Store(true)
	}
}

// Run polls until Stop. Unless told to spin, it naps while no frames come. It calls
// yield every few milliseconds, if it can when the queues are empty.
func (c *Core) Run(spin bool, yield func()) {
	c.callers.Lock()
	c.running.Store(true)
	c.callers.Unlock()
	defer c.running.Store(false)
	pause := unix.NsecToTimespec(int64(nap))
	for lastFrameAt, yieldedAt := int64(0), int64(0); !c.stop.Load(); {
		if c.Poll() > 0 || c.mending {
			lastFrameAt = c.stats.Now
		} else if !spin && abs(c.stats.Now-lastFrameAt) > idleAfter {
			_ = unix.Nanosleep(&pause, nil) // a signal only shortens it
			c.napped = true
		}
		if since := abs(c.stats.Now - yieldedAt); since > 2*yieldAfter || since > yieldAfter && c.drainedAt == c.stats.Now {
			yieldedAt = c.stats.Now
			yield()
		}
		if c.request.Load() != nil {
			c.serve()
		}
	}
}

// Stop makes Run return after its current poll.
func (c *Core) Stop() { c.stop.Store(true) }
