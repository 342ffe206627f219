package video

import (
	"sort"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// cut is one packet of a picture: its positions, and the length of the headers before its pixels.
type cut struct {
	from, to int32
	headers  int32
}

// packing learns how a sender cuts a picture into packets, from a picture that
// arrives whole and in order. Most senders cut every picture alike, so it predicts the next.
type packing struct {
	cuts []cut // the last picture learned
	next int   // where in cuts the next packet is expected
	// learning is the picture now arriving, for as long as it has been in order.
	learning []cut
	differs  bool // learning has left cuts
	// changes counts the pictures in a row that were cut unlike the one before.
	changes int
	// unlearned counts the pictures that have ended since one was learned.
	unlearned int
}

func newPacking(g *geometry) packing {
	// Packets that average under 256 bytes are not worth a pair of buffers each.
	most := min(int(g.groups), max(4096, g.bytes(g.groups)/256))
	return packing{cuts: vmem.Touched[cut](most)[:0], learning: vmem.Touched[cut](most)[:0]}
}

// predicts is true unless the sender keeps changing its packing.
func (k *packing) predicts() bool { return len(k.cuts) > 0 && k.changes <= 2 }

// hopeless is true once several pictures have shown that there is nothing to predict.
func (k *packing) hopeless() bool { return k.changes > 2 || len(k.cuts) == 0 && k.unlearned > 2 }

// observe notes a packet, and returns its number in the picture, or -1 if no packet is cut like it.
func (k *packing) observe(c cut, groups int32) int {
	number := k.next
	if number >= len(k.cuts) || k.cuts[number] != c {
		number = k.find(c)
	}
	switch n := len(k.learning); {
	case c.from == 0:
		k.learning = k.learning[:1]
		k.learning[0] = c
		k.differs = number < 0
	case n > 0 && n < cap(k.learning) && k.learning[n-1].to == c.from:
		k.learning = k.learning[:n+1]
		k.learning[n] = c
		k.differs = k.differs || number < 0
	default:
		k.learning = k.learning[:0]
	}
	if c.to == groups {
		k.unlearned++
		switch {
		case len(k.learning) == 0:
		case k.differs:
			spare := k.cuts[:0]
			unmanaged.Store(&k.cuts, k.learning)
			unmanaged.Store(&k.learning, spare)
			number = len(k.cuts) - 1
			k.changes++
			k.unlearned = 0
		default:
			k.changes, k.unlearned = 0, 0
		}
	}
	k.next = number + 1
	return number
}

func (k *packing) find(c cut) int {
	number := sort.Search(len(k.cuts), func(i int) bool { return k.cuts[i].from >= c.from })
	if number == len(k.cuts) || k.cuts[number] != c {
		return -1
	}
	return number
}
