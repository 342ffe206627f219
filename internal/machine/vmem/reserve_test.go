package vmem

import (
	"errors"
	"slices"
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

// takeAll plays DPDK on four NUMA nodes, and takes every low address that it can get.
func takeAll(t *testing.T) {
	for at := lowStart; at < lowEnd; at += gibibyte {
		if memory, err := claim(at, gibibyte); err == nil {
			t.Cleanup(func() { _ = Release(memory) })
		}
	}
}

func TestRingsHaveRoomAfterDPDKHasTakenAllItCan(t *testing.T) {
	const tiny, hd, uhd = 512 << 10, 150 << 20, 380 << 20
	for name, rings := range map[string][]int{
		"tiny":  slices.Repeat([]int{tiny}, 127),
		"1080p": slices.Repeat([]int{hd}, 127),
		"2160p": slices.Repeat([]int{uhd}, 80),
		"mixed": slices.Repeat([]int{uhd, tiny, hd}, 42),
	} {
		t.Run(name, func(t *testing.T) {
			KeepRoom(func() { takeAll(t) })
			for i, size := range rings {
				memory, err := Reserve(size)
				if err != nil {
					t.Fatalf("ring %d: %v", i+1, err)
				}
				t.Cleanup(func() { _ = Release(memory) })
				if end := Address(memory) + uintptr(size); end > 1<<39 {
					t.Fatalf("ring %d ends at %#x", i+1, end)
				}
			}
		})
	}
}
