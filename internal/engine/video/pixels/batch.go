package pixels

import (
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

const (
	// ListJobs is how many runs a list holds.
	ListJobs = 128
	// lookahead is how many jobs ahead a kernel prefetches. The generator and ING_LOOKAHEAD have the same number.
	lookahead = 2
)

// job is a run of wire bytes, to be written at a cursor. The assembly knows its layout.
// It holds addresses, so whoever adds it keeps their memory alive until it is written.
type job struct {
	cursor, src uintptr
	length      int
}

// Batch collects runs, so that a kernel can prefetch each while it writes an earlier one.
// Flows that convert differently each have a list in it.
type Batch struct{ lists [conversions]List }

// List is the part of a Batch that one kernel writes.
type List struct {
	count      int
	write      unmanaged.Func[jobFunc]
	conversion int
	jobs       [ListJobs + lookahead]job
	// short holds a run that has less than LeastAppend bytes.
	short [LeastAppend]byte
}

// NewBatch returns an empty batch.
func NewBatch() *Batch { return &vmem.Touched[Batch](1)[0] }

// NewList returns an empty list that is part of no batch.
func NewList(permit *unmanaged.Permit, layout *Layout) *List {
	list := &vmem.Touched[List](1)[0]
	list.write = unmanaged.Install(permit, layout.write)
	list.conversion = layout.conversion
	return list
}

// Like returns the batch's list that converts as another does.
func (b *Batch) Like(other *List) *List {
	list := &b.lists[other.conversion]
	unmanaged.Store(&list.write, other.write)
	return list
}

func (l *List) add(c *Cursor, src uintptr, length int) {
	if l.count == ListJobs {
		l.Write()
	}
	l.jobs[l.count] = job{uintptr(unsafe.Pointer(c)), src, length}
	l.count++
}

// Write writes all that has been appended.
func (b *Batch) Write() {
	for i := range b.lists {
		b.lists[i].Write()
	}
}

// Write writes all that has been appended to the list.
func (l *List) Write() {
	if l.count == 0 {
		return
	}
	// The last runs have nothing new to prefetch.
	for i := range lookahead {
		l.jobs[l.count+i].src = l.jobs[l.count-1].src
	}
	unmanaged.CallWith(l.write, &l.jobs[0].cursor, l.count)
	l.count = 0
}

// writeNow writes a run of any length at a cursor.
func (l *List) writeNow(c *Cursor, src []byte) {
	if len(src) < LeastAppend {
		src = l.short[:copy(l.short[:], src)]
	}
	l.add(c, vmem.Address(src), len(src))
	l.Write()
}
