package detect

import (
	"fmt"
	"slices"

	"github.com/ingestd/ingestd/st2110"
)

// extent is a segment's place in its row: so many bytes, from a pixel.
type extent struct{ offset, length int }

// pictureEnd is the last row header that was captured of a picture, and the bytes beyond it.
type pictureEnd struct{ row, hidden int }

// videoWatch gathers what ST 2110-20 packets show of their raster.
type videoWatch struct {
	fields
	// densities come from the segments of one row, and rowEnds are the segments that end a row.
	densities tally[density]
	rowEnds   tally[extent]
	// furthest stands in where no row was seen to end.
	furthest extent
	// shapes count the segments by the pixel groups that could make them up.
	shapes groupFits

	// These are for each field.
	firstRows   [2]tally[int]
	pictureEnds [2]tally[pictureEnd]
	lastRow     [2]int
	// rowSteps are the steps from one row to the next.
	rowSteps tally[int]
}

func (w *videoWatch) add(p *packet, payload []byte) {
	h := &p.video
	if !h.fits {
		return
	}
	field := h.first.field
	w.count(field)
	w.lastRow[field] = max(w.lastRow[field], h.last.row)
	w.shapes.add(h.first)
	before := h.first
	for i := 1; i < h.count; i++ {
		next := readSegment(payload, i, p.length)
		w.join(before, next)
		before = next
	}
	end := extent{h.last.offset, h.last.length}
	if end.offset >= w.furthest.offset {
		w.furthest = end
	}
	if p.marker || h.last.more {
		w.rowEnds.add(end)
	}
	if p.marker {
		w.pictureEnds[field].add(pictureEnd{h.last.row, h.hidden})
	}
}

// advance takes a packet that is newer than the newest.
func (w *videoWatch) advance(p, newest *packet, how arrival) {
	if !p.video.fits || !newest.video.fits {
		return
	}
	before := newest.video.last
	next := p.video.first
	w.step(before.field, next.field, p.ticksSince(newest))
	switch {
	case how != follows:
	case newest.marker:
		w.firstRows[next.field].add(next.row)
	case !before.more && before.field == next.field && p.stamp == newest.stamp:
		w.join(before, next)
	}
}

// join takes two segments with nothing between them.
func (w *videoWatch) join(before, next segment) {
	switch {
	case next.row == before.row && next.offset > before.offset:
		w.densities.add(densityOf(before.length, next.offset-before.offset))
	case next.row > before.row && next.offset == 0:
		w.rowEnds.add(extent{before.offset, before.length})
		w.rowSteps.add(next.row - before.row)
	}
}

func (w *videoWatch) describe(s *Stream, c *cadence) {
	s.Media = Video
	c.describe(s, &w.fields)
	c.chooseScan(s, &w.fields)
	// 4:2:0 numbers its rows by their upper lines, and GStreamer numbers a field's rows as the frame's.
	rowStep := 1
	if w.rowSteps.winner().value == 2 {
		rowStep = 2
	}
	w.describeRaster(s, rowStep)
	// The packets say nothing of colour. These are HD's.
	s.Format.Colorimetry = "BT709"
	s.Format.Transfer = "SDR"
	s.Format.Range = "NARROW"
	s.guess("colorimetry", "transfer", "range")
	if _, err := s.Format.Raster(); err != nil {
		s.refuse(err.Error())
	}
}

func (w *videoWatch) describeRaster(s *Stream, rowStep int) {
	lines := rowStep
	if w.areTwo() {
		lines = 1
	}
	heightFor := func(rowBytes int) int {
		height, _ := w.height(rowBytes, rowStep)
		return height
	}
	widths := w.describePixels(s, lines, heightFor)
	height, sure := w.height(widths.rowBytes, rowStep)
	s.Format.Width = widths.pixels
	s.Format.Height = height
	if !sure {
		s.guess("height")
		s.note("No picture was seen to its end, so it may have more rows.")
	}
	if widths.changes || w.pictureEnds[0].isSplit() {
		s.guess("width", "height", "sampling", "depth")
		s.note("Its format changes, and this may be a mixture. Probe a part of the capture that has one format.")
	}
	if first := w.firstRow(0); first > 0 {
		s.refuse(fmt.Sprintf("it numbers its rows from %d, as SDI numbers its lines; set the sender to ST 2110 or zero-based numbering", first))
	}
}

// firstRow is 0, unless the sender numbers its rows as SDI does. By frame, a second field begins at 1.
func (w *videoWatch) firstRow(field int) int {
	if first := w.firstRows[field].winner().value; first > 1 {
		return first
	}
	return 0
}

// height is sure if pictures were seen to end. rowBytes says how many rows are in what was not captured.
func (w *videoWatch) height(rowBytes, rowStep int) (height int, sure bool) {
	var rows [2]int
	for field, ends := range w.pictureEnds {
		last := w.lastRow[field]
		if end := ends.winner(); end.count > 0 {
			perRow := rowBytes + rowHeaderLength
			last = end.value.row + rowStep*((end.value.hidden+perRow/2)/perRow)
			sure = sure || field == 0 || w.areTwo()
		}
		rows[field] = max(last-w.firstRow(field), 0)/rowStep + 1
	}
	switch {
	case !w.areTwo():
		return rows[0] * rowStep, sure
	case slices.ContainsFunc(w.pictureEnds[:], func(ends tally[pictureEnd]) bool { return len(ends) == 0 }):
		return 2 * max(rows[0], rows[1]), sure
	}
	return rows[0] + rows[1], sure
}

// raster is the shape of a sampling and depth, which does not depend on the size.
func raster(sampling string, depth int) st2110.Raster {
	shape, _ := st2110.Format{Width: 2, Height: 2, Rate: st2110.Rate{Num: 1, Den: 1}, Sampling: sampling, Depth: depth}.Raster() // all are valid
	return shape
}
