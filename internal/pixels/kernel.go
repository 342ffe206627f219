// Package pixels writes runs of wire pixel groups into a grain, converting them
// to v210 on the way. Whole 64-byte lines go by streaming stores, so call Fence
// before another core is told about them.
package pixels

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unsafe"
)

//go:generate go run -C gen . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg pixels

// lineBytes is a cache line, the unit in which kernels write.
const lineBytes = 64

// job is one or more lines to write to dst, which is aligned to lineBytes. The generator knows this layout.
type job struct {
	dst, src *byte
	lines    int
}

// lineFunc does count jobs, and reads exactly their wire bytes. One more job must follow them in memory.
type lineFunc func(jobs *byte, count int)

func (f lineFunc) run(jobs []job) { f((*byte)(unsafe.Pointer(&jobs[0])), len(jobs)-1) }

// inGo makes a lineFunc of a function that turns wire bytes into lines.
func inGo(wireLine int, write func(dst, src []byte)) lineFunc {
	return func(jobs *byte, count int) {
		for _, j := range unsafe.Slice((*job)(unsafe.Pointer(jobs)), count) {
			write(unsafe.Slice(j.dst, j.lines*lineBytes), unsafe.Slice(j.src, j.lines*wireLine))
		}
	}
}

// Kernel is the set of line functions for one instruction set.
type Kernel struct {
	Name string

	from10, from8, copy lineFunc
	cached, fill        lineFunc // only the benchmark's baselines use these
}

var plain = &Kernel{
	Name: "go", from10: inGo(60, convert10), from8: inGo(48, convert8), cached: inGo(60, convert10),
	copy: inGo(lineBytes, func(dst, src []byte) { copy(dst, src) }), fill: inGo(0, func(dst, _ []byte) { clear(dst) }),
}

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

// Fill streams zeros over all of dst. It is the speed limit of any kernel.
func (k *Kernel) Fill(dst []byte) {
	if lines := len(dst) / lineBytes; lines > 0 {
		k.fill.run([]job{{&dst[0], &make([]byte, lineBytes)[0], lines}, {}})
	}
}

// ConvertRows converts whole 10-bit rows with ordinary stores, as the second pass of a two-pass receiver does.
func (k *Kernel) ConvertRows(dst, src []byte, rows int) {
	stride, rowBytes := len(dst)/rows, len(src)/rows
	lines, jobs := rowBytes/60, make([]job, rows+1)
	for row := range rows {
		out, in := dst[row*stride:][:stride], src[row*rowBytes:][:rowBytes]
		jobs[row] = job{&out[0], &in[0], lines}
		if rest := in[lines*60:]; len(rest) > 0 {
			var last [60]byte
			copy(last[:], rest)
			convert10(out[lines*lineBytes:][:lineBytes], last[:])
		}
	}
	if lines > 0 {
		_ = dst[:stride][lines*lineBytes-1]
		k.cached.run(jobs)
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
