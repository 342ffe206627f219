// Package pixels writes runs of wire pixel groups into a grain, converting them
// to v210 on the way. Whole 64-byte lines go by streaming stores, so call Fence
// before another core is told about them.
package pixels

import (
	"fmt"
	"strings"
)

//go:generate go run -C gen . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg pixels

// LineBytes is a cache line, the unit in which kernels write.
const LineBytes = 64

// jobFunc does one or more jobs. It reads only a job's own bytes, or the first LeastAppend if
// it has fewer. As it goes, it prefetches the same part of the job that is lookahead further on.
type jobFunc = func(jobs *uintptr, count int)

// Kernel is the set of functions for one instruction set.
type Kernel struct {
	Name string

	from10, from8, copy jobFunc
	// Only the benchmark's baselines use these.
	cached jobFunc
	fill   func(dst, line *byte, lines int)
}

// Kernels lists what this CPU can run, fastest first. The last is the plain Go twin.
func Kernels() []*Kernel { return append(vectorKernels(), plain) }

// IsVector is false for the plain twin.
func (k *Kernel) IsVector() bool { return k != plain }

// Select returns the kernel with a name, or the fastest for "" and "auto".
func Select(name string) (*Kernel, error) {
	var names []string
	for _, k := range Kernels() {
		if name == "" || name == "auto" || name == k.Name {
			return k, nil
		}
		names = append(names, k.Name)
	}
	return nil, fmt.Errorf("this CPU has no kernel %q: choose from %s", name, strings.Join(names, ", "))
}
