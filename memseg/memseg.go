// Package memseg registers rings with DPDK, one memseg list each, and keeps the budget.
//
// DPDK has 128 lists, and a registration takes one whatever its size. To register
// each grain would use them all on 16 flows of 8 grains. DPDK must have been started.
package memseg

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// ErrOverlap reports memory that is already registered. DPDK itself would accept it.
var ErrOverlap = errors.New("the memory overlaps a ring that is already registered")

// Budget is the use of DPDK's memseg lists.
type Budget struct {
	Limit int
	// EAL is the lists that DPDK took for its own memory.
	EAL   int
	Flows int
	Free  int
	// PerGrain is the lists that one registration for each grain would need.
	PerGrain int
}

// BudgetError reports flows that do not fit.
type BudgetError struct {
	Budget Budget
	Need   int
}

func (e *BudgetError) Error() string {
	b := e.Budget
	return fmt.Sprintf("not enough DPDK memseg lists: the flows need %d, one each, and %d are free (limit %d, less %d for DPDK itself and %d for running flows); remove %d, or move them to a second ingestd",
		e.Need, b.Free, b.Limit, b.EAL, b.Flows, e.Need-b.Free)
}

// Fits returns a *BudgetError unless there is a list for each of so many more flows.
func (b Budget) Fits(flows int) error {
	if flows > b.Free {
		return &BudgetError{b, flows}
	}
	return nil
}

// The lists belong to the process, and so does the record of them.
var registry struct {
	sync.Mutex
	all []*Registration
}

// Count asks DPDK which lists are in use. How many it takes for itself depends on
// the host's page sizes and NUMA nodes.
func Count() Budget {
	registry.Lock()
	defer registry.Unlock()
	return count()
}

func count() Budget {
	used, external := dpdk.MemsegLists()
	b := Budget{Limit: dpdk.MemsegLimit, EAL: used - external, Flows: external, Free: dpdk.MemsegLimit - used}
	for _, r := range registry.all {
		b.PerGrain += r.grains
	}
	return b
}

// Registration is one ring in one memseg list.
type Registration struct {
	memory []byte
	grains int
}

// Register makes a ring of so many grains known to DPDK, with one rte_extmem_register.
// The memory must be whole pages, outside the Go heap.
func Register(ring []byte, grains int) (*Registration, error) {
	registry.Lock()
	defer registry.Unlock()
	start, length := vmem.Address(ring), uintptr(len(ring))
	if length == 0 || (start|length)%uintptr(os.Getpagesize()) != 0 {
		return nil, errors.New("a ring must be whole pages")
	}
	for _, r := range registry.all {
		if other := vmem.Address(r.memory); start < other+uintptr(len(r.memory)) && other < start+length {
			return nil, ErrOverlap
		}
	}
	if err := count().Fits(1); err != nil {
		return nil, err
	}
	// DPDK keeps 48 bytes for each page that it is told of, and with virtual
	// I/O addresses any size that divides the range will do.
	step := min((start|length)&-(start|length), vmem.HugePage)
	if err := dpdk.RegisterMemory(ring, int(step)); err != nil {
		return nil, err
	}
	r := &Registration{ring, grains}
	registry.all = append(registry.all, r)
	return r, nil
}

// Memory is the registered range.
func (r *Registration) Memory() []byte { return r.memory }

// Close frees the list. Undo the ring's DMA mappings first. A second Close does nothing.
func (r *Registration) Close() error {
	registry.Lock()
	defer registry.Unlock()
	i := slices.Index(registry.all, r)
	if i < 0 {
		return nil
	}
	if err := dpdk.UnregisterMemory(r.memory); err != nil {
		return err
	}
	registry.all = slices.Delete(registry.all, i, i+1)
	return nil
}
