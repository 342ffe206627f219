package process

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Linux's real-time signals. The C library keeps the first two for its threads, and Go the third.
const (
	sigCancel   = 32
	sigReserved = 34
	sigLast     = 64
)

// straySignals would end or suspend the process. Go drops most of them, but not on a thread that
// DPDK or libfabric started. Faults and SIGABRT are not here: they must still be a crash.
var straySignals = []os.Signal{
	unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGPIPE, unix.SIGALRM,
	unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGXCPU, unix.SIGXFSZ, unix.SIGVTALRM, unix.SIGIO, unix.SIGPWR,
}

// ignoreStraySignals leaves a later signal.Notify free to take any of them, as the daemon does SIGHUP.
func ignoreStraySignals() error {
	signal.Ignore(straySignals...)
	for number := sigReserved + 1; number <= sigLast; number++ {
		signal.Ignore(syscall.Signal(number))
	}
	return errors.Join(ignoreInKernel(unix.SIGSTKFLT), ignoreInKernel(sigCancel), ignoreInKernel(sigReserved))
}

// ignoreInKernel is for a signal that os/signal leaves alone. The C library sets its own handler when it needs one.
func ignoreInKernel(number syscall.Signal) error {
	const sigIgn, maskSize = 1, 8
	action := struct{ handler, flags, restorer, mask uint64 }{handler: sigIgn}
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
	if errno != 0 {
		return os.NewSyscallError("rt_sigaction", errno)
	}
	return nil
}
