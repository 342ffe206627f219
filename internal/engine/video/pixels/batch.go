package pixels

import (
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

const (
	// SparePackets is how many calls of Add an empty list has room for, and one after MakeRoom or Canvas.Put.
	SparePackets = 64
	// lookahead is how many packets ahead a kernel prefetches. ING_LOOKAHEAD has the same number.
	lookahead = 2
	listJobs  = 256
	// A run has whole lines, and can end a joined one at each side.
	runJobs = 3
)

// job is some whole lines for a kernel. The assembly knows its layout. It holds
// addresses, so whoever adds it keeps their memory alive until it is written.
type job struct {
	dst, src uintptr
	lines    int
	// The kernel prefetches a line from next on for each that it writes. At 0, it goes on from the last job's.
	next uintptr
}

// Batch collects whole lines, so that one call of a kernel writes those of many packets.
// Flows that convert differently each have a list in it.
type Batch struct{ lists [conversions]List }

// List is the part of a Batch that one kernel writes.
type List struct {
	write                 unmanaged.Func[lineFunc]
	conversion            int
	count, joins, packets uint
	// firstJobs has the first job of each of the last packets.
	firstJobs [lookahead]uint8
	// In the order of their addresses, a run's jobs are written fastest.
	jobs [listJobs]job
	// A line that is joined from parts has a copy of its wire bytes here, in every second line.
	joined [(2*listJobs + 1) * LineBytes]byte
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

// BeginPacket has the pixels that are put next prefetched, while those of an earlier packet are written.
func (l *List) BeginPacket(src uintptr) {
	earlier := &l.firstJobs[l.packets%lookahead]
	l.jobs[*earlier].next = src
	*earlier = uint8(l.count)
	l.packets++
}

// Add puts whole lines from src at dst. They must lie within a result of Canvas.Lines.
func (l *List) Add(dst, src uintptr, lines int) {
	l.jobs[l.count] = job{dst: dst, src: src, lines: lines}
	l.count++
}

// MakeRoom writes the list if it is nearly full.
func (l *List) MakeRoom() {
	if l.count > listJobs-runJobs-SparePackets {
		l.Write()
	}
}

// join puts one line, and returns the room for its wire bytes.
func (l *List) join(dst []byte) *paddedLine {
	wire := (*paddedLine)(l.joined[2*LineBytes*l.joins:])
	l.Add(vmem.Address(dst), vmem.Address(wire[LineBytes:]), 1)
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
	if l.count > 0 {
		// The last packets have nothing new to prefetch.
		for _, first := range l.firstJobs[:min(l.packets, lookahead)] {
			l.jobs[first].next = l.jobs[first].src
		}
		unmanaged.CallWith(l.write, &l.jobs[0].dst, int(l.count))
	}
	l.count, l.joins, l.packets = 0, 0, 0
}
