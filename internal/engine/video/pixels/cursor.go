package pixels

import (
	"math"

	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// leastAppend leaves a line's worth of bytes on one side of any place in a packet.
const leastAppend = 2 * LineBytes

// cursor is where a stream in order goes on: in the line at Canvas.carryAt. It
// has its own copy of the layout's figures, since a look there can miss the cache.
type cursor struct {
	isSet    bool
	position int32 // the caller's name for the place
	rowLeft  int32 // in wire bytes
	rowBytes int32
	rowGap   int32 // from the last line of a row to the first of the next on the wire
	wireLine int32
	perLine  uint64
}

// Seek sets the cursor, where Append can go on from what the canvas holds. Rows on the wire are rowStep apart.
func (c *Canvas) Seek(position int32, row, offset, rowStep int) {
	l := c.layout
	at, held := l.locate(row, offset)
	rowLeft := l.rowBytes - offset
	if l.depth == 0 {
		rowLeft = math.MaxInt32
	}
	if c.carryTo != held || held != 0 && (c.carryAt != at || c.carryFrom != 0) || l.depth == 0 && rowStep != 1 {
		return
	}
	c.carryAt, c.carryFrom = at, 0
	c.cursor = cursor{
		isSet:    true,
		position: position,
		rowLeft:  int32(rowLeft),
		rowBytes: int32(l.rowBytes),
		rowGap:   int32(rowStep*l.Stride - l.lines(l.rowBytes+l.wireLine-1)*LineBytes),
		wireLine: int32(l.wireLine),
		perLine:  l.perLine,
	}
}

// Append is a faster Put for the pixels between two positions, which may be of many rows.
// It declines unless the cursor is at the first, and the run is not very short.
func (c *Canvas) Append(list *List, from, to int32, src []byte) bool {
	cursor := &c.cursor
	if !cursor.isSet || cursor.position != from || len(src) < leastAppend {
		return false
	}
	list.MakeRoom()
	list.BeginPacket(vmem.Address(src))
	at, done := c.carryAt, 0
	rowLeft, wireLine := int(cursor.rowLeft), int(cursor.wireLine)

	// The head completes the carried line. That is joined in the list, as it could not be read back so soon without a stall.
	if held := c.carryTo; held != 0 {
		line := list.join(c.grain[at : at+LineBytes])
		line.setFrom(0, c.carry.bytes())
		line.setFrom(held, src)
		done = wireLine - held
		if done > rowLeft {
			done = rowLeft
			line.padFrom(held + done)
		}
		at += LineBytes
		rowLeft -= done
	}

	// Each row has whole lines and a tail.
	for {
		if rowLeft == 0 {
			at += int(cursor.rowGap)
			rowLeft = int(cursor.rowBytes)
			list.MakeRoom()
		}
		inRow := min(len(src)-done, rowLeft)
		lines := int(uint64(inRow) * cursor.perLine >> perLineShift)
		if lines > 0 {
			list.Add(vmem.Address(c.grain[at:at+lines*LineBytes]), vmem.Address(src)+uintptr(done), lines)
		}
		tail := inRow - lines*wireLine
		at += lines * LineBytes
		done += inRow
		rowLeft -= inRow
		if rowLeft > 0 {
			c.carry.setUpTo(tail, src)
			c.carryAt, c.carryTo = at, tail
			cursor.position, cursor.rowLeft = to, int32(rowLeft)
			return true
		}
		if tail > 0 {
			list.join(c.grain[at:at+LineBytes]).setRowEnd(src, done-tail, done)
			at += LineBytes
		}
	}
}
