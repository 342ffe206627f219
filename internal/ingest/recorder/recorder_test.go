package recorder

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

// pixelsAt is where they start in a frame of one row.
const pixelsAt = 62

// picture returns the frames of a picture of stream number n, which have 1,200 bytes of pixels each, and their destination.
func picture(t testing.TB, n int) (frames [][]byte, destination netip.AddrPort) {
	format, err := sender.ParseFormat("480x64p50")
	testkit.Must(t, err)
	stream := sender.Describe(format, n, 1)
	packets, err := sender.New(stream, 0, sender.NewPattern(480), 1200)
	testkit.Must(t, err)
	for packets.Begin(1); !packets.Done(); {
		frame := make([]byte, 1500)
		frames = append(frames, frame[:packets.Next(frame)])
	}
	return frames, stream.Legs[0].Destination
}

// queue shows bursts to an observer, with the times that a core would give.
type queue struct {
	now     *int64
	observe rx.Observer
	burst   rx.Burst
}

func newQueue(tap *Tap) *queue {
	return &queue{now: new(grainpool.Now()), observe: tap.Observe, burst: rx.Burst{After: 1}}
}

func (q *queue) poll(flags uint16, frames ...[]byte) {
	before := *q.now
	*q.now += 1000
	q.burst.By = *q.now
	q.burst.Frames = q.burst.Frames[:0]
	for _, frame := range frames {
		q.burst.Frames = append(q.burst.Frames, rx.Frame{Data: &frame[0], Length: uint32(len(frame)), Flags: flags})
	}
	if len(frames) > 0 {
		q.observe(&q.burst)
	}
	if len(frames) < rx.BurstSize {
		q.burst.After = before
	}
}

func start(t testing.TB, request Request, taps ...*Tap) (*Recording, context.CancelCauseFunc) {
	ctx, end := context.WithCancelCause(context.Background())
	request.Duration = time.Hour
	r := Start(ctx, request, taps, func() error { return nil }, func() {})
	t.Cleanup(r.Close)
	return r, end
}

func readRest(t *testing.T, r *Recording) (packets []Packet) {
	t.Helper()
	for {
		packet, err := r.Next()
		if errors.Is(err, io.EOF) {
			return packets
		}
		testkit.Must(t, err)
		packet.Data = bytes.Clone(packet.Data)
		packets = append(packets, packet)
	}
}

func TestEveryFrameIsKeptWholeOrCounted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	source := make([]byte, 1<<16)
	for i := range source {
		source[i] = byte(random.Uint32())
	}
	tap := NewTap(nil, 0, 32<<10)
	r, end := start(t, Request{}, tap)
	q := newQueue(tap)
	var sent [][]byte
	next := uint64(0)
	check := func(packet Packet) {
		next += packet.DroppedBefore
		if !bytes.Equal(packet.Data, sent[next]) || packet.Length != len(sent[next]) {
			t.Fatalf("frame %d is wrong", next)
		}
		next++
	}
	for range 5000 {
		frame := source[random.IntN(50_000):][:1+random.IntN(9000)]
		sent = append(sent, frame)
		q.poll(0, frame)
		if random.IntN(5) > 0 && !r.IsWaiting() {
			packet, err := r.Next()
			testkit.Must(t, err)
			q.poll(0, frame) // which must not overwrite the one that is being read
			sent = append(sent, frame)
			check(packet)
		}
		for random.IntN(3) > 0 && !r.IsWaiting() {
			packet, _ := r.Next()
			check(packet)
		}
	}
	end(nil)
	for _, packet := range readRest(t, r) {
		check(packet)
	}
	if s := r.Summary(); s.Packets+s.Dropped != uint64(len(sent)) || s.DroppedSlowReader == 0 || s.DroppedBusyCore != 0 || s.End != EndStopped {
		t.Errorf("of %d frames: %+v", len(sent), s)
	}
}

func TestOnlyTheWantedBytesAreKept(t *testing.T) {
	wanted, destination := picture(t, 0)
	other, _ := picture(t, 1)
	tap := NewTap([]netip.AddrPort{destination}, 100, 1<<20)
	r, end := start(t, Request{}, tap)
	q := newQueue(tap)
	q.poll(0, other[0], wanted[0], wanted[1][:20], wanted[2][:80])
	q.poll(rx.Split, wanted[3])
	end(nil)
	got := readRest(t, r)
	if len(got) != 3 || r.Summary().HeadersOnly != 1 {
		t.Fatalf("%+v", r.Summary())
	}
	for i, want := range [][]byte{wanted[0][:100], wanted[2][:80], wanted[3][:pixelsAt]} {
		if !bytes.Equal(got[i].Data, want) {
			t.Errorf("packet %d has %d bytes, want %d", i, len(got[i].Data), len(want))
		}
	}
	if got[2].Length != len(wanted[3]) || time.Since(got[0].Time).Abs() > 20*time.Second {
		t.Errorf("a length of %d, at %v", got[2].Length, got[0].Time)
	}
}

