package video

// The short path's part for headers that only some streams have.

// tagsOf returns the bytes of one or two VLAN tags before a plain IP header. It is 0 if
// the frame has something else there, or is tagged only for other VLANs than one that is not 0.
func tagsOf(h *headers, size uint32, vlan uint16) (bytes uint32) {
	const (
		etherVLAN, etherQinQ, etherOldQinQ = 0x8100, 0x88a8, 0x9100
		vlanID                             = 0xfff
	)
	wanted := vlan == 0
	for bytes < 2*vlanTagSize {
		tag := h.movedBy(bytes).word(etherTypeAt)
		bytes += vlanTagSize
		if kind := tag >> 16; kind != etherVLAN && kind != etherQinQ && kind != etherOldQinQ || size < plainHeaders+bytes {
			break
		}
		wanted = wanted || vlan == uint16(tag&vlanID)
		if wanted && h.movedBy(bytes).word(etherTypeAt)>>8 == plainIPv4 {
			return bytes
		}
	}
	return 0
}

// optionalParts returns the bytes of a packet's CSRCs and header extension. It is 0 if they leave
// no room for a row header, or if the RTP header's first word has any other difference from the foretold one.
func optionalParts(h *headers, difference, end uint32) (bytes uint32) {
	const (
		extensionBit = 0x10 << 24
		csrcCount    = 0x0f << 24
	)
	bytes = 4 * (difference & csrcCount >> 24)
	if difference&^(extensionBit|csrcCount) != 0 || plainHeaders+bytes > end {
		return 0
	}
	if difference&extensionBit != 0 {
		bytes += 4 + 4*(h.movedBy(bytes).word(optionalAt)&0xffff)
	}
	if plainHeaders+bytes > end {
		return 0
	}
	return bytes
}

// followRows reads row headers of which each goes on where the last ends, and the first where the streak stands.
// It returns where the pixels start, and their length. For any other headers, both are 0.
func (s *streak) followRows(h *headers, end uint32) (start, length uint32) {
	place, rowLeft := s.place, s.rowLeft
	for start = plainHeaders; start <= end; start += rowHeaderSize {
		row := h.movedBy(start - plainHeaders)
		part, stated := row.word(rowsAt)>>16, row.word(placeAt)
		if stated&^anotherRow != place || part == 0 || part > rowLeft {
			break
		}
		length += part
		if stated&anotherRow == 0 {
			return start, length
		}
		if part == rowLeft {
			place = place&rowOfPlace + s.placeStep
			rowLeft = s.rowBytes
			continue
		}
		g := &s.flow.geometry
		groups, whole := g.groupsIn(int(part))
		if !whole {
			break
		}
		place += uint32(groups) * g.groupWidth
		rowLeft -= part
	}
	return 0, 0
}
