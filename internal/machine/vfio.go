package machine

import (
	"encoding/binary"
	"os"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// VFIOUserMaps is the size of DPDK's table of VFIO mappings for external memory.
const VFIOUserMaps = 256

// DMAEntryLimit is the kernel's limit on mappings in one VFIO container, or 0 without VFIO.
func DMAEntryLimit() int {
	return readNumber("/sys/module/vfio_iommu_type1/parameters/dma_entry_limit", 0)
}

// container is the descriptor of DPDK's VFIO container, which stays open for good, or -1.
var container = sync.OnceValue(func() int {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); target == "/dev/vfio/vfio" {
			fd, _ := strconv.Atoi(entry.Name())
			return fd
		}
	}
	return -1
})

// DMAEntriesAvailable asks the kernel how many more mappings the process's VFIO
// container can take. Call it only once DPDK has a device on vfio-pci.
func DMAEntriesAvailable() (count uint64, known bool) {
	const getInfo, capabilityOffset, capabilityAvailable = 0x3b70, 16, 3
	var info [1024]byte
	order := binary.NativeEndian
	order.PutUint32(info[:], uint32(len(info)))
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(container()), getInfo, uintptr(unsafe.Pointer(&info))); errno != 0 {
		return 0, false
	}
	// Each capability starts with an id, a version and the offset of the next.
	for at := int(order.Uint32(info[capabilityOffset:])); at != 0 && at+12 <= len(info); at = int(order.Uint32(info[at+4:])) {
		if order.Uint16(info[at:]) == capabilityAvailable {
			return uint64(order.Uint32(info[at+8:])), true
		}
	}
	return 0, false
}
