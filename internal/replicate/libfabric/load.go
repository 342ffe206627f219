// Package libfabric is the project's only binding to libfabric: remote writes from one
// registered range into another. The library is loaded on first use, so a program
// that does not replicate neither needs it nor pays for it.
package libfabric

/*
#cgo LDFLAGS: -ldl
#include "shim.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"
)

var load = sync.OnceValue(func() (err error) {
	// Debian's build links libinfinipath, which takes over SIGTERM and SIGSEGV unless told not to.
	// The registration cache is of no use with one registration, and patches libc to watch memory.
	for name, value := range map[string]string{"IPATH_NO_BACKTRACE": "1", "FI_MR_CACHE_MONITOR": "disabled"} {
		if _, set := os.LookupEnv(name); !set {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	keepingSignals(func() {
		if text := C.shim_load(); text != nil {
			defer C.free(unsafe.Pointer(text))
			err = fmt.Errorf("cannot load libfabric, which replication needs: install version 1.17 or later, on Debian libfabric1 (%s)", C.GoString(text))
			return
		}
		// The first query starts the providers, which may load libraries of their own.
		hints := newHints("tcp", C.FI_EP_MSG, C.FI_WRITE)
		defer C.shim_freeinfo(hints)
		var list *C.struct_fi_info
		if C.shim_getinfo(nil, nil, 0, hints, &list) == 0 {
			C.shim_freeinfo(list)
		}
	})
	return err
})

var signals sync.Mutex

// keepingSignals undoes any signal handlers that a call installs: Go cannot run under them.
func keepingSignals(call func()) {
	signals.Lock()
	defer signals.Unlock()
	C.shim_save_signals()
	defer C.shim_restore_signals()
	call()
}

// check turns the result of a libfabric call into an error.
func check[T C.int | C.ssize_t](call string, result T) error {
	if result >= 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", call, C.GoString(C.shim_strerror(C.int(-result))))
}

// closeObject closes any libfabric object, each of which starts with its fid, and forgets it.
func closeObject[T any](object **T) error {
	if *object == nil {
		return nil
	}
	fid := (*C.struct_fid)(unsafe.Pointer(*object))
	*object = nil
	return check("fi_close", C.fi_close(fid))
}
