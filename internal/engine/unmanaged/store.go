package unmanaged

import (
	"fmt"
	"unsafe"
)

const wordSize = unsafe.Sizeof(uintptr(0))

// Store is *place = value without a write barrier. The collector may miss the
// assignment, so what value points to must be kept alive elsewhere, and not be on a stack.
// Another place that Store writes does not count: two that are swapped may both be missed.
//
// It copies whole words. A value of another size has no pointers and needs no Store:
// Check refuses the code that tries, and it panics if it runs.
func Store[T any](place *T, value T) {
	if unsafe.Sizeof(value)%wordSize != 0 {
		storeOfPartOfAWord(unsafe.Sizeof(value))
	}
	words := unsafe.Sizeof(value) / wordSize
	to := unsafe.Slice((*uintptr)(unsafe.Pointer(place)), words)
	from := unsafe.Slice((*uintptr)(unsafe.Pointer(&value)), words)
	for i, word := range from { //nolint:staticcheck // copy would be a call, and most values are one word
		to[i] = word
	}
}

// storeOfPartOfAWord needs the runtime for its message, which is what Check finds.
//
//go:noinline
func storeOfPartOfAWord(size uintptr) {
	panic(fmt.Sprintf("unmanaged.Store cannot store %d bytes: assign a value without pointers as usual", size))
}
