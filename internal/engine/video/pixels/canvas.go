package pixels

import (
	"bytes"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// Canvas writes one picture into its grain. Positions are a row, and a count of
// wire bytes into it, which must be whole pixel groups inside the picture.
//
// A run seldom ends on a line. Its last bytes are carried until the next run
// completes the line, so that a stream in order is written by streaming stores
// alone. A line that stays partial is merged by ordinary stores, and since each
// byte is put once, no line ever gets both kinds.
type Canvas struct {
	grain []byte

	carryAt            int // the carried line's offset in the grain
	carryFrom, carryTo int // the part of carry that is filled; carryTo is 0 when none is
	cursor             cursor
	carry              paddedLine

	layout *Layout
}

// Begin starts a picture in grain, which must start on a 64-byte boundary.
// The caller keeps the layout and the grain alive.
func (c *Canvas) Begin(layout *Layout, grain []byte) {
	if vmem.Address(grain)%LineBytes != 0 {
		panic("pixels: the grain is not aligned for streaming stores")
	}
	unmanaged.Store(&c.layout, layout)
	unmanaged.Store(&c.grain, grain)
	c.carryTo = 0
	c.cursor.isSet = false
}

// Lines returns the first lines of a grain whose layout is Seamless, for List.Add.
func (c *Canvas) Lines(count int) []byte { return c.grain[:count*LineBytes] }

// Put adds a run of pixel groups to the canvas's list. The run lies within one row,
// unless the layout is Seamless. src must stay as it is until the list is written.
func (c *Canvas) Put(list *List, row, offset int, src []byte) {
	list.MakeRoom()
	c.cursor.isSet = false
	l := c.layout
	at, skip := l.locate(row, offset)
	endsRow := l.depth != 0 && offset+len(src) == l.rowBytes
	if skip != 0 {
		head := min(l.wireLine-skip, len(src))
		c.hold(list, at, skip, src[:head], endsRow && head == len(src))
		at, src = at+LineBytes, src[head:]
	}
	if lines := l.lines(len(src)); lines > 0 {
		list.Add(vmem.Address(c.grain[at:at+lines*LineBytes]), vmem.Address(src), lines)
		at, src = at+lines*LineBytes, src[lines*l.wireLine:]
	}
	if len(src) > 0 {
		c.hold(list, at, 0, src, endsRow)
	}
}

// locate returns the offset in the grain of a position's line, and the wire bytes before it in that line.
func (l *Layout) locate(row, offset int) (at, skip int) {
	at = row * l.Stride
	if l.depth == 0 {
		// Raw rows lie back to back, so lines run on across them.
		at, offset = 0, at+offset
	}
	lines := l.lines(offset)
	return at + lines*LineBytes, offset - lines*l.wireLine
}

// hold adds part of a line to the carry, and puts the line if that ends it.
func (c *Canvas) hold(list *List, at, from int, src []byte, endsRow bool) {
	if c.carryTo == 0 || c.carryAt != at || c.carryTo != from {
		c.Flush()
		c.carryAt, c.carryFrom = at, from
	}
	to := from + copy(c.carry.bytes()[from:], src)
	c.carryTo = to
	switch {
	case to < c.layout.wireLine && !endsRow:
	case c.carryFrom != 0:
		c.Flush()
	default:
		line := list.join(c.grain[at : at+LineBytes])
		line.setFrom(0, c.carry.bytes())
		line.padFrom(to)
		c.carryTo = 0
	}
}

// Flush writes the bytes that are still carried.
func (c *Canvas) Flush() {
	if c.carryTo != 0 {
		c.layout.merge(c.grain[c.carryAt:], c.carryFrom, c.carry.bytes()[c.carryFrom:c.carryTo])
		c.cursor.isSet = false
		c.carryTo = 0
	}
}

// FlushRows writes the carried bytes if any belong to the first rows.
func (c *Canvas) FlushRows(rows int) {
	if c.carryAt < rows*c.layout.Stride {
		c.Flush()
	}
}

// Holds reports whether the grain already has exactly these pixels there.
func (c *Canvas) Holds(row, offset int, src []byte) bool {
	c.Flush()
	l := c.layout
	stored := c.grain[row*l.Stride:]
	if l.depth == 0 {
		return bytes.Equal(stored[offset:][:len(src)], src)
	}
	first := l.samples(offset)
	for i := range l.samples(len(src)) {
		if Sample(stored, first+i) != l.wireSample(src, i) {
			return false
		}
	}
	return true
}

// CopyFrom fills length wire bytes' worth of a row from the same place in another grain.
func (c *Canvas) CopyFrom(other []byte, row, offset, length int) {
	l := c.layout
	dst, src := c.grain[row*l.Stride:], other[row*l.Stride:]
	if l.depth == 0 {
		copy(dst[offset:offset+length], src[offset:])
		return
	}
	from, to := l.samples(offset), l.samples(offset+length)
	for ; from < to && from%3 != 0; from++ {
		setSample(dst, from, Sample(src, from))
	}
	for ; from < to && to%3 != 0; to-- {
		setSample(dst, to-1, Sample(src, to-1))
	}
	copy(dst[from/3*4:to/3*4], src[from/3*4:])
}
