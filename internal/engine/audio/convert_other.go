//go:build !amd64 || purego

package audio

const hasVectorKernel = false

func convertVector(*wire, *float32, int, *byte, int) {}
