package bench

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// reader is a flow of any media.
type reader interface {
	Wait(seen uint32, timeout time.Duration) uint32
	Close() error
}

// readers sleep on their flows, so that each commit has a thread to wake. They read no pixels.
type readers struct {
	open       []reader
	processors int // Go's, before the readers had theirs
	running    sync.WaitGroup
	stopping   atomic.Bool
	wakes      atomic.Int64
}

func (r *readers) start(domain *grainpool.Domain, flows []config.Flow) error {
	// With too few, a reader that wakes would take the sender's.
	r.processors = runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + len(flows))
	for _, flow := range flows {
		opened, err := openReader(domain, flow)
		if err != nil {
			return err
		}
		r.open = append(r.open, opened)
		seen := opened.Wait(0, 0)
		r.running.Go(func() { r.follow(opened, seen) })
	}
	return nil
}

func openReader(domain *grainpool.Domain, flow config.Flow) (reader, error) {
	switch flow.Carries() {
	case sdp.Video:
		return domain.Open(flow.FlowID())
	case sdp.Audio:
		return domain.OpenAudio(flow.FlowID())
	}
	return domain.OpenData(flow.FlowID())
}

func (r *readers) follow(flow reader, seen uint32) {
	for more := true; more; more = !r.stopping.Load() {
		if next := flow.Wait(seen, 100*time.Millisecond); next != seen {
			seen = next
			r.wakes.Add(1)
		}
	}
}

func (r *readers) stop() {
	r.stopping.Store(true)
	r.running.Wait()
}

func (r *readers) close() (err error) {
	r.stop()
	runtime.GOMAXPROCS(r.processors) // 0 changes nothing
	for _, flow := range r.open {
		err = errors.Join(err, flow.Close())
	}
	return err
}
