package vmem

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	gibibyte = 1 << 30

	// Devices address a ring by its virtual address, and many IOMMUs have only 39 bits.
	lowStart = 128 * gibibyte
	lowEnd   = 1 << 39

	// The addresses from keptStart to lowEnd are for rings alone. There are no more of them, because devices
	// must reach DPDK's heap too, and on four NUMA nodes the last node's part of it ends at 476 GiB.
	keptStart = 480 * gibibyte
)

// KeepRoom holds some addresses for rings while start runs. With hugepages, the start of DPDK
// claims 128 GiB for each NUMA node, from the bottom up, and goes around what is in its way.
func KeepRoom(start func()) {
	// In pieces, since Go's heap may lie anywhere. Reserve reports it if too little was kept.
	for at := keptStart; at < lowEnd; at += gibibyte {
		if piece, err := claim(at, gibibyte); err == nil {
			defer func() { _ = Release(piece) }()
		}
	}
	start()
}

// Reserve claims a free range of addresses that a 39-bit IOMMU can reach.
func Reserve(size int) ([]byte, error) {
	memory, err := claimBetween(lowStart, keptStart, size)
	if errors.Is(err, unix.EEXIST) {
		memory, err = claimBetween(keptStart, lowEnd, size)
	}
	if errors.Is(err, unix.EEXIST) {
		return nil, fmt.Errorf("no %d bytes of address space are free below 2^39: use fewer or smaller rings", size)
	}
	if err != nil {
		return nil, fmt.Errorf("reserve %d bytes of address space: %w", size, err)
	}
	return memory, nil
}

// claimBetween takes the first free range that it finds, or else gives EEXIST.
func claimBetween(start, end, size int) ([]byte, error) {
	step := RoundUp(size, HugePage)
	for at, tries := start, 1; at+size <= end; at, tries = at+step, tries+1 {
		if memory, err := claim(at, size); !errors.Is(err, unix.EEXIST) {
			return memory, err
		}
		if tries%256 == 0 {
			step *= 2 // DPDK reserves hundreds of gigabytes: cross them quickly
		}
	}
	return nil, unix.EEXIST
}

func claim(at, size int) ([]byte, error) {
	const flags = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE | unix.MAP_FIXED_NOREPLACE
	start, err := unix.MmapPtr(-1, 0, unsafe.Add(nil, at), uintptr(size), unix.PROT_NONE, flags)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(start), size), nil
}

// Release unmaps a reservation and everything placed in it.
func Release(memory []byte) error {
	return os.NewSyscallError("munmap", unix.MunmapPtr(unsafe.Pointer(&memory[0]), uintptr(len(memory))))
}
