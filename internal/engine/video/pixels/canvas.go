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
	Cursor
	grain  []byte
	layout *Layout
	// runsOn is true where a line goes on from one row into the next on the wire.
	runsOn bool
	// appends is false where rows share their lines with others than those: in some raw segmented frames.
	appends bool
}

// Begin starts a picture in grain, which must start on a 64-byte boundary. Rows that follow
// each other on the wire are rowStep apart there. The caller keeps the layout and the grain alive.
func (c *Canvas) Begin(layout *Layout, grain []byte, rowStep int) {
	if vmem.Address(grain)%LineBytes != 0 {
		panic("pixels: the grain is not aligned for streaming stores")
	}
	unmanaged.Store(&c.layout, layout)
	unmanaged.Store(&c.grain, grain)
	c.runsOn = layout.seamless && rowStep == 1
	c.appends = c.runsOn || layout.Stride%LineBytes == 0
	c.held = 0
	c.position = Nowhere
	c.rowBytes = layout.rowBytes
	c.rowGap = rowStep*layout.Stride - layout.lines(layout.rowBytes+layout.wireLine-1)*LineBytes
}

// Put writes the list, and then a run of pixel groups within one row. The caller names its end, for IsAt.
func (c *Canvas) Put(list *List, row, offset int, src []byte, end int32) {
	list.Write()
	l := c.layout
	_ = c.grain[row*l.Stride:][:l.Stride] // the kernel checks nothing
	at, skip := l.locate(row, offset)
	line := vmem.Address(c.grain) + uintptr(at)
	if c.line != line || c.held != skip {
		c.Flush()
	}
	c.line = line
	c.position = Nowhere
	c.rowLeft = l.rowBytes - offset
	if c.runsOn || !c.appends {
		c.rowLeft = endless
	}

	// The start of the line may be in the grain already, or never come.
	if c.held != skip {
		head := min(l.wireLine-skip, len(src))
		l.merge(c.grain[at:], skip, src[:head])
		if c.rowLeft -= head; skip+head < l.wireLine && c.rowLeft > 0 {
			return
		}
		c.line += LineBytes
		src = src[head:]
	}
	if len(src) > 0 {
		list.writeNow(&c.Cursor, src)
	}
	if c.appends {
		c.position = end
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

// carriedAt is the offset in the grain of the line that is carried.
func (c *Canvas) carriedAt() int { return int(c.line - vmem.Address(c.grain)) }

// Flush writes the bytes that are still carried. None of the canvas's runs may wait in a list.
func (c *Canvas) Flush() {
	if c.held != 0 {
		c.layout.merge(c.grain[c.carriedAt():], 0, c.carried()[:c.held])
		c.held = 0
		c.position = Nowhere
	}
}

// FlushRows writes the carried bytes if any belong to the first rows.
func (c *Canvas) FlushRows(rows int) {
	if c.carriedAt() < rows*c.layout.Stride {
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
