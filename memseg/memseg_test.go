package memseg

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const ringSize = 64 << 10

func TestTheBudgetIsDPDKsOwn(t *testing.T) {
	testkit.Must(t, dpdk.Start(dpdk.Options{MemoryMiB: 32}))
	empty := Count()
	memory, err := vmem.Reserve((empty.Free + 1) * ringSize)
	testkit.Must(t, err)
	ring := func(n int) []byte { return memory[n*ringSize:][:ringSize] }

	var all []*Registration
	for n := range empty.Free {
		r, err := Register(ring(n), 8)
		testkit.Must(t, err)
		if all = append(all, r); n == 15 && Count() != (Budget{Limit: 128, EAL: 1, Flows: 16, Free: 111, PerGrain: 128}) {
			t.Errorf("16 rings of 8 grains give %+v", Count())
		}
	}
	if err := dpdk.RegisterMemory(ring(empty.Free), 4096); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("with none counted as free, DPDK itself says %v", err)
	}
	if _, err := Register(ring(empty.Free), 8); !errors.As(err, new(*BudgetError)) || !strings.Contains(err.Error(), "128") {
		t.Errorf("one ring too many gives %v", err)
	}
	testkit.Must(t, all[0].Close())
	if _, err := Register(memory[ringSize-4096:][:8192], 8); !errors.Is(err, ErrOverlap) {
		t.Errorf("an overlap gives %v", err)
	}
	if _, err := Register(ring(0)[:100], 8); err == nil {
		t.Error("part of a page was registered")
	}
	for _, r := range all {
		testkit.Must(t, r.Close())
	}
	if Count() != empty {
		t.Errorf("afterwards the budget is %+v, want %+v", Count(), empty)
	}
}
