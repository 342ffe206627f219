package video

import (
	"sort"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// cut is one or more packets that follow one another in a picture, and are alike.
type cut struct {
	span
	// Each has so many pixel groups, after so many bytes of headers.
	groups, headers int32
}

func (c cut) isLike(other cut) bool { return c.groups == other.groups && c.headers == other.headers }

// packing learns how a sender cuts a picture into packets, from a picture that
// arrives whole and in order. Most senders cut every picture alike, so it predicts the next.
type packing struct {
	cuts     []cut // the last picture learned
	observed int   // where in cuts the last packet was
	// learning is the picture now arriving, for as long as it has been in order.
	learning []cut
	differs  bool // learning has left cuts
	// changes counts the pictures in a row that were cut unlike the one before.
	changes int
	// unlearned counts the pictures that have ended since one was learned.
	unlearned int
}

func newPacking(g *geometry) packing {
	// Cuts that average under 256 bytes are not worth a run of buffers each.
	most := min(int(g.groups), max(4096, g.bytes(g.groups)/256))
	// Either half keeps both alive, as the collector may see only one while they are swapped.
	both := vmem.Touched[cut](2 * most)
	return packing{cuts: both[:0:most], learning: both[most:most]}
}

// predicts is true unless the sender keeps changing its packing.
func (k *packing) predicts() bool { return len(k.cuts) > 0 && k.changes <= 2 }

// hopeless is true once several pictures have shown that there is nothing to predict.
func (k *packing) hopeless() bool { return k.changes > 2 || len(k.cuts) == 0 && k.unlearned > 2 }

// from returns the packet that begins at a position, with those like it that follow.
// It looks first at the cut with the number *near and the next, and leaves there the one that it found.
func (k *packing) from(position int32, near *int) (c cut, found bool) {
	number := *near
	if number < len(k.cuts) && position >= k.cuts[number].to {
		number++
	}
	if number >= len(k.cuts) || position < k.cuts[number].from || position >= k.cuts[number].to {
		number = sort.Search(len(k.cuts), func(i int) bool { return k.cuts[i].to > position })
	}
	if number == len(k.cuts) {
		return cut{}, false
	}
	*near = number
	c = k.cuts[number]
	found = position == c.from || (position-c.from)%c.groups == 0
	c.from = position
	return c, found
}

// observe notes packets of a picture with so many groups, and reports whether the packing now has them.
func (k *packing) observe(c cut, groups int32) (known bool) {
	expected, found := k.from(c.from, &k.observed)
	known = found && c.isLike(expected) && c.to <= expected.to
	k.differs = !known || k.differs && c.from != 0
	k.learn(c)
	if c.to != groups {
		return known
	}
	k.unlearned++
	switch {
	case len(k.learning) == 0:
	case k.differs:
		spare := k.cuts[:0]
		unmanaged.Store(&k.cuts, k.learning)
		unmanaged.Store(&k.learning, spare)
		k.changes++
		k.unlearned = 0
		return true
	default:
		k.changes, k.unlearned = 0, 0
	}
	return known
}

// learn adds to the picture now arriving, or gives it up.
func (k *packing) learn(c cut) {
	switch n := len(k.learning); {
	case c.from == 0:
		k.learning = k.learning[:1]
		k.learning[0] = c
	case n == 0 || k.learning[n-1].to != c.from:
		k.learning = k.learning[:0]
	case k.learning[n-1].isLike(c):
		k.learning[n-1].to = c.to
	case n < cap(k.learning):
		k.learning = k.learning[:n+1]
		k.learning[n] = c
	default:
		k.learning = k.learning[:0]
	}
}
