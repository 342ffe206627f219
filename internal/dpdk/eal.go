// Package dpdk is the project's only binding to libdpdk. It is thin: each DPDK
// object is a small type, and a burst is one C call.
package dpdk

/*
#include <rte_version.h>
#include "shim.h"
*/
import "C"

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// MemsegLimit is how many memseg lists DPDK has.
const MemsegLimit = int(C.RTE_MAX_MEMSEG_LISTS)

// Options say how DPDK starts.
type Options struct {
	// MemoryMiB is the size of DPDK's heap, which holds the mbufs, when it is not on hugepages.
	MemoryMiB int
	Hugepages bool
	// PCI lists the devices to take, each with any driver arguments. No other is touched.
	PCI []string
	// Extra is appended to the EAL arguments.
	Extra []string
}

var eal struct {
	once sync.Once
	err  error
}

// Start initialises DPDK. That can happen once in a process, so later calls only repeat the result.
func Start(options Options) error {
	eal.once.Do(func() {
		done := make(chan error)
		go func() {
			// EAL makes its caller the main lcore. This thread ends with the goroutine, and takes that with it.
			runtime.LockOSThread()
			done <- initialise(options)
		}()
		eal.err = <-done
	})
	return eal.err
}

func initialise(options Options) error {
	allowed, err := cpus.Allowed()
	if err != nil {
		return err
	}
	args := []string{"ingestd", "--lcores", "0@(" + cpus.Format(allowed) + ")", "--no-telemetry", "--log-level", "*:warning"}
	if options.Hugepages {
		args = append(args, "--in-memory")
	} else {
		args = append(args, "--no-huge", "--no-shconf", "-m", strconv.Itoa(options.MemoryMiB))
	}
	if len(options.PCI) == 0 {
		args = append(args, "--no-pci")
	}
	for _, device := range options.PCI {
		args = append(args, "-a", device)
	}
	// Rings are mapped for devices at their virtual addresses.
	args = append(append(args, "--iova-mode=va"), options.Extra...)
	argv := unsafe.Slice((**C.char)(C.calloc(C.size_t(len(args)+1), C.size_t(unsafe.Sizeof(uintptr(0))))), len(args))
	for i, arg := range args {
		argv[i] = C.CString(arg) // EAL keeps these
	}
	var result C.int
	start := func() { result = C.ing_init(C.int(len(args)), &argv[0]) }
	if options.Hugepages {
		vmem.KeepRoom(start)
	} else {
		start()
	}
	return check("start DPDK", result)
}

// Version names the DPDK library in use.
func Version() string { return C.GoString(C.rte_version()) }

// UsesVirtualAddresses reports whether devices address memory as the process does (IOVA as VA).
func UsesVirtualAddresses() bool { return C.rte_eal_iova_mode() == C.RTE_IOVA_VA }

// Messages returns what DPDK has logged since the last call.
func Messages() []string {
	var text [16384]byte
	length := C.ing_take_log((*C.char)(unsafe.Pointer(&text[0])), C.size_t(len(text)))
	return slices.Compact(strings.FieldsFunc(string(text[:length]), func(r rune) bool { return r == '\n' }))
}

// check turns a negative errno into an error, with DPDK's own account of it.
func check(doing string, result C.int) error {
	if refused := C.ing_take_refused_map(); refused < 0 {
		result = refused
	}
	if result >= 0 {
		return nil
	}
	if messages := Messages(); len(messages) > 0 {
		return fmt.Errorf("cannot %s: %w (DPDK: %s)", doing, syscall.Errno(-result), strings.Join(messages[:min(len(messages), 4)], "; "))
	}
	return fmt.Errorf("cannot %s: %w", doing, syscall.Errno(-result))
}

// MemsegLists counts the lists in use, and those of them that hold external memory.
func MemsegLists() (all, external int) {
	var cAll, cExternal C.int
	C.ing_count_lists(&cAll, &cExternal)
	return int(cAll), int(cExternal)
}

// RegisterMemory is rte_extmem_register.
func RegisterMemory(memory []byte, pageSize int) error {
	return check("register the ring with DPDK", C.ing_register(unsafe.Pointer(&memory[0]), C.size_t(len(memory)), C.size_t(pageSize)))
}

// UnregisterMemory is rte_extmem_unregister.
func UnregisterMemory(memory []byte) error {
	return check("unregister the ring from DPDK", C.ing_unregister(unsafe.Pointer(&memory[0]), C.size_t(len(memory))))
}
