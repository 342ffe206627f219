package video

import "github.com/ingestd/ingestd/st2110"

// geometry turns row headers into positions in a grain. A position counts pixel
// groups in the order in which a sender sends them.
type geometry struct {
	scan       st2110.Scan
	groupBytes uint32
	groupWidth uint32
	// These are 2^32 over the two above, rounded up: to multiply is quicker than to divide.
	perBytes, perWidth uint64
	rowGroups          int32
	rows               int // in a grain
	groups             int32
	// fieldRows is how many rows each value of the field bit has on the wire.
	fieldRows [2]int
	// rowShift is 1 where row numbers step by two: in 4:2:0, and where a sender
	// numbers a field's rows by their place in the frame, as GStreamer does.
	rowShift int
}

func newGeometry(scan st2110.Scan, raster st2110.Raster) geometry {
	g := geometry{
		scan:       scan,
		groupWidth: uint32(raster.GroupWidth),
		perWidth:   (1<<32-1)/uint64(raster.GroupWidth) + 1,
		rowGroups:  int32(raster.RowGroups),
		rows:       raster.Rows,
		fieldRows:  [2]int{raster.Rows, 0},
		rowShift:   raster.GroupLines - 1,
	}
	g.setGroupBytes(raster.GroupBytes)
	if scan != st2110.Progressive {
		g.fieldRows = [2]int{(raster.Rows + 1) / 2, raster.Rows / 2}
	}
	if scan == st2110.Interlaced {
		g.rows /= 2
	}
	g.groups = int32(g.rows) * g.rowGroups
	return g
}

func (g *geometry) setGroupBytes(count int) {
	g.groupBytes = uint32(count)
	g.perBytes = (1<<32-1)/uint64(count) + 1
}

// rowPart is the part of a row that one row header describes.
type rowPart struct {
	row      int   // in wire order
	from, to int32 // positions
}

// locate is the bounds check: every write into a grain goes where it says.
func (g *geometry) locate(h st2110.RowHeader) (r rowPart, fits bool) {
	row := h.Row >> g.rowShift
	first := uint32(uint64(h.Offset) * g.perWidth >> 32)
	count, whole := g.groupsIn(h.Length)
	inPicture := row < g.fieldRows[h.Field&1] && h.Row&g.rowShift == h.Field&g.rowShift
	inRow := first*g.groupWidth == uint32(h.Offset) && whole && int32(first)+count <= g.rowGroups
	if !inPicture || !inRow {
		return rowPart{}, false
	}
	if g.scan == st2110.Segmented {
		row += h.Field * g.fieldRows[0]
	}
	from := int32(row)*g.rowGroups + int32(first)
	return rowPart{row, from, from + count}, true
}

// headerAt is the inverse of locate: the header of the run from a position to the end of its row.
func (g *geometry) headerAt(position int32, grainField uint8) st2110.RowHeader {
	row := int(position / g.rowGroups)
	first := position % g.rowGroups
	field := int(grainField)
	if g.scan == st2110.Segmented && row >= g.fieldRows[0] {
		row -= g.fieldRows[0]
		field = 1
	}
	return st2110.RowHeader{
		Length: g.bytes(g.rowGroups - first),
		Field:  field,
		Row:    row<<g.rowShift | field&g.rowShift,
		Offset: int(first) * int(g.groupWidth),
	}
}

// groupsIn converts a packet's bytes to pixel groups.
func (g *geometry) groupsIn(length int) (groups int32, whole bool) {
	count := uint32(uint64(length) * g.perBytes >> 32)
	return int32(count), count*g.groupBytes == uint32(length)
}

// extent sums up a packet's row headers.
type extent struct {
	from, to int32 // where its first run starts and its last ends
	// lowest and highest bound its runs, which are ordered if each starts where the last ends.
	lowest, highest int32
	groups          int32
	ordered         bool
	field           uint8 // the grain of its frame that it belongs to
}

// measure checks every row header of a packet. If one does not fit, it returns its number.
func (g *geometry) measure(packet *st2110.Packet) (at extent, misfit int) {
	for i := range packet.NumRows() {
		h := packet.Row(i)
		if h.Length == 0 {
			continue
		}
		r, fits := g.locate(h)
		field := uint8(0)
		if g.scan == st2110.Interlaced {
			field = uint8(h.Field)
		}
		if at.groups == 0 {
			at = extent{from: r.from, to: r.from, lowest: r.from, ordered: true, field: field}
		}
		if !fits || field != at.field {
			return at, i
		}
		at.ordered = at.ordered && r.from == at.to
		at.to = r.to
		at.lowest = min(at.lowest, r.from)
		at.highest = max(at.highest, r.to)
		at.groups += r.to - r.from
	}
	return at, -1
}

// grainRow is where a row in wire order is stored.
func (g *geometry) grainRow(row int) int {
	switch {
	case g.scan != st2110.Segmented:
		return row
	case row < g.fieldRows[0]:
		return 2 * row
	default:
		return 2*(row-g.fieldRows[0]) + 1
	}
}

// rowStep is how far apart two rows are stored that follow each other in a field.
func (g *geometry) rowStep() int {
	if g.scan == st2110.Segmented {
		return 2
	}
	return 1
}

// offset is a position's distance into its row, in wire bytes.
func (g *geometry) offset(row int, position int32) int {
	return g.bytes(position - int32(row)*g.rowGroups)
}

func (g *geometry) bytes(groups int32) int { return int(groups) * int(g.groupBytes) }

// place is a position in the whole video: the pixel groups that were sent before it.
func (g *geometry) place(p *picture, position int32) int64 {
	return p.serial*int64(g.groups) + int64(position)
}

// readyRows is how many rows from the top of the grain lie before a position.
func (g *geometry) readyRows(position int32) int {
	rows := int(position / g.rowGroups)
	if g.scan == st2110.Segmented {
		return max(0, 2*(rows-g.fieldRows[0]))
	}
	return rows
}

// positionAfter is the inverse of readyRows.
func (g *geometry) positionAfter(rows int) int32 {
	if g.scan == st2110.Segmented {
		rows = g.fieldRows[0] + (rows+1)/2
	}
	return int32(rows) * g.rowGroups
}

// endsField reports whether a marker belongs at a position.
func (g *geometry) endsField(position int32) bool {
	return position == g.groups || g.scan == st2110.Segmented && position == int32(g.fieldRows[0])*g.rowGroups
}
