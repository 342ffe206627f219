// Package machine reads facts about the machine from /proc and /sys. It changes nothing.
package machine

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// VFIOUserMaps is the size of DPDK's table of VFIO mappings for external memory.
const VFIOUserMaps = 256

// readText returns a small file's trimmed text, or "" if it cannot be read.
func readText(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

func readNumber(path string, fallback int) int {
	if n, err := strconv.Atoi(readText(path)); err == nil {
		return n
	}
	return fallback
}

// field returns the first word after "name:" in a file such as /proc/meminfo.
func field(path, name string) string {
	for line := range strings.Lines(readText(path)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == name+":" {
			return words[1]
		}
	}
	return ""
}

func kibibytes(path, name string) uint64 {
	n, _ := strconv.ParseUint(field(path, name), 10, 64)
	return n << 10
}

// Locked is the process's pinned memory and its limit, in bytes.
type Locked struct {
	Used, Limit uint64
	Unlimited   bool
}

// LockedMemory reports what DMA mappings are charged to.
func LockedMemory() Locked {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) // fails only for an unknown resource
	capabilities, _ := strconv.ParseUint(field("/proc/self/status", "CapEff"), 16, 64)
	return Locked{
		Used: kibibytes("/proc/self/status", "VmLck"), Limit: limit.Cur,
		Unlimited: limit.Cur == unix.RLIM_INFINITY || capabilities&(1<<unix.CAP_IPC_LOCK) != 0,
	}
}

// DMAEntryLimit is the kernel's limit on mappings in one VFIO container, or 0 without VFIO.
func DMAEntryLimit() int {
	return readNumber("/sys/module/vfio_iommu_type1/parameters/dma_entry_limit", 0)
}

// AvailableMemory is what the kernel could hand out without swapping, in bytes.
func AvailableMemory() uint64 { return kibibytes("/proc/meminfo", "MemAvailable") }

// FreeHugepages is the memory, in bytes, that is set aside as hugepages of the default size and unused.
func FreeHugepages() uint64 {
	pages, _ := strconv.ParseUint(field("/proc/meminfo", "HugePages_Free"), 10, 64)
	return pages * kibibytes("/proc/meminfo", "Hugepagesize")
}

// FreeHugetlbPages is how many 2 MiB pages are set aside for hugetlbfs and not promised to anyone.
func FreeHugetlbPages() int {
	const dir = "/sys/kernel/mm/hugepages/hugepages-2048kB/"
	return readNumber(dir+"free_hugepages", 0) - readNumber(dir+"resv_hugepages", 0)
}

// FreeHugeBlocks is how many 2 MiB pages the kernel could hand out without compacting memory.
func FreeHugeBlocks() (blocks int) {
	const firstCount, hugeOrder = 4, 9
	for line := range strings.Lines(readText("/proc/buddyinfo")) {
		words := strings.Fields(line)
		for i, word := range words[min(len(words), firstCount+hugeOrder):] {
			count, _ := strconv.Atoi(word)
			blocks += count << i
		}
	}
	return blocks
}
