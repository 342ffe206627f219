package video

import "github.com/ingestd/ingestd/internal/engine/video/pixels"

// concealer fills holes from the grain before, and knows whether that grain will do.
type concealer struct {
	enabled    bool
	maxRepeats uint64

	previousValid bool   // the grain before the window can fill holes
	lastArrived   uint64 // the newest settled index that had any packet
}

// passed notes a settled picture as it leaves the window.
func (c *concealer) passed(p *picture) {
	c.previousValid = p.state != failed
	if p.packets > 0 {
		c.lastArrived = p.index
	}
}

// repeats reports whether an index for which nothing came gets the last picture again.
func (c *concealer) repeats(index uint64) bool {
	return c.enabled && c.previousValid && index-c.lastArrived <= c.maxRepeats
}

// fill copies about budget pixel groups from the previous grain into a picture's holes, and reports whether it is whole.
func (c *concealer) fill(g *geometry, p *picture, previous []byte, budget int32) bool {
	p.canvas.Flush()
	pixels.Fence()
	for from := p.got.prefix(); from < g.groups; from = p.got.prefix() {
		if budget <= 0 {
			return false
		}
		row := int(from / g.rowGroups)
		to, _ := p.got.run(from, int32(row+1)*g.rowGroups)
		if !p.got.add(from, to) {
			// The list is full and the top is missing: giving up the first span makes room.
			p.got[0] = span{from, to}
		}
		p.canvas.CopyFrom(previous, g.grainRow(row), g.offset(row, from), g.bytes(to-from))
		budget -= to - from
	}
	return true
}
