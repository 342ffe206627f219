package video

// span is the pixel groups [from, to) of a picture, counted in wire order.
type span struct{ from, to int32 }

// spans records which parts of a picture have arrived. They are sorted and never
// touch, so a stream in order needs one. The capacity is fixed.
type spans []span

// last is the span that ends furthest on. There must be one.
func (s spans) last() *span { return &s[len(s)-1] }

// prefix is the number of groups that have arrived with no gap before them.
func (s spans) prefix() int32 {
	if len(s) == 0 || s[0].from != 0 {
		return 0
	}
	return s[0].to
}

// after returns the index of the first span that ends after a position.
func (s spans) after(position int32) int {
	if len(s) == 0 || s.last().to <= position {
		return len(s) // as for every packet of a stream in order
	}
	low, high := 0, len(s)
	for low < high {
		if middle := (low + high) / 2; s[middle].to > position {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

// run says whether from has arrived, and how far up to limit the same is true.
func (s spans) run(from, limit int32) (to int32, arrived bool) {
	switch i := s.after(from); {
	case i == len(s):
		return limit, false
	case s[i].from <= from:
		return min(s[i].to, limit), true
	default:
		return min(s[i].from, limit), false
	}
}

// add records a run of which no part has arrived. It fails if there is no room.
func (s *spans) add(from, to int32) bool {
	list := *s
	i := list.after(from)
	joinsLeft := i > 0 && list[i-1].to == from
	joinsRight := i < len(list) && list[i].from == to
	switch {
	case joinsLeft && joinsRight:
		list[i-1].to = list[i].to
		copy(list[i:], list[i+1:])
		*s = (*s)[:len(list)-1]
	case joinsLeft:
		list[i-1].to = to
	case joinsRight:
		list[i].from = from
	case len(list) == cap(list):
		return false
	default:
		*s = (*s)[:len(list)+1]
		copy((*s)[i+1:], list[i:])
		(*s)[i] = span{from, to}
	}
	return true
}

// addIfMissing records a run, unless part of it has arrived or there is no room.
func (s *spans) addIfMissing(from, to int32) bool {
	end, arrived := s.run(from, to)
	return !arrived && end == to && s.add(from, to)
}
