package bench

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/machine/cpus"
)

const (
	// lead is the time to get everything going before the first picture.
	lead = 20 * time.Millisecond
	// giveUpAfter is how late the sender may be. Much later, the engine would take it for one without PTP.
	giveUpAfter = 250 * time.Millisecond
)

// network plays the cameras and the NIC: it fills the queue at the real rate, and drops what finds it full.
type network struct {
	rig     *rig
	feed    *dpdk.Feed
	traffic *traffic
	// cpu is the one before the polling core.
	cpu int
	// spare takes the packets that are dropped.
	spare []byte

	start     time.Time // of the first picture
	pace      pace
	perSecond float64

	rounds         int
	packets        Losses
	due, elapsed   time.Duration // the time that the rounds should have taken, and took
	packetsAtDepth [buffers + 1]int
}

// connect begins the cameras' streams a little in the future.
func (n *network) connect(r *rig) error {
	allowed, err := cpus.Allowed()
	if err != nil {
		return err
	}
	now := grainpool.Now()
	r.next = r.rate.Index(now+int64(lead))&^1 + 2
	*n = network{rig: r, feed: r.feeds[0], cpu: allowed[len(allowed)-2]}
	n.spare = make([]byte, dpdk.PortOptions{MTU: r.config.Ports[0].MTU}.FrameRoom())
	n.start = time.Now().Add(time.Duration(r.rate.Time(r.next) - now))
	if n.traffic, err = r.newTraffic(r.workers[0].flows); err != nil {
		return err
	}
	n.beginRound()
	n.perSecond = float64(n.pace.left) / n.due.Seconds()
	return nil
}

func (n *network) beginRound() {
	first, begin := n.rig.next+uint64(n.rounds*grains), n.due
	n.due = time.Duration(n.rig.rate.Time(first+grains) - n.rig.rate.Time(n.rig.next))
	n.rounds++
	n.pace.beginRound(begin, n.due, n.traffic.beginRound(first, n.rig.packets))
}

func (n *network) queueLasts() time.Duration {
	return time.Duration(buffers / n.perSecond * float64(time.Second))
}

// send sends whole rounds of the rings for at least a duration, unless it falls far behind.
func (n *network) send(ctx context.Context, duration time.Duration) error {
	for {
		for n.pace.left > 0 {
			if now := time.Since(n.start); n.pace.isDue(now) {
				waiting := n.feed.Waiting()
				n.offer(n.pace.take(now, waiting), waiting)
			}
		}
		n.elapsed = time.Since(n.start)
		if ctx.Err() != nil {
			return errInterrupted
		}
		if n.due >= duration || n.pace.mostLate > giveUpAfter {
			return n.awaitEmptyQueue()
		}
		n.beginRound()
	}
}

// offer makes so many packets, and queues those that fit.
func (n *network) offer(count, waiting int) {
	fit := min(count, buffers-waiting)
	if fit > 0 && !n.feed.Send(fit, n.traffic.next) {
		fit = 0 // as a NIC that has no mbuf
	}
	for range count - fit {
		n.traffic.next(n.spare)
	}
	n.packets.Sent += count
	n.packets.Lost += count - fit
	n.packetsAtDepth[waiting] += count
}

func (n *network) awaitEmptyQueue() error {
	queued := uint64(n.packets.Sent - n.packets.Lost)
	for deadline := time.Now().Add(10 * time.Second); n.rig.host.Status().Ports[0].Received < queued; {
		if time.Now().After(deadline) {
			return errors.New("the polling thread has stopped taking packets; please report this")
		}
		time.Sleep(100 * time.Microsecond)
	}
	return nil
}

func (n *network) describeQueue() Queue {
	depth := func(share float64) int {
		seen := 0
		for depth, packets := range n.packetsAtDepth {
			if seen += packets; float64(seen) >= share*float64(n.packets.Sent) {
				return depth
			}
		}
		return buffers
	}
	return Queue{Size: buffers, LastsUS: microseconds(n.queueLasts()), Median: depth(0.5), P99: depth(0.99), Max: depth(1)}
}

func (n *network) describeSender() Sender {
	return Sender{
		CPU: n.cpu, PacketsPerSecond: float64(int(n.perSecond)),
		Share: rounded(min(float64(n.due)/float64(n.elapsed), 1)), MostLateUS: microseconds(n.pace.mostLate),
	}
}

// pace spreads a round's packets evenly over its time. A sender that was held up
// would make a burst that no network does, so it catches up only into a queue that is nearly empty.
type pace struct {
	left int
	// next is when the next packet is due, and step the time between two, in nanoseconds from the start.
	next, step float64
	// delay is how far behind the real time the packets now go.
	delay    float64
	mostLate time.Duration
}

// slack is the most packets that the sender may owe and still send whatever the queue holds.
const slack = 2 * rx.BurstSize

func (p *pace) beginRound(begin, end time.Duration, packets int) {
	p.left, p.next, p.step = packets, float64(begin), float64(end-begin)/float64(packets)
}

func (p *pace) isDue(now time.Duration) bool { return float64(now) >= p.next }

// take returns how many packets go now, when one is due and so many are in the queue.
func (p *pace) take(now time.Duration, waiting int) int {
	late := float64(now) - p.next
	p.mostLate = max(p.mostLate, time.Duration(late))
	p.delay = max(p.delay, late-slack*p.step)
	if waiting < slack {
		p.delay = 0
	}
	if late < p.delay {
		return 0
	}
	count := min(int((late-p.delay)/p.step)+1, rx.BurstSize, p.left)
	p.left -= count
	p.next += float64(count) * p.step
	return count
}

// onCore runs work on a thread of its own, which is pinned to a CPU and ends with it.
func onCore(cpu int, work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := cpus.Pin(0, cpu)
		if err == nil {
			err = work()
		}
		done <- err
	}()
	return <-done
}
