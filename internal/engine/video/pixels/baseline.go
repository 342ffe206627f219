package pixels

import "github.com/ingestd/ingestd/internal/machine/vmem"

// Baseline does the pixel work of the benchmark's baselines.
type Baseline struct {
	*Kernel
	job job
}

func (b *Baseline) run(write lineFunc, dst, src []byte, lines int, next uintptr) {
	if lines > 0 {
		b.job = job{vmem.Address(dst[:lines*LineBytes]), vmem.Address(src), lines, next}
		write(&b.job.dst, 1)
	}
}

// Fill streams one line over all of dst. It is the speed limit of any kernel. Neither may be on a stack.
func (b *Baseline) Fill(dst, line []byte) {
	b.run(b.fill, dst, line[:LineBytes], len(dst)/LineBytes, 0)
}

// ConvertRow converts a whole 10-bit row with ordinary stores, as the second
// pass of a two-pass receiver does. Neither row may be on a stack.
func (b *Baseline) ConvertRow(dst, src []byte) {
	lines := len(src) / 60
	b.run(b.cached, dst, src, lines, vmem.Address(src)+uintptr(len(src)))
	ConvertRow(dst[lines*LineBytes:], src[lines*60:])
}
