package engine

import "github.com/ingestd/ingestd/st2110"

// learnRowNumbers watches for proof of how a sender numbers the rows of a field.
// Under the wrong numbering a picture cannot become whole.
func (f *Flow) learnRowNumbers(l *leg, packet *st2110.Packet) {
	s := &f.shape
	shift, follows := s.rowShift, uint16(packet.Sequence) == l.lastRowWire+1
	for i := range packet.NumRows() {
		h := packet.Row(i)
		if h.Length == 0 {
			continue
		}
		switch byFrame := h.Row&1 == h.Field; {
		case !byFrame && h.Row < s.fieldRows[h.Field]:
			shift = 0
		case !byFrame:
		case follows && h.Field == l.lastRow.Field && h.Row == l.lastRow.Row+2:
			shift = 1
		case h.Row >= s.fieldRows[h.Field] && h.Row/2 < s.fieldRows[h.Field] && !f.rowsProven:
			shift = 1
		}
		l.lastRow, follows = h, true
	}
	l.lastRowWire = uint16(packet.Sequence)
	switch {
	case shift == s.rowShift:
	case f.rowsProven && !f.rowsDoubted:
		f.rowsDoubted = true // one odd packet must not undo what whole pictures have shown
	default:
		s.rowShift, f.rowsProven, f.rowsDoubted = shift, false, false
		f.failMisnumbered()
	}
}

// trustsRows is false while a row may have been put in another's place, so that slices have to wait.
func (f *Flow) trustsRows() bool {
	return f.shape.scan == st2110.Progressive || f.rowsProven && !f.rowsDoubted
}

// failMisnumbered gives up the open pictures that have a row which the other numbering puts elsewhere.
func (f *Flow) failMisnumbered() {
	for index := f.oldest; index < f.next; index++ {
		if p := f.opened(index); p != nil && p.state == filling && len(p.got) > 0 {
			if p.field != 0 || p.got[len(p.got)-1].to > f.shape.rowGroups {
				f.fail(p)
			}
		}
	}
}
