package bench

import (
	"errors"
	"math/rand/v2"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/cpus"
)

// worker plays the NIC for one core, untimed, and then that core, timed.
type worker struct {
	*rig
	core, cpu int
	flows     []int // their numbers in the host
	feed      *dpdk.Feed
	queue     rx.Queue
	// The baseline has its own traffic: one plain leg of each flow.
	traffic, baselineTraffic *traffic
	staging                  *staging
	baseline                 pixels.Baseline
	line                     [64]byte // what the limit writes
	clock                    streamTime
}

func (w *worker) makeTraffic() (err error) {
	if w.traffic, err = w.newTraffic(w.flows); err != nil {
		return err
	}
	w.baselineTraffic = &traffic{}
	for range w.flows {
		w.baselineTraffic.video = append(w.baselineTraffic.video, new(*w.traffic.video[0]))
	}
	return nil
}

// streamTime is when packets would have arrived: start, and step for each since.
type streamTime struct {
	start    int64
	step     float64
	received int
}

// streamClock gives the engine the stream's own time, since the benchmark does not run at the real rate.
type streamClock struct {
	queue rx.Queue
	*streamTime
}

func (c *streamClock) Receive() ([]rx.Frame, int64) {
	frames, _ := c.queue.Receive()
	c.received += len(frames)
	return frames, c.start + int64(float64(c.received)*c.step)
}

// timed returns the thread's CPU time for a call.
func timed(work func()) int64 {
	start := threadTime()
	work()
	return threadTime() - start
}

func threadTime() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // fails only for an unknown clock
	return now.Nano()
}

func mallocs() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

// run does one round of a variant, and returns its CPU time.
func (w *worker) run(v variant) (spent int64, err error) {
	// The thread is given back, because the runtime would allocate to replace it, and that would count.
	runtime.LockOSThread()
	defer func() {
		if allowed, _ := cpus.Allowed(); cpus.Pin(0, allowed...) == nil {
			runtime.UnlockOSThread()
		}
	}()
	// Whatever fails, the other workers must not be left at the barrier.
	err = cpus.Pin(0, w.cpu)
	switch v {
	case limit:
		spent = w.fillRings()
	case twoPass:
		w.staging.beginRound(w.next)
		spent = w.stream(w.baselineTraffic, w.baselineTraffic.beginRound(w.next, w.packets), w.staging.pollAll)
		err = errors.Join(err, w.staging.check())
	default:
		packets := w.traffic.beginRound(w.next, w.packets)
		w.clock = streamTime{start: w.rate.Time(w.next), step: float64(w.rate.Time(grains)) / float64(packets)}
		pollAll := func() { w.host.PollAll(w.core) }
		w.barrier.wait()
		before := mallocs()
		spent = w.stream(w.traffic, packets, pollAll)
		if after := mallocs(); w.core == 0 {
			w.allocs = append(w.allocs, float64(after-before))
		}
		w.barrier.wait()
	}
	return spent, err
}

// stream sends so many packets, a ring's worth at a time, and times pollAll.
func (w *worker) stream(t *traffic, left int, pollAll func()) (spent int64) {
	// Every worker takes as many turns as the one with most flows.
	turns := (left*len(w.workers[0].flows)/len(w.flows) + buffers - 1) / buffers
	for range turns {
		for room := buffers; room > 0 && left > 0 && w.feed.Send(min(rx.BurstSize, left), t.next); room -= rx.BurstSize {
			left -= min(rx.BurstSize, left)
		}
		w.barrier.wait()
		spent += timed(pollAll)
		w.barrier.wait()
	}
	return spent
}

// fillRings is the limit: it streams over every grain, and reads nothing.
func (w *worker) fillRings() int64 {
	fill := func() {
		for index := range uint64(grains) {
			for _, flow := range w.flows {
				w.baseline.Fill(w.host.Ring(flow).Payload(index), &w.line)
			}
		}
		pixels.Fence()
	}
	// Not zeros: AMD's processors write those far faster than any picture.
	_, _ = rand.NewChaCha8([32]byte{}).Read(w.line[:])
	w.barrier.wait()
	spent := timed(fill)
	w.barrier.wait()
	clear(w.line[:]) // the engine relies on zeros in the padding of rows
	fill()
	return spent
}
