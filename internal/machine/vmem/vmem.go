// Package vmem reserves address ranges for rings and maps files into them.
package vmem

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// HugePage is the alignment of every reservation.
const HugePage = 2 << 20

// Address is where a range starts.
func Address(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }

// At is the inverse of Address. The caller must know that the memory is still there.
func At(address uintptr, length int) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), length)
}

// RoundUp returns the first multiple of unit that is at least n.
func RoundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// Place maps a file, shared and writable, over part of a reservation.
func Place(part []byte, file *os.File) error {
	_, err := unix.MmapPtr(int(file.Fd()), 0, unsafe.Pointer(&part[0]), uintptr(len(part)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_FIXED)
	return os.NewSyscallError("mmap", err)
}

// Populate makes every page present and writable, without changing any byte.
func Populate(memory []byte) error {
	err := unix.Madvise(memory, unix.MADV_POPULATE_WRITE)
	if !errors.Is(err, unix.EINVAL) {
		return os.NewSyscallError("madvise", err)
	}
	// Linux before 5.14.
	for at := 0; at < len(memory); at += os.Getpagesize() {
		rewrite(&memory[at], memory[at])
	}
	return nil
}

// Collapse moves a mapped range onto transparent huge pages.
func Collapse(memory []byte) (err error) {
	for range 3 {
		// A page that is briefly locked or not yet on its list gives EAGAIN.
		if err = unix.Madvise(memory, unix.MADV_COLLAPSE); !errors.Is(err, unix.EAGAIN) {
			break
		}
	}
	return err
}

//go:noinline
func rewrite(at *byte, value byte) { *at = value }

// Touched returns a slice whose pages are already present, so that a receive
// loop can write to it without a fault. Fresh memory from make is only promised.
func Touched[T any](length int) []T {
	slice := make([]T, length)
	clear(slice)
	return slice
}
