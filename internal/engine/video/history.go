package video

import (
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

// recall finds the picture of a packet, or returns nil.
func (h *history) recall(leg int, key rtp.Key, ssrc uint32, now int64) *picture {
	oldest := recallTime + h.window.wait + h.window.timeline.Period
	for i := range h.pictures {
		p := &h.pictures[i]
		if p.Key == key && p.senders.Accepts(leg, ssrc) && (p.state == filling || rtp.Abs(now-p.began) < oldest) {
			return p
		}
	}
	return nil
}