func TestABacklogOnAnyPortStopsTheCopying(t *testing.T) {
	frames, _ := picture(t, 0)
	for _, busyPort := range []string{"own", "other"} {
		tap := NewTap(nil, 0, 32<<20)
		own := newQueue(tap)
		busy := own
		if busyPort == "other" {
			busy = &queue{now: own.now, observe: tap.Lookout()}
		}
		for range 100 {
			busy.poll(0, frames[:rx.BurstSize]...)
			if busy != own {
				own.poll(0, frames[:32]...)
			}
		}
		copied := tap.ring.written.Load()
		if copied < backlogAllowance || copied > backlogAllowance+100<<10 || tap.droppedBusyCore == 0 {
			t.Errorf("behind the %s port, %d bytes were copied and %d frames dropped", busyPort, copied, tap.droppedBusyCore)
		}
		busy.poll(0)
		own.poll(0)
		dropped := tap.droppedBusyCore
		for range 100 {
			own.poll(0, frames[:rx.BurstSize-1]...)
		}
		if tap.droppedBusyCore != dropped {
			t.Errorf("once the %s port had caught up, %d more were dropped", busyPort, tap.droppedBusyCore-dropped)
		}
	}
}

func TestCoresAreMergedByTimeUpToTheSize(t *testing.T) {
	frames, _ := picture(t, 0)
	taps := []*Tap{NewTap(nil, 0, 1<<20), NewTap(nil, 0, 1<<20)}
	queues := []*queue{newQueue(taps[0]), newQueue(taps[1])}
	queues[1].now = queues[0].now
	for i, frame := range frames {
		queues[i%3%2].poll(0, frame)
	}
	r, _ := start(t, Request{MaxBytes: int64(10*len(frames[0]) + 5)}, taps...)
	got := readRest(t, r)
	for i, packet := range got {
		if !bytes.Equal(packet.Data, frames[i]) {
			t.Errorf("packet %d is out of order", i)
		}
	}
	if len(got) != 10 || r.Summary().End != EndSize {
		t.Errorf("%+v", r.Summary())
	}
}

func TestARecordingEndsInTimeThoughNobodyReads(t *testing.T) {
	detached := make(chan struct{})
	r := Start(t.Context(), Request{Duration: time.Millisecond}, nil, func() error { close(detached); return nil }, func() {})
	<-detached
	if r.Summary().End != EndDuration {
		t.Errorf("%+v", r.Summary())
	}
}

func TestWiresharkFindsTheDropsInAFileThatWasCutShort(t *testing.T) {
	testkit.Need(t, "tshark")
	frames, _ := picture(t, 0)
	tap := NewTap(nil, 0, 4096)
	r, end := start(t, Request{}, tap)
	q := newQueue(tap)
	q.poll(0, frames[:10]...) // three fit
	q.poll(0, frames[10][:pixelsAt])
	end(errors.New("evicted"))
	var file bytes.Buffer
	if err := r.WritePcapng(&file, Request{Port: "red"}); err == nil || err.Error() != "evicted" {
		t.Errorf("the error is %v", err)
	}
	path := filepath.Join(t.TempDir(), "red.pcapng")
	testkit.Must(t, os.WriteFile(path, file.Bytes(), 0o644))
	packets := testkit.Run(t, "tshark", "-r", path, "-T", "fields", "-E", "separator=,", "-e", "frame.interface_name", "-e", "frame.len", "-e", "frame.drop_count")
	if want := strings.Repeat("red,1262,\n", 3) + "red,62,7\n"; packets != want {
		t.Errorf("got\n%swant\n%s", packets, want)
	}
	blocks := testkit.Run(t, "tshark", "-r", path, "-X", "read_format:MIME Files Format", "-V")
	if !regexp.MustCompile(`(?s)Interface Statistics.*Dropped Packets: 7\n.*Received Packets: 11\n`).MatchString(blocks) {
		t.Errorf("the statistics are wrong:\n%s", blocks)
	}
}

func TestRequestsPastTheLimitsAreRefused(t *testing.T) {
	for want, request := range map[string]Request{
		"cannot last 0s": {},
		"at most 1h":     {Duration: 2 * time.Hour},
		"snap length":    {Duration: 1, SnapLength: 20},
		"negative":       {Duration: 1, MaxBytes: -1},
		"at most 64":     {Duration: 1, Flows: make([]string, 65)},
		"IPv4":           {Duration: 1, Destinations: []netip.AddrPort{netip.MustParseAddrPort("[ff02::1]:5004")}},
		"a sender":       {Duration: 1, Sources: []netip.Addr{netip.MustParseAddr("233.252.0.1")}},
	} {
		if err := request.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// BenchmarkTap gives what a frame of 1,262 bytes costs the polling thread.
func BenchmarkTap(b *testing.B) {
	frames, destination := picture(b, 0)
	_, elsewhere := picture(b, 1)
	for _, c := range []struct {
		name        string
		destination netip.AddrPort
		snapLength  int
	}{{"whole", destination, 0}, {"headers", destination, 128}, {"unwanted", elsewhere, 0}} {
		b.Run(c.name, func(b *testing.B) {
			const burst = 32
			tap := NewTap([]netip.AddrPort{c.destination}, c.snapLength, 32<<20)
			q := newQueue(tap)
			for b.Loop() {
				q.poll(0, frames[:burst]...)
				tap.ring.read.Store(tap.ring.written.Load())
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*burst), "ns/frame")
		})
	}
}
