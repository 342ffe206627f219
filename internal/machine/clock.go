package machine

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Clock is the kernel's account of the system clock.
type Clock struct {
	// TAIOffset is TAI less UTC. It is 0 until a time daemon sets it.
	TAIOffset    time.Duration
	Synchronised bool
}

// ReadClock asks the kernel, and adjusts nothing.
func ReadClock() (Clock, error) {
	var state unix.Timex
	if _, err := unix.Adjtimex(&state); err != nil {
		return Clock{}, os.NewSyscallError("adjtimex", err)
	}
	return Clock{time.Duration(state.Tai) * time.Second, state.Status&unix.STA_UNSYNC == 0}, nil
}
