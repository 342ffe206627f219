//go:build !amd64

package unmanaged

import "unsafe"

// Check refuses everything here, so nothing reaches these.
const supported = false

func entry() unsafe.Pointer { return nil }

func callDirect(fn, arg unsafe.Pointer) { callManaged(fn, arg) }
