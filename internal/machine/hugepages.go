package machine

import (
	"fmt"
	"path/filepath"
	"strconv"
)

// nodeFolder is a variable so that tests can lay out nodes of their own.
var nodeFolder = "/sys/devices/system/node"

// NodePages is the memory, in bytes, that one NUMA node has set aside as hugepages.
type NodePages struct {
	Node int
	// Known is false for a NIC whose node the firmware does not give.
	Known bool
	Free  uint64
	// count is the node's 2 MiB pages, free or not.
	count int
}

// ReadNodePages counts pages of every size, since DPDK takes any.
func ReadNodePages(node int) NodePages {
	pages := NodePages{Node: node}
	folder := filepath.Join(nodeFolder, "node"+strconv.Itoa(node), "hugepages")
	for _, name := range names(folder) {
		var kibibytes uint64
		if _, err := fmt.Sscanf(name, "hugepages-%dkB", &kibibytes); err == nil {
			pages.Known = true
			pages.Free += uint64(readNumber(filepath.Join(folder, name, "free_hugepages"), 0)) * kibibytes << 10
		}
	}
	pages.count = readNumber(folder+"/hugepages-2048kB/nr_hugepages", 0)
	return pages
}

// HoldsQueues reports whether a port on the node may start once DPDK uses hugepages.
// One page can be enough, because only the queues must lie there, and not the mbufs.
func (p NodePages) HoldsQueues() bool { return !p.Known || p.Free > 0 }

// Lack says what the node lacks for the ports on it, which need so many bytes.
func (p NodePages) Lack(address string, need uint64) *Lack {
	if !p.Known || p.Free >= need {
		return nil
	}
	const page = 2 << 20
	wanted := p.count + int((need-p.Free+page-1)/page)
	return lack(fmt.Sprintf("run echo %d > /sys/devices/system/node/node%d/hugepages/hugepages-2048kB/nr_hugepages", wanted, p.Node),
		"%s is on NUMA node %d, which has %d MiB of hugepages free, and its queues and mbufs want %s there", address, p.Node, p.Free>>20, Size(need))
}
