package watch

import (
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/timing"
)

// drain analyses the notes that the rings hold.
func (w *Watch) drain() {
	for _, r := range w.recorders {
		var polls timing.Arrival // a burst is written whole, so its note comes before it
		end := r.published.Load()
		for i := r.read.Load(); i < end; i++ {
			switch n := &r.notes[i%ringNotes]; n.leg {
			case burstNote:
				polls = timing.Arrival{Earliest: int64(n.rtp) - int64(w.port.Hold), Latest: n.time}
			case overflowNote:
				w.eachAnalyser(func(a *timing.Analyser) { a.Interrupt(whyOverflow) })
			default:
				w.take(n, polls)
			}
		}
		r.read.Store(end)
	}
}

func (w *Watch) take(n *note, polls timing.Arrival) {
	leg := w.slots[n.leg.slot()]
	if leg == nil || leg.id != n.leg {
		return
	}
	if polls.Earliest <= 0 && w.port.Arrivals != status.ByCapture {
		return // no poll has emptied the queue yet
	}
	at, arrivals := w.arrivalOf(n, polls)
	if arrivals != leg.arrivals && leg.arrivals != "" {
		leg.analyser.Interrupt(whySwitched)
	}
	leg.arrivals = arrivals
	if arrivals == status.ByNIC {
		leg.analyser.Doubt(w.nic.doubt)
	}
	leg.analyser.Take(timing.Header{RTP: n.rtp, Row: n.row}, at)
}

func (w *Watch) arrivalOf(n *note, polls timing.Arrival) (_ timing.Arrival, arrivals string) {
	switch {
	case w.port.Arrivals == status.ByCapture:
		return timing.Arrival{Earliest: n.time, Latest: n.time}, status.ByCapture
	case w.port.Arrivals == status.ByNIC && n.time != 0:
		w.nic.offer(fix{n.time, polls})
		if at, isKnown := w.nic.timeOf(n.time, polls); isKnown {
			return timing.Arrival{Earliest: at, Latest: at}, status.ByNIC
		}
	}
	// After a step back, the two are the wrong way round.
	polls.Earliest = min(polls.Earliest, polls.Latest)
	return polls, status.ByPolls
}
