package engine

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
)

const (
	// idleAfter is the silence after which a core naps between polls.
	idleAfter = int64(200 * time.Millisecond)
	// nap is short enough for a receive ring to hold the start of a stream.
	nap = 200 * time.Microsecond
	// stallLimit is how long Do waits for a polling thread.
	stallLimit = 2 * time.Second
)

// ErrStalled reports a polling thread that does not come round its loop.
var ErrStalled = errors.New("the polling thread does not respond")

// The states of a mailbox.
const (
	idle = iota
	posted
	// postedManaged is for a request that needs Go's runtime.
	postedManaged
	serving
)

// control is a polling thread and its mailbox. The thread never waits for a caller.
type control struct {
	permit                   *unmanaged.Permit
	thread                   *unmanaged.Thread
	untilStopped, untilEmpty unmanaged.Func[func()]
	spin                     bool
	// ptpFrames counts those of the present poll. PTP never pauses, so it must not keep a core awake.
	ptpFrames int

	callers sync.Mutex
	running atomic.Bool
	stop    atomic.Bool
	mailbox atomic.Int32
	request unmanaged.Func[func()]
}

// Do runs fn on the polling thread between two polls, or directly if the core is not
// running. fn must be brief. Unless it passes unmanaged.Check, it exposes the core to Go's pauses.
func (c *Core) Do(fn func()) error {
	// A request that fails the check costs only its own permit.
	permit := unmanaged.NewPermit()
	request := unmanaged.Install(permit, fn)
	state := int32(posted)
	// A function that has cost the core's permit reaches the loop by a request, so the loop returns first.
	if permit.Err() != nil || c.permit.Err() != nil {
		state = postedManaged
	}
	c.callers.Lock()
	defer c.callers.Unlock()
	defer func() { c.request = unmanaged.Func[func()]{} }()
	c.request = request
	c.mailbox.Store(state)
	for deadline := time.Now().Add(stallLimit); c.mailbox.Load() != idle; {
		switch {
		case !c.running.Load():
			c.serve(state)
		case time.Now().After(deadline) && c.mailbox.CompareAndSwap(state, idle):
			return ErrStalled
		default:
			time.Sleep(20 * time.Microsecond)
		}
	}
	return nil
}

func (c *Core) serve(state int32) {
	if c.mailbox.CompareAndSwap(state, serving) {
		unmanaged.Call(c.request)
		c.mailbox.Store(idle)
	}
}

// Run polls until Stop. Unless told to spin, it naps while no frames come.
// It first drops the backlog of the live inputs.
func (c *Core) Run(spin bool, liveInputs ...int) {
	c.callers.Lock()
	c.running.Store(true)
	c.callers.Unlock()
	defer c.running.Store(false)
	for _, input := range liveInputs {
		c.inputs[input].discardBacklog()
	}
	c.spin = spin
	for !c.stop.Load() {
		c.thread.Run(c.untilStopped)
		c.serve(postedManaged)
	}
}

func (c *Core) loop() {
	pause := unix.NsecToTimespec(int64(nap))
	for !c.stop.Load() {
		c.ptpFrames = 0
		frames := c.Poll()
		if frames > c.ptpFrames || c.HasWork() {
			c.busyAt = c.stats.Now
		} else if !c.spin && rtp.Abs(c.stats.Now-c.busyAt) > idleAfter {
			_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&pause)), 0, 0) // a signal only shortens it
			c.napped = true
		}
		switch c.mailbox.Load() {
		case posted:
			c.serve(posted)
		case postedManaged:
			c.stats.ManagedRequests++
			return
		}
	}
}

// Stop makes Run return after its current poll.
func (c *Core) Stop() { c.stop.Store(true) }

// PollAll polls as Run does, but only until no frame is left.
func (c *Core) PollAll() { c.thread.Run(c.untilEmpty) }

func (c *Core) pollUntilEmpty() {
	for more := true; more; {
		more = c.Poll() > 0
	}
}
