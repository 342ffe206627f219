package bench

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

func needTwoCores(t *testing.T) {
	if allowed, _ := cpus.Allowed(); len(allowed) < 2 {
		testkit.Missing(t, "a second core")
	}
}

// smallLiveRig sends fewer packets in a round than the queue holds, so no stall can lose any.
func smallLiveRig(t *testing.T, adjust func(*Workload)) *liveRig {
	needTwoCores(t)
	l, err := newLiveRig(workload(t, "192x32p50", adjust))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, l.close()) })
	return l
}

func TestALivePlantArrivesAndWakesItsReaders(t *testing.T) {
	needTwoCores(t)
	w := workload(t, "192x32p200", func(w *Workload) { w.Flows, w.Legs, w.Plant = 2, 2, true })
	result, err := RunLive(t.Context(), w, 1, LiveOptions{Duration: time.Millisecond, Readers: true})
	testkit.Must(t, err)
	live := result.Live
	const video, audio = 2 * grains * 13 * 2, 4 * 320 * 2
	if live.Packets.Sent <= video+audio-8 || live.Packets.Lost > 0 || live.Pictures.Sent != 2*grains || live.Seconds < 0.039 {
		t.Errorf("one round of 40 ms gave %+v", live)
	}
	if live.Readers != 8 || live.Wakes == 0 || live.BusyAgainstEngine <= 0 || live.EmptyLoop.LongestGapUS <= 0 || result.NsPerPacket.Limit <= 0 {
		t.Errorf("%+v", live)
	}
}

func TestAWrongPictureFailsALiveRun(t *testing.T) {
	l := smallLiveRig(t, func(w *Workload) { w.Flows = 1 })
	testkit.Must(t, l.run(t.Context(), time.Millisecond))
	trial, err := l.describe()
	testkit.Must(t, err)
	if trial.Verdict == NoLoss && trial.PicturesChecked != grains {
		t.Errorf("%+v", trial)
	}
	l.pattern = sender.Camera(1).Pattern(192)
	if _, err := l.describe(); err == nil && trial.PicturesChecked > 0 {
		t.Error("another camera's pictures passed")
	}
}

func TestAnInterruptEndsALiveRun(t *testing.T) {
	l := smallLiveRig(t, func(w *Workload) { w.Flows = 1 })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := l.run(ctx, time.Hour); !errors.Is(err, errInterrupted) {
		t.Errorf("got %v", err)
	}
}

func TestTheQueueHolds4096AndDropsTheRest(t *testing.T) {
	l := smallLiveRig(t, nil)
	n := &l.network
	testkit.Must(t, n.connect(l.rig))
	for range 100 {
		n.offer(50, n.feed.Waiting())
	}
	queue := n.describeQueue()
	if n.feed.Waiting() != 4096 || n.packets != (Losses{Sent: 5000, Lost: 904}) || queue.Median != 2450 || queue.Max != 4096 {
		t.Errorf("%d wait: %+v, %+v", n.feed.Waiting(), n.packets, queue)
	}
}

func TestASenderThatWasHeldUpCatchesUpOnlyIntoAnEmptyQueue(t *testing.T) {
	var p pace
	p.beginRound(0, time.Second, 1_000_000)
	sendUntil := func(from, to time.Duration, waiting int) (sent int) {
		for now := from; now < to; now += time.Microsecond {
			if p.isDue(now) {
				sent += p.take(now, waiting)
			}
		}
		return sent
	}
	const ms = time.Millisecond
	if sent := sendUntil(0, ms, 0); sent != 1000 {
		t.Errorf("on time, it sent %d in a millisecond", sent)
	}
	if sent := sendUntil(9*ms, 10*ms, buffers/2); sent != 1000+slack || p.mostLate != 8*ms {
		t.Errorf("%v late and behind a backlog, it sent %d in a millisecond", p.mostLate, sent)
	}
	if sent := sendUntil(10*ms, 11*ms, 0); sent != 9000-slack {
		t.Errorf("it caught up with %d", sent)
	}
}

func TestAStallIsNotBusyTime(t *testing.T) {
	polls := []struct {
		at      int64
		packets int
	}{{1, 0}, {5000, 0}, {5010, 2}, {5110, 4}, {7110, 6}, {7310, 0}, {7350, 0}}
	turn := 0
	m := pollMeter{stalls: stallCounter{least: 1000}}
	m.queue = rx.NewQueue(unmanaged.NewPermit(), func() ([]rx.Frame, int64) { return make([]rx.Frame, polls[turn].packets), polls[turn].at })
	for turn = range polls {
		m.Receive()
	}
	if m.busy != 310 || m.packets != 12 || m.bursts != 3 || m.stalls != (stallCounter{least: 1000, total: 2000, longestGap: 2000, count: 1}) {
		t.Errorf("%+v", m)
	}
}

func TestVerdicts(t *testing.T) {
	onTime := Sender{PacketsPerSecond: 1e6, Share: 1}
	stall := Stalls{Count: 1, TotalUS: 8000}
	for _, c := range []struct {
		want  string
		trial Trial
	}{
		{NoLoss, Trial{Sender: onTime, Stalls: stall}},
		{LostInStalls, Trial{Sender: onTime, Stalls: stall, Packets: Losses{Lost: 7999}}},
		{Overloaded, Trial{Sender: onTime, Stalls: stall, Packets: Losses{Lost: 8001}}},
		{Overloaded, Trial{Sender: Sender{Share: 0.5}, Packets: Losses{Lost: 1}}},
		{LostPictures, Trial{Sender: onTime, Pictures: Losses{Lost: 1}}},
		{SenderTooSlow, Trial{Sender: Sender{Share: 0.98}}},
		{SenderTooSlow, Trial{Sender: Sender{Share: 0.995, MostLateUS: 300_000}}},
	} {
		if got := c.trial.judge(); got != c.want {
			t.Errorf("%+v is %s, want %s", c.trial, got, c.want)
		}
	}
}

func TestTheSearchFindsTheMostFlows(t *testing.T) {
	for _, c := range []struct {
		step, core, coreForLong, sender int
		want                            int
		limitedBy                       string
	}{
		{1, 37, 37, 99, 37, Overloaded},
		{1, 5, 5, 99, 5, Overloaded},
		{1, 99, 99, 21, 21, SenderTooSlow},
		{1, 40, 38, 99, 36, Overloaded},
		{4, 39, 39, 99, 36, Overloaded},
		{1, 999, 999, 999, 100, ""},
		{1, 0, 0, 99, 0, Overloaded},
	} {
		try := func(flows int, duration time.Duration) (Trial, error) {
			trial := Trial{Flows: flows, Seconds: duration.Seconds(), Verdict: LostInStalls}
			if flows > c.core || duration > searchTrial && flows > c.coreForLong {
				trial.Verdict = Overloaded
			} else if flows > c.sender {
				trial.Verdict = SenderTooSlow
			}
			return trial, nil
		}
		s := searcher{try: try, step: c.step, room: func() int { return 100 }}
		last, err := s.find(16, time.Minute)
		testkit.Must(t, err)
		if s.MostFlows != c.want || s.LimitedBy != c.limitedBy || last.Flows != max(c.want, 1) || last.Seconds != 60 || len(s.Trials) > 10 {
			t.Errorf("%+v gave %+v", c, s.Search)
		}
	}
}
