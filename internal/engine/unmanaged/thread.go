// Package unmanaged runs Go code where the runtime cannot stop it.
//
// Go halts every goroutine twice in each collection, and preempts one that has run
// for 10 ms. Either can outlast a receive ring. But it never waits for a thread that
// is in C. So Thread.Run makes a call that the runtime takes for cgo, and runs a Go
// function inside it, on the system stack, as the runtime's own monitor thread does.
//
// Such code has no processor, so it must not call the runtime: no allocation, lock,
// channel, map, defer or write barrier. Check proves that from the machine code.
// Store stands in for an assignment of pointers, Func for a function variable or
// an interface, and Thread.CallC for a cgo call.
package unmanaged

import (
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/unmanaged/traceback"
)

// The runtime promises to keep this one callable: see go.dev/issue/67401.
//
//go:linkname cgocall runtime.cgocall
func cgocall(fn, arg unsafe.Pointer) int32

// Thread is the place where unmanaged code runs. One goroutine uses it at a time.
type Thread struct {
	inside bool
	fn     func()
	call   traceback.Call // a local one would be allocated
}

// Run calls fn. While its permit stands, neither the collector nor the scheduler
// interrupts it. Otherwise this is an ordinary call.
func (t *Thread) Run(fn Func[func()]) {
	if fn.permit.Err() != nil {
		fn.call()
		return
	}
	t.fn = fn.call
	t.inside = true
	t.call = traceback.Call{Function: entry(), Argument: unsafe.Pointer(t)}
	cgocall(traceback.Enter, unsafe.Pointer(&t.call))
	t.inside = false
	t.fn = nil
}

// CallC calls the C function void fn(void *arg), which must not call Go, from inside Run or outside.
func (t *Thread) CallC(fn, arg unsafe.Pointer) {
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
