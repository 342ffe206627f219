// Package pixels writes runs of wire pixel groups into a grain, converting them
// to v210 on the way. Whole 64-byte lines go by streaming stores, so call Fence
// before another core is told about them.
package pixels

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unsafe"

	"github.com/ingestd/ingestd/internal/vmem"
)

//go:generate go run -C gen . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg pixels

// lineBytes is a cache line, the unit in which kernels write.
const lineBytes = 64

// lineFunc writes one or more lines to dst, which is aligned to lineBytes. It
// reads exactly the wire bytes of those lines, and prefetches as many lines from next.
type lineFunc func(dst, src *byte, lines int, next uintptr)

// Kernel is the set of line functions for one instruction set.
type Kernel struct {
	Name string

	from10, from8, copy lineFunc
	cached, fill        lineFunc // only the benchmark's baselines use these
}

var plain = &Kernel{Name: "go", from10: plainFrom10, from8: plainFrom8, copy: plainCopy, cached: plainFrom10, fill: plainFill}

// Kernels lists what this CPU can run, fastest first. The last is the plain Go twin.
func Kernels() []*Kernel { return append(vectorKernels(), plain) }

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

// Functions lists what a Canvas calls through a variable, for unmanaged.Check.
func (k *Kernel) Functions() []any { return []any{k.from10, k.from8, k.copy} }

// Fill streams one line over all of dst. It is the speed limit of any kernel.
func (k *Kernel) Fill(dst []byte, line *[lineBytes]byte) {
	if lines := len(dst) / lineBytes; lines > 0 {
		k.fill(&dst[0], &line[0], lines, 0)
	}
}

// ConvertRow converts a whole 10-bit row with ordinary stores, as the second
// pass of a two-pass receiver does.
func (k *Kernel) ConvertRow(dst, src []byte) {
	lines := len(src) / 60
	if lines > 0 {
		_ = dst[lines*lineBytes-1]
		k.cached(&dst[0], &src[0], lines, vmem.Address(src)+uintptr(len(src)))
	}
	if rest := src[lines*60:]; len(rest) > 0 {
		var last [60]byte
		copy(last[:], rest)
		convert10(dst[lines*lineBytes:][:lineBytes], last[:])
	}
}

func plainFrom10(dst, src *byte, lines int, _ uintptr) {
	convert10(unsafe.Slice(dst, lines*lineBytes), unsafe.Slice(src, lines*60))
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

func plainFrom8(dst, src *byte, lines int, _ uintptr) {
	out, in := unsafe.Slice(dst, lines*lineBytes), unsafe.Slice(src, lines*48)
	for ; len(in) >= 3 && len(out) >= 4; out, in = out[4:], in[3:] {
		binary.LittleEndian.PutUint32(out, uint32(in[0])<<2|uint32(in[1])<<12|uint32(in[2])<<22)
	}
}

func plainCopy(dst, src *byte, lines int, _ uintptr) {
	copy(unsafe.Slice(dst, lines*lineBytes), unsafe.Slice(src, lines*lineBytes))
}

func plainFill(dst, src *byte, lines int, _ uintptr) {
	for out := unsafe.Slice(dst, lines*lineBytes); len(out) > 0; out = out[lineBytes:] {
		copy(out, unsafe.Slice(src, lineBytes))
	}
}
