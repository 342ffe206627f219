package detect

import "slices"

// maxValues bounds a tally. A sound stream has one or two values in most of them.
const maxValues = 64

type vote[T comparable] struct {
	value T
	count uint64
}

// tally counts the votes for the first values that it meets, so that a few damaged packets decide nothing.
type tally[T comparable] []vote[T]

func (t *tally[T]) add(value T) { t.addMany(value, 1) }

func (t *tally[T]) addMany(value T, count uint64) {
	at := slices.IndexFunc(*t, func(v vote[T]) bool { return v.value == value })
	if at >= 0 {
		(*t)[at].count += count
	} else if len(*t) < maxValues {
		*t = append(*t, vote[T]{value, count})
	}
}

func (t tally[T]) total() (total uint64) {
	for _, v := range t {
		total += v.count
	}
	return total
}

// winner has a count of 0 if there were no votes.
func (t tally[T]) winner() (best vote[T]) {
	for _, v := range t {
		if v.count > best.count {
			best = v
		}
	}
	return best
}

// isSplit reports whether the winner has more rivals than damage explains.
func (t tally[T]) isSplit() bool {
	total := t.total()
	won := t.winner().count
	return total-won > 1 && !nearlyAll(won, total)
}

// nearlyAll is the share of packets that must fit a rule.
func nearlyAll(some, all uint64) bool { return some > 0 && 10*some >= 9*all }
