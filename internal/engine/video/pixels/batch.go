package pixels

import (
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

const (
	// BatchRuns is the most runs that may be put between two calls of Write.
	BatchRuns = 128
	// lookahead is how many jobs ahead a kernel prefetches. The generator and ING_LOOKAHEAD have the same number.
	lookahead = 4
)

// job is some whole lines for a kernel. The assembly knows its layout. It holds
// addresses, so whoever adds it keeps their memory alive until it is written.
type job struct {
	dst, src uintptr
	lines    int
}

// Batch collects whole lines, so that one call of a kernel writes those of many packets.
// Flows that convert differently each have a list in it.
type Batch struct{ lists [conversions]List }

// List is the part of a Batch that one kernel writes.
type List struct {
	write        unmanaged.Func[lineFunc]
	conversion   int
	count, joins int
	// A run has whole lines, and can end a joined one at each side. In the order of their addresses they are written fastest.
	jobs [3*BatchRuns + lookahead]job
	// A line that is joined from parts has a copy of its wire bytes here.
	joined [2 * BatchRuns][LineBytes]byte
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

// Add puts whole lines from src at dst. They must lie within a result of Canvas.Lines.
func (l *List) Add(dst, src uintptr, lines int) {
	l.jobs[l.count] = job{dst, src, lines}
	l.count++
}

// join puts one line, and returns the room for its wire bytes.
func (l *List) join(dst []byte) *[LineBytes]byte {
	wire := &l.joined[l.joins]
	l.Add(vmem.Address(dst), vmem.Address(wire[:]), 1)
	l.joins++
	return wire
}

// Write writes all that has been put.
func (b *Batch) Write() {
	for i := range b.lists {
		b.lists[i].Write()
	}
}

// Write writes all that has been put in the list.
func (l *List) Write() {
	if l.count == 0 {
		return
	}
	// The last jobs have nothing new to prefetch.
	for i := range lookahead {
		l.jobs[l.count+i].src = l.jobs[l.count-1].src
	}
	unmanaged.CallWith(l.write, &l.jobs[0].dst, l.count)
	l.count, l.joins = 0, 0
}
