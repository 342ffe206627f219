// Package video assembles ST 2110-20 packets into grains, and writes each payload once, into its place.
//
// A Flow is made of parts that each own their state: its geometry, the window of open
// pictures, the history of recent ones, the numbering of packets and, for zero-copy, a placer.
// Nearly all packets take the short path (shortpath.go), and the rest the general one (receive.go).
package video

import (
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/st2110"
)

// concealStep is the pixel groups concealed in one turn, so that other flows' packets do not wait long.
const concealStep = 16 << 10

// Assembler receives the video flows of one core.
type Assembler struct {
	Roster
	batch      *pixels.Batch
	concealing bool
	// Modelled counts the frames that were like a model.
	Modelled uint64
}

// Roster is the flows of an Assembler, each by its connection.
type Roster struct {
	connections []*Connection
	// toPublish has room for them all.
	toPublish []*Flow
}

// NewAssembler returns an assembler without flows.
func NewAssembler() Assembler { return Assembler{batch: pixels.NewBatch()} }

// NewRoster claims the memory that a list of flows needs, and so many others that get packets, but no Tick.
func NewRoster(connections []*Connection, others int) Roster {
	return Roster{connections: connections, toPublish: vmem.Touched[*Flow](len(connections) + others)[:0]}
}

// SetRoster swaps the flows between two polls. The caller keeps this roster and the last alive.
func (a *Assembler) SetRoster(roster Roster, now int64) {
	unmanaged.Store(&a.Roster, roster)
	for _, c := range a.connections {
		a.Attach(c, now)
	}
}

// Attach gives a flow a connection, unless it has it.
func (a *Assembler) Attach(c *Connection, now int64) {
	f := c.flow
	f.endStreaks() // on another core, they used that core's batch
	if f.connection != c {
		f.connect(c, now)
	}
	if f.placer != nil {
		f.placer.plan.Active = 1
	}
}

// Take receives a datagram that is addressed to a leg, by the general path.
func (a *Assembler) Take(l *Leg, d *st2110.Datagram, now int64) {
	if l.isDistrusted() {
		l.flow.pair.overhear(l, d, now)
		return
	}
	// The flow may now read or publish what the short path has put. Other frames leave the batch to grow.
	a.batch.Write()
	l.flow.receive(l, d, now)
	a.schedule(l.flow)
}

// WritePixels ends a burst, whose frames are not needed afterwards.
func (a *Assembler) WritePixels() { a.batch.Write() }

// Tick settles what was overdue at caughtUpTo, up to when every frame has been taken.
func (a *Assembler) Tick(caughtUpTo, now int64) {
	a.concealing = false
	for _, c := range a.connections {
		a.TickOne(c, caughtUpTo, now)
	}
}

// TickOne adds a flow to the last Tick, and reports whether it has work left.
func (a *Assembler) TickOne(c *Connection, caughtUpTo, now int64) (busy bool) {
	budget := int32(concealStep)
	if a.concealing {
		budget = 0 // one flow conceals at a time, so that the queues are read in between
	}
	busy = c.flow.tick(caughtUpTo, now, budget)
	a.concealing = a.concealing || busy
	a.schedule(c.flow)
	return busy
}

// Concealing reports whether the last Tick left work for the next.
func (a *Assembler) Concealing() bool { return a.concealing }

// schedule has a flow published at the end of the poll, if it has something new.
func (a *Assembler) schedule(f *Flow) {
	if f.window.mustPublish && !f.scheduled {
		f.scheduled = true
		a.toPublish = a.toPublish[:len(a.toPublish)+1]
		unmanaged.Store(&a.toPublish[len(a.toPublish)-1], f)
	}
}

// Publish commits the slices that are ready, and wakes the readers.
func (a *Assembler) Publish(now int64) {
	for _, f := range a.toPublish {
		f.scheduled = false
		f.endStreaks()
		f.window.publish(now)
	}
	a.toPublish = a.toPublish[:0]
}
