package ancillary

// packets is what one leg has brought, or two that are copies, under the sequence numbers of the first.
type packets struct {
	scan      scan
	run, twin *run // twin may be nil
	// offset is the twin's sequence number less the run's.
	offset uint16
	// legs has a bit for each leg.
	legs uint8
}

// at returns the packet with a number and the run that has it, or nil.
func (ps packets) at(sequence uint16) (*kept, *run) {
	k := ps.run.at(sequence)
	if ps.twin != nil && (k == nil || k.unreadable) {
		if other := ps.twin.at(sequence + ps.offset); other != nil {
			return other, ps.twin
		}
	}
	return k, ps.run
}

// extent is all the packets of one picture.
type extent struct {
	packets
	first, last uint16
}

func (e extent) size() uint16 { return e.last - e.first + 1 }

// extentOf finds a picture's packets, if it is certain that none is missing.
func (ps packets) extentOf(picture name) (e extent, whole bool) {
	start, found := ps.run.search(picture, ps.scan)
	if !found && ps.twin != nil {
		start, found = ps.twin.search(picture, ps.scan)
		start -= ps.offset
	}
	if !found || !ps.has(start, picture) {
		return e, false
	}
	e = extent{packets: ps, first: start, last: start}
	for ps.has(e.last+1, picture) {
		e.last++
	}
	if !ps.ends(e.last) {
		return e, false
	}
	for ps.has(e.first-1, picture) {
		e.first--
	}
	return e, ps.begins(e.first)
}

// has reports whether the packet with a number is there to be used, and of a picture.
func (ps packets) has(sequence uint16, picture name) bool {
	k, r := ps.at(sequence)
	return k != nil && r.hasData(k) && ps.scan.same(k.name, picture)
}

// ends reports whether a packet is the last of its picture.
func (ps packets) ends(sequence uint16) bool {
	k, _ := ps.at(sequence)
	if k.marker && !ps.run.marksEarly && (ps.twin == nil || !ps.twin.marksEarly) {
		return true
	}
	next, _ := ps.at(sequence + 1)
	return next != nil && ps.divides(k, next)
}

// begins reports whether a packet is the first of its picture.
func (ps packets) begins(sequence uint16) bool {
	k, _ := ps.at(sequence)
	if before, _ := ps.at(sequence - 1); before != nil {
		return ps.divides(before, k)
	}
	if !ps.run.isRegular() || ps.run.marksEarly {
		return false
	}
	// It is if the pictures before it have lost a marker for each number that is missing.
	for missing := 1; missing < keptPackets/2; missing++ {
		before, _ := ps.at(sequence - 1 - uint16(missing))
		if before == nil {
			continue
		}
		markers, exact := ps.scan.distance(before.name, k.name)
		if before.marker {
			markers--
		}
		return exact && !before.unreadable && markers == missing
	}
	return false
}

// divides reports whether a picture ends between two packets in a row. A timestamp that
// changes without a marker may be a stray's, unless it is the next or the sender sets no markers.
func (ps packets) divides(k, next *kept) bool {
	if ps.scan.same(k.name, next.name) {
		return false
	}
	pictures, _ := ps.scan.distance(k.name, next.name)
	return k.marker || pictures == 1 || pictures > 1 && !ps.run.marks
}
