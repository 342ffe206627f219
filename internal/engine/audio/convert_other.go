//go:build !amd64 || purego

package audio

const hasVectorKernel = false

func convertVector(*float32, int, *byte, int, int, int, int) {}
