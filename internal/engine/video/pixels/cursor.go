package pixels

import (
	"math"
	"unsafe"
)

const (
	// LeastAppend is the shortest run that can be appended, since a kernel copies its edges a line at a time.
	LeastAppend = LineBytes
	// endless is the rowLeft of rows that lie back to back.
	endless = math.MaxInt
	// Nowhere is the position of a cursor that cannot go on.
	Nowhere = -1
)

// Cursor is where the next bytes of a stream in order go. Only a kernel moves it, so it lags while its
// jobs wait in a list. The assembly knows its layout.
type Cursor struct {
	line uintptr // in the grain
	held int     // the wire bytes of that line that are carried
	// rowLeft and rowBytes are in wire bytes. rowGap is from a row's last line to the first of the next on the wire.
	rowLeft, rowBytes, rowGap int
	// position is the caller's name for the end of the last run, or Nowhere. It does not lag.
	position int32
	_        int32 // so that carry starts on a word
	// carry has the held bytes between two lines of scrap, so that copies of a fixed length can set any part.
	carry [3 * LineBytes]byte
}

func (c *Cursor) carried() []byte { return c.carry[LineBytes : 2*LineBytes] }

// IsAt reports whether the last run ended at a position, and another may be appended.
func (c *Cursor) IsAt(position int32) bool { return c.position == position }

// The short path's assembly does what Append does.
const (
	CursorPositionAt = unsafe.Offsetof(Cursor{}.position)
	ListCountAt      = unsafe.Offsetof(List{}.count)
	JobSize          = unsafe.Sizeof(job{})
	// These are in a list, for its first job.
	JobCursorAt = unsafe.Offsetof(List{}.jobs) + unsafe.Offsetof(job{}.cursor)
	JobSrcAt    = unsafe.Offsetof(List{}.jobs) + unsafe.Offsetof(job{}.src)
	JobLengthAt = unsafe.Offsetof(List{}.jobs) + unsafe.Offsetof(job{}.length)
)

// Append adds the run from where the cursor is to a position. It may be of many rows, and has LeastAppend
// bytes at least. They must fit the picture, and stay as they are until the list is written.
func (c *Cursor) Append(list *List, to int32, src uintptr, length int) {
	c.position = to
	list.add(c, src, length)
}
