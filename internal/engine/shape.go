package engine

import "github.com/ingestd/ingestd/st2110"

// shape turns row headers into positions in a grain. A position counts pixel
// groups in the order in which a sender sends them.
type shape struct {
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

func newShape(scan st2110.Scan, raster st2110.Raster) shape {
	s := shape{
		scan: scan, groupBytes: uint32(raster.GroupBytes), groupWidth: uint32(raster.GroupWidth),
		rowGroups: int32(raster.RowGroups), rows: raster.Rows,
		fieldRows: [2]int{raster.Rows, 0}, rowShift: raster.GroupLines - 1,
	}
	s.perBytes, s.perWidth = (1<<32-1)/uint64(s.groupBytes)+1, (1<<32-1)/uint64(s.groupWidth)+1
	if scan != st2110.Progressive {
		s.fieldRows = [2]int{(raster.Rows + 1) / 2, raster.Rows / 2}
	}
	if scan == st2110.Interlaced {
		s.rows /= 2
	}
	s.groups = int32(s.rows) * s.rowGroups
	return s
}

// run is the part of a row that one row header describes.
type run struct {
	row      int   // in wire order
	from, to int32 // positions
}

// locate is the bounds check: every write into a grain goes where it says.
func (s *shape) locate(h st2110.RowHeader) (r run, fits bool) {
	row := h.Row >> s.rowShift
	first := uint32(uint64(h.Offset) * s.perWidth >> 32)
	count, whole := s.groupsIn(h.Length)
	if row >= s.fieldRows[h.Field&1] || h.Row&s.rowShift != h.Field&s.rowShift ||
		first*s.groupWidth != uint32(h.Offset) || !whole || int32(first)+count > s.rowGroups {
		return run{}, false
	}
	if s.scan == st2110.Segmented {
		row += h.Field * s.fieldRows[0]
	}
	from := int32(row)*s.rowGroups + int32(first)
	return run{row, from, from + count}, true
}

// headerAt is the inverse of locate: the header of the run from a position to the end of its row.
func (s *shape) headerAt(position int32, grainField uint8) st2110.RowHeader {
	row, first, field := int(position/s.rowGroups), position%s.rowGroups, int(grainField)
	if s.scan == st2110.Segmented && row >= s.fieldRows[0] {
		row, field = row-s.fieldRows[0], 1
	}
	return st2110.RowHeader{Length: s.bytes(s.rowGroups - first), Field: field, Row: row<<s.rowShift | field&s.rowShift, Offset: int(first) * int(s.groupWidth)}
}

// groupsIn converts a packet's bytes to pixel groups.
func (s *shape) groupsIn(length int) (groups int32, whole bool) {
	count := uint32(uint64(length) * s.perBytes >> 32)
	return int32(count), count*s.groupBytes == uint32(length)
}

// extent sums up a packet's row headers.
type extent struct {
	first    run
	from, to int32 // where its first run starts and its last ends
	// lowest and highest bound its runs, which are ordered if each starts where the last ends.
	lowest, highest int32
	groups          int32
	ordered         bool
	field           uint8 // the grain of its frame that it belongs to
}

// measure checks every row header of a packet. If one does not fit, it returns its number.
func (s *shape) measure(packet *st2110.Packet) (at extent, misfit int) {
	for i := range packet.NumRows() {
		h := packet.Row(i)
		if h.Length == 0 {
			continue
		}
		r, fits := s.locate(h)
		field := uint8(0)
		if s.scan == st2110.Interlaced {
			field = uint8(h.Field)
		}
		if at.groups == 0 {
			at = extent{first: r, from: r.from, to: r.from, lowest: r.from, ordered: true, field: field}
		}
		if !fits || field != at.field {
			return at, i
		}
		at.ordered = at.ordered && r.from == at.to
		at.to, at.lowest, at.highest = r.to, min(at.lowest, r.from), max(at.highest, r.to)
		at.groups += r.to - r.from
	}
	return at, -1
}

// grainRow is where a row in wire order is stored.
func (s *shape) grainRow(row int) int {
	switch {
	case s.scan != st2110.Segmented:
		return row
	case row < s.fieldRows[0]:
		return 2 * row
	default:
		return 2*(row-s.fieldRows[0]) + 1
	}
}

// offset is a position's distance into its row, in wire bytes.
func (s *shape) offset(row int, position int32) int {
	return s.bytes(position - int32(row)*s.rowGroups)
}

func (s *shape) bytes(groups int32) int { return int(groups) * int(s.groupBytes) }

// readyRows is how many rows from the top of the grain lie before a position.
func (s *shape) readyRows(position int32) int {
	rows := int(position / s.rowGroups)
	if s.scan == st2110.Segmented {
		return max(0, 2*(rows-s.fieldRows[0]))
	}
	return rows
}

// positionAfter is the inverse of readyRows.
func (s *shape) positionAfter(rows int) int32 {
	if s.scan == st2110.Segmented {
		rows = s.fieldRows[0] + (rows+1)/2
	}
	return int32(rows) * s.rowGroups
}

// endsField reports whether a marker belongs at a position.
func (s *shape) endsField(position int32) bool {
	return position == s.groups || s.scan == st2110.Segmented && position == int32(s.fieldRows[0])*s.rowGroups
}
