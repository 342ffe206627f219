package bench

import (
	"math/rand/v2"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

// worker plays the NIC for one core, untimed, and then that core, timed.
type worker struct {
	*rig
	core, cpu int
	flows     []int // their numbers in the host
	feed      *dpdk.Feed
	queue     rx.Queue
	// senders feed the engine, a leg's worth of flows after another. The baseline has its own, of one leg.
	senders, baselineSenders []*sender.Sender
	staging                  *staging
	baseline                 pixels.Baseline
	line                     [64]byte // what the limit writes
	clock                    streamTime
}

func (w *worker) addFlow(number int, flow config.Flow) error {
	for leg := range flow.Stream.Legs {
		s, err := sender.New(flow.Stream, leg, w.pattern, w.PacketSize)
		if err != nil {
			return err
		}
		if leg == 0 {
			w.baselineSenders = append(w.baselineSenders, new(*s))
			w.senders = slices.Insert(w.senders, len(w.flows), s)
		} else {
			w.senders = append(w.senders, s)
		}
	}
	w.flows = append(w.flows, number)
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
		if w.staging == nil {
			w.staging = newStaging(w)
		}
		spent = w.stream(w.baselineSenders, w.staging.pollAll)
	default:
		rate := w.senders[0].Rate
		w.sound.beginRound(rate.Time(w.next + grains))
		perRound := grains*w.packets*len(w.senders) + w.sound.packets
		w.clock = streamTime{start: rate.Time(w.next), step: float64(grains*w.period) / float64(perRound)}
		pollAll := func() { w.host.PollAll(w.core) }
		w.barrier.wait()
		before := mallocs()
		spent = w.stream(w.senders, pollAll)
		if after := mallocs(); w.core == 0 {
			w.allocs = append(w.allocs, float64(after-before))
		}
		w.barrier.wait()
	}
	return spent, err
}

// stream interleaves the senders packet by packet, a ring's worth at a time, and times pollAll.
func (w *worker) stream(senders []*sender.Sender, pollAll func()) (spent int64) {
	turn, index := 0, w.next
	videoPackets := grains * w.packets * len(senders)
	fill := func(buffer []byte) int {
		if w.sound.packets > 0 && w.sound.isNext(videoPackets) {
			return w.sound.next(buffer)
		}
		if turn == 0 && senders[0].Done() {
			for _, s := range senders {
				s.Begin(index)
			}
			index++
		}
		s := senders[turn]
		turn = (turn + 1) % len(senders)
		return s.Next(buffer)
	}
	// Every worker takes as many turns as the one with most flows.
	perFlow := videoPackets / len(w.flows)
	left := videoPackets + w.sound.packets
	for range (perFlow*len(w.workers[0].flows) + w.sound.packets + buffers - 1) / buffers {
		for room := buffers; room > 0 && left > 0 && w.feed.Send(min(rx.BurstSize, left), fill); room -= rx.BurstSize {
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
				w.baseline.Fill(w.host.Ring(flow).Payload(index), w.line[:])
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
