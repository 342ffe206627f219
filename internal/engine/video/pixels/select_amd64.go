//go:build !purego

package pixels

import "golang.org/x/sys/cpu"

func vectorKernels() []*Kernel {
	var kernels []*Kernel
	if cpu.X86.HasAVX512VBMI && cpu.X86.HasAVX512BW {
		kernels = append(kernels, &Kernel{
			Name: "avx512", from10: v210From10StreamAVX512, from8: v210From8StreamAVX512,
			copy: copyAVX512, cached: v210From10CachedAVX512, fill: fillAVX512,
		})
	}
	if cpu.X86.HasAVX2 {
		kernels = append(kernels, &Kernel{
			Name: "avx2", from10: v210From10StreamAVX2, from8: v210From8StreamAVX2,
			copy: copyAVX2, cached: v210From10CachedAVX2, fill: fillAVX2,
		})
	}
	return kernels
}

// Fence makes all earlier streaming stores visible before any later store.
func Fence() { storeFence() }
