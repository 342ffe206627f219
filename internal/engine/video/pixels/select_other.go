//go:build !amd64 || purego

package pixels

func vectorKernels() []*Kernel { return nil }

// Fence does nothing here: the plain kernel has no streaming stores.
func Fence() {}
