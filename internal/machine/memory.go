package machine

import "github.com/prometheus/procfs"

// memoryInfo is empty if /proc cannot be read.
func memoryInfo() (info procfs.Meminfo) {
	if proc, err := procfs.NewDefaultFS(); err == nil {
		info, _ = proc.Meminfo()
	}
	return info
}

func orZero(value *uint64) uint64 {
	if value == nil {
		return 0
	}
	return *value
}

// AvailableMemory is what the kernel could hand out without swapping, in bytes.
func AvailableMemory() uint64 { return orZero(memoryInfo().MemAvailableBytes) }

// FreeHugepages is the memory, in bytes, that is set aside as hugepages of the default size and unused.
func FreeHugepages() uint64 {
	info := memoryInfo()
	return orZero(info.HugePagesFree) * orZero(info.HugepagesizeBytes)
}

// FreeHugetlbPages is how many 2 MiB pages are set aside for hugetlbfs and not promised to anyone.
func FreeHugetlbPages() int {
	const dir = "/sys/kernel/mm/hugepages/hugepages-2048kB/"
	return readNumber(dir+"free_hugepages", 0) - readNumber(dir+"resv_hugepages", 0)
}

// FreeHugeBlocks is how many 2 MiB pages the kernel could hand out without compacting memory.
func FreeHugeBlocks() (blocks int) {
	const hugeOrder = 9 // 2^9 small pages
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	zones, _ := proc.BuddyInfo() // without it, rings take small pages
	for _, zone := range zones {
		for order := hugeOrder; order < len(zone.Sizes); order++ {
			blocks += int(zone.Sizes[order]) << (order - hugeOrder)
		}
	}
	return blocks
}
