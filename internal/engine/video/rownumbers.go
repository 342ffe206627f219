package video

import "github.com/ingestd/ingestd/st2110"

// rowNumbering watches for proof of how a sender numbers the rows of a field.
// Under the wrong numbering a picture cannot become whole.
type rowNumbering struct {
	geometry *geometry
	// proven is set by a whole picture, and doubted by one packet that contradicts it.
	proven, doubted bool
}

// lastRow is a leg's last row header.
type lastRow struct {
	st2110.RowHeader
	sequence uint16
}

// learn reports whether a packet has changed the geometry's numbering.
func (r *rowNumbering) learn(last *lastRow, packet *st2110.Packet) (changed bool) {
	g := r.geometry
	shift := g.rowShift
	follows := uint16(packet.Sequence) == last.sequence+1
	for i := range packet.NumRows() {
		h := packet.Row(i)
		if h.Length == 0 {
			continue
		}
		switch byFrame := h.Row&1 == h.Field; {
		case !byFrame && h.Row < g.fieldRows[h.Field]:
			shift = 0
		case !byFrame:
		case follows && h.Field == last.Field && h.Row == last.Row+2:
			shift = 1
		case h.Row >= g.fieldRows[h.Field] && h.Row/2 < g.fieldRows[h.Field] && !r.proven:
			shift = 1
		}
		last.RowHeader = h
		follows = true
	}
	last.sequence = uint16(packet.Sequence)
	if shift == g.rowShift {
		return false
	}
	if r.proven && !r.doubted {
		r.doubted = true // one odd packet must not undo what whole pictures have shown
		return false
	}
	g.rowShift = shift
	r.proven, r.doubted = false, false
	return true
}

func (r *rowNumbering) prove() { r.proven, r.doubted = true, false }

// trusted is false while a row may have been put in another's place, so that slices have to wait.
func (r *rowNumbering) trusted() bool {
	return r.geometry.scan == st2110.Progressive || r.proven && !r.doubted
}

// rowRange watches for a sender that numbers its rows as SDI does, and not from 0.
type rowRange struct {
	stamp  uint32
	field  int
	lowest int
}

func (r *rowRange) see(stamp uint32, h st2110.RowHeader) {
	if r.stamp != stamp || r.field != h.Field || h.Row < r.lowest {
		*r = rowRange{stamp: stamp, field: h.Field, lowest: h.Row}
	}
}

// startsElsewhere reports whether a packet ends a picture that has the right count of rows, and the row at which that began.
func (r *rowRange) startsElsewhere(packet *st2110.Packet, g *geometry) (firstRow int, found bool) {
	r.see(packet.Timestamp, packet.Row(0))
	last := packet.Row(packet.NumRows() - 1)
	return r.lowest, packet.Marker && r.lowest > 0 && last.Row-r.lowest+1 == g.fieldRows[last.Field&1]
}
