package replicate

// flagGap writes an invalid header for each grain that the target's head is about to pass over, and
// reports whether none is left. MXL's target leaves such slots alone, and MXL's readers do not
// check a slot's index, so they would take an older grain for the missing one.
func (s *stream) flagGap() bool {
	if !s.toMXL {
		return true
	}
	lapAgo := s.next - min(s.next, uint64(len(s.regions)))
	for index := max(s.claimed, lapAgo) + 1; index < s.next; index++ {
		if !s.hasRoom() {
			return false
		}
		h := s.blank
		h.index, h.flags = index, flagInvalid
		// A completion would move the head before the rest of the gap is flagged.
		s.enqueue(write{index: index, header: h, quiet: true})
		s.remember(h, true)
		s.claimed = index
	}
	return true
}
