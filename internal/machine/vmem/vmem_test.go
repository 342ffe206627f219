package vmem

import (
	"errors"
	"testing"
)

func TestReservationsAreAlignedApartAndWithinReachOfAnIOMMU(t *testing.T) {
	var end uintptr
	for _, size := range []int{4096, 64 << 10, 3 << 20, 40 << 30} {
		memory, err := Reserve(size)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = Release(memory) })
		start := Address(memory)
		if len(memory) != size || start%HugePage != 0 || start < end || start+uintptr(size) > 1<<39 {
			t.Errorf("%d bytes at %#x, after %#x", len(memory), start, end)
		}
		end = start + uintptr(size)
	}
	if memory, err := Reserve(1 << 39); err == nil {
		t.Error(errors.Join(errors.New("reserved more than 39 bits can address"), Release(memory)))
	}
}
