//go:build !purego

package audio

import "golang.org/x/sys/cpu"

var hasVectorKernel = cpu.X86.HasAVX2

// convertVector is convertPlain in AVX2.
//
//go:noescape
func convertVector(out *float32, stride int, samples *byte, frames, channels, sampleBytes, unusedBits int)
