package video

import (
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
)

// painter writes pixels into open pictures.
type painter struct {
	geometry *geometry
	layout   *pixels.Layout
	list     *pixels.List // for the general path, which writes at once
}

func newPainter(g *geometry, config FlowConfig) painter {
	return painter{
		geometry: g,
		layout:   config.Layout,
		list:     pixels.NewList(config.Permit, config.Layout),
	}
}

// paintResult is what became of a packet.
type paintResult uint8

const (
	alreadyThere paintResult = iota
	tooScattered             // the picture's spans have no room for it
	painted
	otherPixels // the picture has others in that place
)

// paint writes whatever parts of a packet have not arrived yet.
func (w *painter) paint(p *picture, a *arrival, fresh bool) paintResult {
	g := w.geometry
	result := alreadyThere
	data := a.Data
	for i := range a.NumRows() {
		h := a.Row(i)
		r, fits := g.locate(h)
		for from := r.from; fits && from < r.to; {
			to, arrived := p.got.run(from, r.to)
			part := data[g.bytes(from-r.from):g.bytes(to-r.from)]
			switch {
			case arrived:
				// A copy has its original's number. Other pixels under a new
				// number mean two pictures with one timestamp: neither can be trusted.
				if fresh && !p.canvas.Holds(g.grainRow(r.row), g.offset(r.row, from), part) {
					return otherPixels
				}
			case p.got.add(from, to):
				w.put(w.list, p, from, to, part)
				result = painted
			case result != painted:
				result = tooScattered
			}
			from = to
		}
		data = data[h.Length:]
	}
	return result
}

// put writes the list, and then the pixels between two positions. It leaves the canvas's cursor at their end.
func (w *painter) put(list *pixels.List, p *picture, from, to int32, data []byte) {
	g := w.geometry
	for row := int(from / g.rowGroups); from < to; row++ {
		end := min(int32(row+1)*g.rowGroups, to)
		next := end
		if g.endsField(end) {
			next = pixels.Nowhere // the next row is not below this one
		}
		length := g.bytes(end - from)
		p.canvas.Put(list, g.grainRow(row), g.offset(row, from), data[:length], next)
		from, data = end, data[length:]
	}
}
