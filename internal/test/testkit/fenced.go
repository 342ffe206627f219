package testkit

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Fenced returns at least 16 KiB of memory between two pages that fault.
func Fenced(t testing.TB) []byte {
	page := os.Getpagesize()
	size := max(16<<10, page)
	memory, err := unix.Mmap(-1, 0, size+2*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	Must(t, err)
	t.Cleanup(func() { Must(t, unix.Munmap(memory)) })
	Must(t, unix.Mprotect(memory[page:][:size], unix.PROT_READ|unix.PROT_WRITE))
	return memory[page:][:size:size]
}
