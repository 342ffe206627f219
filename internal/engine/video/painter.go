package video

import (
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/st2110"
)

// painter writes pixels into open pictures.
type painter struct {
	geometry *geometry
	layout   *pixels.Layout
	list     *pixels.List // for the general path, which writes at once
	// seamless is true where pixels that follow each other on the wire do so in the grain.
	seamless bool
}

func newPainter(g *geometry, config FlowConfig) painter {
	return painter{
		geometry: g,
		layout:   config.Layout,
		list:     pixels.NewList(config.Permit, config.Layout),
		seamless: config.Layout.Seamless && g.scan != st2110.Segmented,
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
				p.canvas.Put(w.list, g.grainRow(r.row), g.offset(r.row, from), part)
				w.list.Write()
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

// put adds a packet's pixels to a list, and has the canvas's cursor wait for the next packet's.
func (w *painter) put(list *pixels.List, p *picture, from, to int32, data []byte) {
	g := w.geometry
	list.BeginPacket(vmem.Address(data))
	row := int(from / g.rowGroups)
	for offset := g.offset(row, from); len(data) > 0; offset = 0 {
		inRow := min(g.bytes(g.rowGroups)-offset, len(data))
		p.canvas.Put(list, g.grainRow(row), offset, data[:inRow])
		data = data[inRow:]
		row++
	}
	rowStep := 1
	if g.scan == st2110.Segmented {
		rowStep = 2
	}
	row = int(to / g.rowGroups)
	p.canvas.Seek(to, g.grainRow(row), g.offset(row, to), rowStep)
}
