package pixels

import (
	"unsafe"

	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// Baseline does the pixel work of the benchmark's baselines. It must not be on a stack.
type Baseline struct {
	*Kernel
	cursor Cursor
	jobs   [1 + lookahead]job
}

// run writes a run of whole lines, and prefetches what follows it.
func (b *Baseline) run(write jobFunc, dst, src []byte) {
	if len(src) == 0 {
		return
	}
	b.cursor.line = vmem.Address(dst)
	b.cursor.rowLeft = endless
	b.jobs[0] = job{uintptr(unsafe.Pointer(&b.cursor)), vmem.Address(src), len(src)}
	b.jobs[lookahead].src = vmem.Address(src) + uintptr(len(src))
	write(&b.jobs[0].cursor, 1)
}

// Fill streams one line over all of dst. It is the speed limit of any kernel.
func (b *Baseline) Fill(dst []byte, line *[LineBytes]byte) {
	if len(dst) >= LineBytes {
		b.fill(&dst[0], &line[0], len(dst)/LineBytes)
	}
}

// ConvertRow converts a whole 10-bit row with ordinary stores, as the second
// pass of a two-pass receiver does. Neither row may be on a stack.
func (b *Baseline) ConvertRow(dst, src []byte) {
	lines := len(src) / 60
	b.run(b.cached, dst[:lines*LineBytes], src[:lines*60])
	ConvertRow(dst[lines*LineBytes:], src[lines*60:])
}
