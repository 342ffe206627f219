//go:build !purego

package video

import (
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
)

// This fails to compile unless a leg starts with its streak.
var _ [0]byte = [unsafe.Offsetof(Leg{}.streak)]byte{}

// What the assembly needs to know of other packages.
//
//nolint:unused // the linter does not read assembly
const (
	frameDataAt   = unsafe.Offsetof(rx.Frame{}.Data)
	frameLengthAt = unsafe.Offsetof(rx.Frame{}.Length)
	frameFlagsAt  = unsafe.Offsetof(rx.Frame{}.Flags)
	frameSize     = unsafe.Sizeof(rx.Frame{})
	oddFlags      = 0xffff &^ rx.HandedOn

	destinationBits = rx.DestinationBits
	tableSpread     = rx.TableSpread
	tableEntriesAt  = rx.TableEntriesAt
	tableLengthAt   = rx.TableLengthAt
	tableShiftAt    = rx.TableShiftAt
	entrySize       = entryValueAt + unsafe.Sizeof(Audience{})
	entryValueAt    = rx.EntryValueAt

	leastFrame       = plainHeaders + pixels.LeastAppend
	cursorPositionAt = pixels.CursorPositionAt
	listCountAt      = pixels.ListCountAt
	listJobs         = pixels.ListJobs
	jobSize          = pixels.JobSize
	jobCursorAt      = pixels.JobCursorAt
	jobSrcAt         = pixels.JobSrcAt
	jobLengthAt      = pixels.JobLengthAt
)

// takeLikeModels does what takeOn would for each frame that is like the model of its leg's streak.
// It is given one at least, and stops at the first that is not. That one's first legs may have been served.
//
//go:noescape
func takeLikeModels(audiences *rx.Table[Audience], frames *rx.Frame, count int, now int64) (taken, served int)
