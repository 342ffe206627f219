package unmanaged

import "unsafe"

const supported = true

// entry returns the address of a C function that calls enter.
func entry() unsafe.Pointer

//go:noescape
func callDirect(fn, arg unsafe.Pointer)

func enter(t *Thread) { t.fn() } //nolint:unused // the assembly calls it
