package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/status"
)

// The verdicts on a trial.
const (
	// NoLoss: every packet and picture arrived.
	NoLoss = "no_loss"
	// LostInStalls: the core kept up while it ran. No more packets were lost than came during its stalls.
	LostInStalls = "lost_in_stalls"
	// Overloaded: the core lost more than its stalls explain.
	Overloaded = "overloaded"
	// LostPictures: every packet arrived, but not every picture, as when the sender pauses past a deadline.
	LostPictures = "lost_pictures"
	// SenderTooSlow: the trial says nothing about the core at this rate.
	SenderTooSlow = "sender_too_slow"
)

// Trial is one run of so many flows at their real rate.
type Trial struct {
	Flows   int     `json:"flows"`
	Verdict string  `json:"verdict"`
	Seconds float64 `json:"seconds"`
	CPU     int     `json:"cpu"`
	// Unmanaged is true where the thread polled outside Go's runtime.
	Unmanaged bool `json:"unmanaged"`
	// Load is the share of the time that the core was busy, as its status counts it.
	Load float64 `json:"load"`
	// BusyNsPerPacket leaves out stalls. Like Result's times, it is for each packet of one leg's video.
	BusyNsPerPacket float64 `json:"busy_ns_per_packet"`
	// Burst is the mean number of packets in a poll that found any.
	Burst float64 `json:"burst"`
	Queue Queue   `json:"queue"`
	// Packets are lost where they find the queue full. Pictures are lost unless they are complete.
	Packets  Losses `json:"packets"`
	Pictures Losses `json:"pictures"`
	// PicturesChecked counts the valid grains that the rings held at the end, which are compared with what was sent.
	PicturesChecked int    `json:"pictures_checked"`
	Stalls          Stalls `json:"stalls"`
	Sender          Sender `json:"sender"`
	Readers         int    `json:"readers"`
	Wakes           int64  `json:"wakes"`
}

// Queue is how many packets an arriving one found waiting.
type Queue struct {
	Size int `json:"size"`
	// LastsUS is the time in which it fills.
	LastsUS float64 `json:"lasts_us"`
	Median  int     `json:"median"`
	P99     int     `json:"p99"`
	Max     int     `json:"max"`
}

// Losses counts packets or pictures, of all flows.
type Losses struct {
	Sent int `json:"sent"`
	Lost int `json:"lost"`
}

// Sender is how well the stand-in for the network did.
type Sender struct {
	CPU int `json:"cpu"`
	// PacketsPerSecond is the real rate, and Share is how much of that it made.
	PacketsPerSecond float64 `json:"packets_per_second"`
	Share            float64 `json:"share"`
	MostLateUS       float64 `json:"most_late_us"`
}

func (t *Trial) keptUp() bool { return t.Verdict == NoLoss || t.Verdict == LostInStalls }

func (t *Trial) judge() string {
	const leastShare = 0.99
	switch {
	case float64(t.Packets.Lost) > t.Stalls.TotalUS/1e6*t.Sender.PacketsPerSecond:
		return Overloaded
	case t.Sender.Share < leastShare || t.Sender.MostLateUS > microseconds(giveUpAfter):
		return SenderTooSlow
	case t.Packets.Lost > 0:
		return LostInStalls
	case t.Pictures.Lost > 0:
		return LostPictures
	}
	return NoLoss
}

// liveRig is a host that polls on its own thread, as the daemon's does.
type liveRig struct {
	*rig
	meter   pollMeter
	network network
	readers readers
}

func runTrial(ctx context.Context, workload Workload, duration time.Duration, withReaders bool) (trial Trial, err error) {
	l, err := newLiveRig(workload)
	if err != nil {
		return trial, err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	if withReaders {
		if err := l.readers.start(l.host.Domain(), l.config.Flows); err != nil {
			return trial, err
		}
	}
	if err := l.run(ctx, duration); err != nil {
		return trial, err
	}
	return l.describe()
}

func newLiveRig(workload Workload) (*liveRig, error) {
	r, err := planRig(workload)
	if err != nil {
		return nil, err
	}
	l := &liveRig{rig: r}
	metered := func(_, _ int, queue rx.Queue) rx.Receive {
		l.meter.queue = queue
		return l.meter.Receive
	}
	if err := r.open(ingest.Options{Wrap: metered}, buffers+dpdk.ReadAhead); err != nil {
		return nil, errors.Join(err, r.close())
	}
	r.feeds[0].Mute()
	return l, nil
}

func (l *liveRig) close() error { return errors.Join(l.readers.close(), l.rig.close()) }

// run sends for a duration, and returns once the core has taken everything and stopped.
func (l *liveRig) run(ctx context.Context, duration time.Duration) error {
	if err := l.host.Run(); err != nil {
		return err
	}
	if err := l.network.connect(l.rig); err != nil {
		return err
	}
	l.meter.stalls.least = min(l.network.queueLasts(), longestPoll)
	err := onCore(l.network.cpu, func() error { return l.network.send(ctx, duration) })
	err = errors.Join(err, l.host.Stop())
	l.readers.stop()
	return err
}

func (l *liveRig) describe() (t Trial, err error) {
	document := l.host.Status()
	n, core := &l.network, document.Cores[0]
	t = Trial{
		Flows: l.Flows, Seconds: rounded(n.elapsed.Seconds()), CPU: core.CPU, Unmanaged: core.Unmanaged,
		Load:     rounded(min(core.BusySeconds/n.elapsed.Seconds(), 1)),
		Burst:    rounded(float64(l.meter.packets) / float64(l.meter.bursts)),
		Queue:    n.describeQueue(),
		Packets:  n.packets,
		Pictures: Losses{Sent: n.rounds * grains * l.Flows},
		Stalls:   l.meter.stalls.describe(n.elapsed),
		Sender:   n.describeSender(),
		Readers:  len(l.readers.open), Wakes: l.readers.wakes.Load(),
	}
	if arrived := t.Packets.Sent - t.Packets.Lost; arrived != l.meter.packets {
		return t, fmt.Errorf("%d packets went into the queue and %d came out; please report this", arrived, l.meter.packets)
	}
	videoShare := float64(t.Pictures.Sent*l.packets) / float64(t.Packets.Sent)
	t.BusyNsPerPacket = rounded(float64(l.meter.busy) / (float64(l.meter.packets) * videoShare))
	t.Pictures.Lost = t.Pictures.Sent
	for i, flow := range document.Flows[:l.Flows] {
		t.Pictures.Lost -= int(flow.Grains.Complete)
		checked, err := l.checkRing(i, flow)
		if t.PicturesChecked += checked; err != nil {
			return t, err
		}
	}
	t.Verdict = t.judge()
	return t, nil
}

// checkRing compares each grain that a reader would take with what was sent.
func (l *liveRig) checkRing(i int, flow status.Flow) (checked int, err error) {
	if flow.Clock.Source != "rtp" || flow.Clock.Steps > 0 {
		return 0, nil // after a very long stall, its indexes are no longer the sender's
	}
	reader, err := l.host.Domain().Open(l.config.Flows[i].FlowID())
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	for age := range uint64(grains) {
		grain, err := reader.Read(reader.Head()-age, 0)
		if err != nil {
			continue
		}
		if !l.pattern.Matches(grain.Index, grain.Payload, l.rows, false) {
			return checked, fmt.Errorf("a picture of %s is not the one that was sent; please report this", flow.Name)
		}
		checked++
	}
	return checked, nil
}

func rounded(x float64) float64 { return math.Round(x*1000) / 1000 }
