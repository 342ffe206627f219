// Package pixels writes runs of wire pixel groups into a grain, converting them
// to v210 on the way. Whole 64-byte lines go by streaming stores, so call Fence
// before another core is told about them.
package pixels

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unsafe"

	"github.com/ingestd/ingestd/internal/machine/vmem"
)

//go:generate go run -C gen . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg pixels

// LineBytes is a cache line, the unit in which kernels write.
const LineBytes = 64

// lineFunc does one or more jobs, each of one or more lines. It reads exactly the wire bytes of
// those lines. For each it prefetches a line from the source of the job that is lookahead further on.
type lineFunc = func(jobs *uintptr, count int)

// jobsAt undoes the cast by which jobs reach a lineFunc.
func jobsAt(jobs *uintptr, count int) []job { return unsafe.Slice((*job)(unsafe.Pointer(jobs)), count) }

// bytes returns a job's lines, and the wireLine bytes that each is made from.
func (j job) bytes(wireLine int) (dst, src []byte) {
	return vmem.At(j.dst, j.lines*LineBytes), vmem.At(j.src, j.lines*wireLine)
}

// Kernel is the set of line functions for one instruction set.
type Kernel struct {
	Name string

	from10, from8, copy lineFunc
	cached, fill        lineFunc // only the benchmark's baselines use these
}

var plain = &Kernel{Name: "go", from10: plainFrom10, from8: plainFrom8, copy: plainCopy, cached: plainFrom10, fill: plainFill}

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

// ConvertRow converts a whole 10-bit row in plain Go.
func ConvertRow(dst, src []byte) {
	lines := len(src) / 60
	convert10(dst[:lines*LineBytes], src)
	if rest := src[lines*60:]; len(rest) > 0 {
		var last [60]byte
		copy(last[:], rest)
		convert10(dst[lines*LineBytes:][:LineBytes], last[:])
	}
}

func plainFrom10(jobs *uintptr, count int) {
	for _, j := range jobsAt(jobs, count) {
		convert10(j.bytes(60))
	}
}

func plainFrom8(jobs *uintptr, count int) {
	for _, j := range jobsAt(jobs, count) {
		convert8(j.bytes(48))
	}
}

func plainCopy(jobs *uintptr, count int) {
	for _, j := range jobsAt(jobs, count) {
		dst, src := j.bytes(LineBytes)
		copy(dst, src)
	}
}

// convert10 turns each 15 wire bytes, 12 samples, into four v210 words.
func convert10(dst, src []byte) {
	word := func(bits uint64) uint32 { return uint32(bits>>20&0x3ff | bits&0xffc00 | bits&0x3ff<<20) }
	for ; len(src) >= 15 && len(dst) >= 16; dst, src = dst[16:], src[15:] {
		first, second := binary.BigEndian.Uint64(src)>>4, binary.BigEndian.Uint64(src[7:])
		binary.LittleEndian.PutUint32(dst, word(first>>30))
		binary.LittleEndian.PutUint32(dst[4:], word(first))
		binary.LittleEndian.PutUint32(dst[8:], word(second>>30))
		binary.LittleEndian.PutUint32(dst[12:], word(second))
	}
}

func convert8(dst, src []byte) {
	for ; len(src) >= 3 && len(dst) >= 4; dst, src = dst[4:], src[3:] {
		binary.LittleEndian.PutUint32(dst, uint32(src[0])<<2|uint32(src[1])<<12|uint32(src[2])<<22)
	}
}

func plainFill(jobs *uintptr, count int) {
	for _, j := range jobsAt(jobs, count) {
		for dst := vmem.At(j.dst, j.lines*LineBytes); len(dst) > 0; dst = dst[LineBytes:] {
			copy(dst, vmem.At(j.src, LineBytes))
		}
	}
}
