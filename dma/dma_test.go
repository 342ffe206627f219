package dma

import (
	"errors"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/memseg"
)

// recorder stands in for devices, to show which calls are made. internal/test/guest tests real ones.
type recorder struct {
	name  string
	kind  Kind
	fails string
	calls *[]string
}

func (r *recorder) DMAKind() Kind         { return r.kind }
func (r *recorder) MapDMA([]byte) error   { return r.call("map") }
func (r *recorder) UnmapDMA([]byte) error { return r.call("unmap") }

func (r *recorder) call(what string) error {
	if what == r.fails {
		return errors.New("refused")
	}
	*r.calls = append(*r.calls, what+" "+r.name)
	return nil
}

func TestMappingsAreCountedForEachAddressSpace(t *testing.T) {
	testkit.Must(t, dpdk.Start(dpdk.Options{MemoryMiB: 32}))
	memory, err := vmem.Reserve(1 << 16)
	testkit.Must(t, err)
	ring, err := memseg.Register(memory, 2)
	testkit.Must(t, err)
	var calls []string
	expect := func(want ...string) {
		t.Helper()
		if !slices.Equal(calls, want) {
			t.Errorf("the calls are %q, want %q", calls, want)
		}
		calls = nil
	}
	red, blue, mlx := &recorder{"red", IOMMU, "", &calls}, &recorder{"blue", IOMMU, "", &calls}, &recorder{"mlx", PerDevice, "", &calls}

	m, err := Map(ring, red, blue, mlx, mlx)
	testkit.Must(t, err)
	expect("map red", "map mlx")
	testkit.Must(t, m.Release(red))
	expect() // blue still needs the container's mapping
	testkit.Must(t, errors.Join(m.Close(), m.Close()))
	expect("unmap mlx", "unmap blue")

	mlx.fails = "map"
	if _, err := Map(ring, red, mlx); err == nil {
		t.Error("a failed map is not reported")
	}
	expect("map red", "unmap red")

	red.fails = "unmap"
	m, err = Map(ring, red)
	testkit.Must(t, err)
	if first, again := m.Close(), m.Close(); first == nil || again == nil {
		t.Error("a mapping that could not be undone is forgotten")
	}
}
