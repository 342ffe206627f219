// Package unmanaged runs Go code where the runtime cannot stop it.
//
// Go halts every goroutine twice in each collection, and preempts one that has run
// for 10 ms. Either can outlast a receive ring. But it never waits for a thread that
// is in C. So Thread.Run makes a call that the runtime takes for cgo, and runs a Go
// function inside it, on the system stack, as the runtime's own monitor thread does.
//
// Such code has no processor, so it must not call the runtime: no allocation, lock,
// channel, map, defer or write barrier. Check proves that from the machine code.
// Store and Thread.Call stand in for pointer assignments and cgo calls.
package unmanaged

import (
	_ "runtime/cgo" // gives threads a system stack of C's size
	"unsafe"
)

// The runtime promises to keep this one callable: see go.dev/issue/67401.
//
//go:linkname cgocall runtime.cgocall
func cgocall(fn, arg unsafe.Pointer) int32

// Thread is the place where unmanaged code runs. One goroutine uses it at a time.
type Thread struct {
	// Until Allow has succeeded, Run is an ordinary call.
	allowed bool
	inside  bool
	fn      func()
}

// Allow lets Run leave the runtime, if these functions pass Check. They must
// include all that Run is given, and all that those call through a variable or an interface.
func (t *Thread) Allow(functions ...any) error {
	err := Check(functions...)
	t.allowed = err == nil
	return err
}

// Run calls fn. If that is allowed, neither the collector nor the scheduler interrupts it.
func (t *Thread) Run(fn func()) {
	if !t.allowed {
		fn()
		return
	}
	t.fn, t.inside = fn, true
	cgocall(entry(), unsafe.Pointer(t))
	t.fn, t.inside = nil, false
}

// Call calls the C function void fn(void *arg), which must not call Go, from inside Run or outside.
func (t *Thread) Call(fn, arg unsafe.Pointer) {
	if t.inside {
		callDirect(fn, arg)
	} else {
		callManaged(fn, arg)
	}
}

// callManaged is a function of its own so that Check can pass over it.
//
//go:noinline
func callManaged(fn, arg unsafe.Pointer) { cgocall(fn, arg) }

// Store is *place = value without a write barrier. The collector may miss the
// assignment, so what value points to must be kept alive elsewhere, and not be on a stack.
func Store[T any](place *T, value T) {
	words := unsafe.Sizeof(value) / unsafe.Sizeof(uintptr(0))
	to, from := unsafe.Slice((*uintptr)(unsafe.Pointer(place)), words), unsafe.Slice((*uintptr)(unsafe.Pointer(&value)), words)
	for i, word := range from { //nolint:staticcheck // copy would be a call, and most values are one word
		to[i] = word
	}
}
