//go:build !purego

package audio

import "golang.org/x/sys/cpu"

var hasVectorKernel = cpu.X86.HasAVX2

// convertVector is convertPlain for blocks. It needs two channels and blockSize frames at least.
//
//go:noescape
func convertVector(w *wire, out *float32, stride int, samples *byte, frames int)
