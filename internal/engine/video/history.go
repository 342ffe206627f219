package video

import (
	"math"
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// recallTime is how long, beyond a hole's wait, a settled picture is recognised.
const recallTime = int64(300 * time.Millisecond)

// history holds the open pictures and the most recent others.
type history struct {
	window   *window
	pictures []picture
	made     uint64
}

func newHistory(w *window) history {
	return history{window: w, pictures: vmem.Touched[picture](2*len(w.open) + 32)}
}

// newPicture takes the place of the oldest picture that is not in the window.
func (h *history) newPicture() *picture {
	for {
		p := &h.pictures[h.made%uint64(len(h.pictures))]
		h.made++
		if !h.window.has(p) {
			unmanaged.Store(p, picture{id: h.made})
			return p
		}
	}
}

// forget keeps any further packet from finding a picture. Those that are open stay so until their deadlines.
func (h *history) forget() {
	for i := range h.pictures {
		h.pictures[i].Valid = false
	}
}

// recall finds the picture of a packet, or returns nil. A looped stream has several with one
// timestamp: a leg is in the oldest that it has not ended. If it rewinds, those that it has ended are past.
func (h *history) recall(a *arrival, rewinds bool) (found *picture) {
	leg := a.leg.ID
	oldest := recallTime + h.window.wait + h.window.timeline.Period
	rank := func(p *picture) int64 {
		if p.deliveries[leg].ended {
			return int64(p.id)
		}
		return math.MaxInt64 - int64(p.id)
	}
	for i := range h.pictures {
		p := &h.pictures[i]
		if p.Key != a.key() || !p.senders.Accepts(leg, a.SSRC) || rewinds && p.deliveries[leg].ended {
			continue
		}
		if (p.state == filling || rtp.Abs(a.at-p.began) < oldest) && (found == nil || rank(p) > rank(found)) {
			found = p
		}
	}
	return found
}

// bySerial finds a sender's picture that has had a slot, or returns nothing.
func (h *history) bySerial(epoch uint32, serial int64) *picture {
	for i := range h.pictures {
		if p := &h.pictures[i]; p.epoch == epoch && p.serial == serial && p.state != refused {
			return p
		}
	}
	return &nothing
}
