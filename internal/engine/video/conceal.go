package video

import (
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// carriedSpans is how many concealed parts of a picture have an age of their own. Any more share the last's.
const carriedSpans = 2048

// concealer fills holes from the grain before, and knows whether that grain will do.
type concealer struct {
	enabled    bool
	maxRepeats uint64

	// previousValid says that the grain before the window can fill holes, in pictures of its shot.
	previousValid bool
	previousShot  uint32
	lastArrived   uint64 // the newest settled index that had any packet

	// The concealed parts of the grain before, and of the one being filled, take turns in these.
	lists   [2]carriedList
	current int
	read    int // how far the list of the grain before has been used
}

// carried is pixels that have been copied from grain to grain so many times.
type carried struct {
	span
	age uint64
}

type carriedList struct {
	parts []carried
	count int
}

func newConcealer(config FlowConfig, period int64) concealer {
	c := concealer{enabled: config.Conceal, maxRepeats: uint64(int64(config.MaxConceal) / period)}
	for i := 0; i < len(c.lists) && c.enabled; i++ {
		c.lists[i].parts = vmem.Touched[carried](carriedSpans)
	}
	return c
}

// add records a part that lies after all the others.
func (l *carriedList) add(part carried) {
	if l.count > 0 {
		last := &l.parts[l.count-1]
		if last.to == part.from && last.age == part.age || l.count == len(l.parts) {
			last.to = part.to
			last.age = max(last.age, part.age)
			return
		}
	}
	l.parts[l.count] = part
	l.count++
}

// passed notes a settled picture as it leaves the window.
func (c *concealer) passed(p *picture) {
	c.previousValid = p.state != failed
	c.previousShot = p.shot
	if p.packets > 0 {
		c.lastArrived = p.index
	}
	c.current = 1 - c.current
	c.lists[c.current].count = 0
	c.read = 0
}

// repeats reports whether an index for which nothing came gets the last picture again.
func (c *concealer) repeats(index uint64) bool {
	return c.enabled && c.previousValid && index-c.lastArrived <= c.maxRepeats
}

// wouldMix reports whether a picture's holes would be filled from another sender's.
func (c *concealer) wouldMix(p *picture) bool {
	return c.enabled && c.previousValid && p.shot != c.previousShot
}

// carry ages the pixels of a hole, and reports whether they may be shown once more. Holes must come in order.
func (c *concealer) carry(hole span) bool {
	before := &c.lists[1-c.current]
	for hole.from < hole.to {
		for c.read < before.count && before.parts[c.read].to <= hole.from {
			c.read++
		}
		part := carried{span: hole, age: 1}
		if c.read < before.count {
			if old := before.parts[c.read]; old.from <= hole.from {
				part.to = min(hole.to, old.to)
				part.age += old.age
			} else {
				part.to = min(hole.to, old.from)
			}
		}
		if part.age > max(c.maxRepeats, 1) {
			return false
		}
		c.lists[c.current].add(part)
		hole.from = part.to
	}
	return true
}

// fill copies about budget pixel groups from the previous grain into a picture's holes. It returns the picture's next state.
func (c *concealer) fill(g *geometry, p *picture, previous []byte, budget int32) state {
	p.canvas.Flush()
	pixels.Fence()
	for from := p.got.prefix(); from < g.groups; from = p.got.prefix() {
		if budget <= 0 {
			return concealing
		}
		row := int(from / g.rowGroups)
		to, _ := p.got.run(from, int32(row+1)*g.rowGroups)
		if !c.carry(span{from, to}) {
			return failed
		}
		if !p.got.add(from, to) {
			// The list is full and the top is missing: giving up the first span makes room.
			p.got[0] = span{from, to}
		}
		p.canvas.CopyFrom(previous, g.grainRow(row), g.offset(row, from), g.bytes(to-from))
		budget -= to - from
	}
	return concealed
}
