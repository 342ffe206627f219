package machine

import (
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// processStatus is empty if /proc cannot be read.
func processStatus() (status procfs.ProcStatus) {
	if self, err := procfs.Self(); err == nil {
		status, _ = self.NewStatus()
	}
	return status
}

// Capable reports whether the process has a capability, such as unix.CAP_NET_RAW.
func Capable(capability int) bool { return processStatus().CapEff&(1<<capability) != 0 }

// Locked is the process's pinned memory and its limit, in bytes.
type Locked struct {
	Used, Limit uint64
	Unlimited   bool
}

// LockedMemory reports what DMA mappings are charged to.
func LockedMemory() Locked {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) // fails only for an unknown resource
	return Locked{
		Used:      processStatus().VmLck,
		Limit:     limit.Cur,
		Unlimited: limit.Cur == unix.RLIM_INFINITY || Capable(unix.CAP_IPC_LOCK),
	}
}
