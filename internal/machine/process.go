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

// Lack says that the limit is too low for what needs so many bytes, such as "the mbufs".
func (l Locked) Lack(what string, need uint64) *Lack {
	if l.Unlimited || need <= l.Limit {
		return nil
	}
	return lack("raise it with ulimit -l unlimited, or with LimitMEMLOCK=infinity as ingestd's own unit does",
		"%s lock up to %s, and the locked memory limit (RLIMIT_MEMLOCK) is %s", what, Size(need), Size(l.Limit))
}

// PacketFrames is how many frames an AF_PACKET port holds.
const PacketFrames = 16384

// PacketSocketBytes is what an AF_PACKET port locks: DPDK maps a ring for each direction.
func PacketSocketBytes(frameRoom int) uint64 { return 2 * PacketFrames * uint64(frameRoom) }
