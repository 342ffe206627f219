package cpus

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// PreferNode runs allocate so that the pages which it makes come from a NUMA node
// while that has any. With node -1, or a kernel without NUMA, it just runs it.
func PreferNode(node int, allocate func()) {
	const preferred, byDefault, maxNodes = 1, 0, 1024
	if node >= 0 && node < maxNodes {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var mask [maxNodes / 64]uint64
		mask[node/64] = 1 << (node % 64)
		_, _, _ = unix.Syscall(unix.SYS_SET_MEMPOLICY, preferred, uintptr(unsafe.Pointer(&mask)), maxNodes+1)
		defer func() { _, _, _ = unix.Syscall(unix.SYS_SET_MEMPOLICY, byDefault, 0, 0) }()
	}
	allocate()
}

// NodeOf is the NUMA node that holds the first page of some memory, or -1.
func NodeOf(memory []byte) int {
	const nodeOfAddress = 1 | 2 // MPOL_F_NODE | MPOL_F_ADDR
	node := int32(-1)
	_, _, _ = unix.Syscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&node)), 0, 0, uintptr(unsafe.Pointer(&memory[0])), nodeOfAddress, 0)
	return int(node)
}
