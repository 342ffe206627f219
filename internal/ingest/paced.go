package ingest

import (
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
)

// paced plays a capture file at the speed at which it was recorded. net_pcap
// delivers it as fast as it can, and pictures that far ahead of the clock would be dropped.
type paced struct {
	queue   rx.Queue
	waiting []rx.Frame
	started bool
	offset  int64 // from capture time to the host's
}

func (p *paced) Receive() (frames []rx.Frame, now int64) {
	if len(p.waiting) == 0 {
		frames, now = p.queue.Receive()
		unmanaged.Store(&p.waiting, frames)
	} else {
		now = grainpool.Now()
	}
	if len(p.waiting) > 0 && !p.started {
		p.started = true
		p.offset = now - p.waiting[0].Time
	}
	due := 0
	for due < len(p.waiting) && p.waiting[due].Time+p.offset <= now {
		due++
	}
	frames = p.waiting[:due]
	unmanaged.Store(&p.waiting, p.waiting[due:])
	return frames, now
}
