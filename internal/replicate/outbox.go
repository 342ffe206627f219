package replicate

import (
	"time"

	"github.com/ingestd/ingestd/internal/replicate/libfabric"
	"github.com/ingestd/ingestd/internal/status"
)

// carrier is a stream of grains or of samples, over one connection.
type carrier interface {
	// resume starts at the head. next is where an earlier connection stopped, or 0.
	resume(next uint64)
	// step sends what is new, then waits a little for the target or for the source.
	step() error
	// abandon counts what was still on its way when the connection ended.
	abandon()
	moveCounts(to *status.Target)
	// lossAdvice words the alarm for a target that has fallen behind.
	lossAdvice(address string) string
	writes() *outbox
}

// outbox is how far a stream's writes have got.
type outbox struct {
	link *libfabric.Link
	// next is the source's first index that has not been begun.
	next uint64
	// The writes from retired to posted are on their way, and those up to queued wait for room.
	retired, posted, queued uint64
	movedAt                 time.Time

	bytes      uint64
	fellBehind bool
}

func (o *outbox) writes() *outbox { return o }

func (o *outbox) noteQueued() {
	if o.retired == o.queued {
		o.movedAt = time.Now()
	}
	o.queued++
}

func (o *outbox) stalledFor() time.Duration {
	if o.retired == o.queued {
		return 0
	}
	return time.Since(o.movedAt)
}
