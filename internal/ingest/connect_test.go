package ingest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const smallFormat = "192x32p50"

var smallRate = grainpool.Rate{Num: 50, Den: 1}

// gallery is a host that the test polls, on a clock that the test moves.
type gallery struct {
	*testHost
	feed  *dpdk.Feed
	now   atomic.Int64
	first uint64
}

type movedClock struct {
	queue rx.Queue
	now   *atomic.Int64
}

func (c movedClock) Receive() ([]rx.Frame, int64) {
	frames, _ := c.queue.Receive()
	return frames, c.now.Load()
}

func openGallery(t *testing.T, cores ...int) *gallery {
	g := &gallery{first: smallRate.Index(grainpool.Now())}
	t.Cleanup(func() { testkit.Must(t, g.feed.Close()) })
	g.testHost = openHost(t, "net_ring", Options{
		Attach: func(config.Port) (_ *dpdk.Port, err error) {
			if g.feed, err = dpdk.NewFeed(2048, 0); err != nil {
				return nil, err
			}
			return g.feed.Port, nil
		},
		Wrap: func(_, _ int, queue rx.Queue) rx.Receive { return movedClock{queue, &g.now}.Receive },
	}, cores...)
	testkit.Must(t, g.StartPorts())
	g.turnTo(0)
	return g
}

func (g *gallery) poll() {
	for range 3 {
		for core := range g.cores {
			g.PollAll(core)
		}
	}
}

// turnTo moves the clock to a picture.
func (g *gallery) turnTo(picture uint64) {
	g.now.Store(smallRate.Time(g.first+picture) + int64(time.Millisecond))
	g.poll()
}

// send sends the packets of a picture that wanted picks, or all.
func (g *gallery) send(s *sender.Sender, picture uint64, wanted func(packet int) bool) {
	unsent := make([]byte, 2048)
	s.Begin(g.first + picture)
	for packet := 0; !s.Done(); packet++ {
		if wanted == nil || wanted(packet) {
			g.feed.Send(1, s.Next)
		} else {
			s.Next(unsent)
		}
	}
	g.poll()
}

func (g *gallery) play(s *sender.Sender, from, to uint64) {
	for picture := from; picture < to; picture++ {
		g.turnTo(picture)
		g.send(s, picture, nil)
	}
}

// camera sends a picture that no camera with another number does. All have one SSRC, and start at one sequence number.
func camera(t *testing.T, n int) (*sender.Sender, *sender.Pattern) {
	stream := testFlow(n, smallFormat).Stream
	pattern := sender.NewPattern(stream.Format.Width)
	s, err := sender.New(stream, 0, pattern, 1200)
	testkit.Must(t, err)
	for row := range 61 {
		for group := range stream.Format.Width / 2 {
			// A row's second half is the same memory's later window.
			both := pattern.Row(0, row)[:stream.Format.Width*5]
			both[group*5+1] ^= byte(n)
			both[len(both)/2+group*5+1] ^= byte(n)
		}
	}
	return s, pattern
}

// sequence spells the grains of a flow: the letter of the pattern that each holds, that letter
// in lower case for a repeat of an earlier picture, "-" for an invalid one, and "?" for anything else.
func (g *gallery) sequence(reader *grainpool.Reader, from, to uint64, patterns ...*sender.Pattern) string {
	text := ""
	for index := g.first + from; index < g.first+to; index++ {
		grain, err := reader.Read(index, 0)
		letter := "?"
		if errors.Is(err, grainpool.ErrInvalid) {
			letter = "-"
		}
		for i, pattern := range patterns {
			for shown := g.first; shown <= index && err == nil; shown++ {
				if pattern.Matches(shown, grain.Payload, grain.Slices, false) {
					letter = string(map[bool]rune{true: 'A', false: 'a'}[shown == index] + rune(i))
				}
			}
		}
		text += letter
	}
	return text
}

func (h *testHost) reader(flow config.Flow) *grainpool.Reader {
	reader, err := h.Domain().Open(flow.FlowID())
	testkit.Must(h.t, err)
	h.t.Cleanup(func() { reader.Close() })
	return reader
}

func sourceOf(n int) Connection {
	return Connection{Stream: testFlow(n, smallFormat).Stream, Ports: []string{"red"}}
}

func withSource(flow config.Flow, n int) config.Flow {
	flow.Stream = sender.Describe(flow.Stream.Format, n, 1)
	return flow
}

func (h *testHost) connect(name string, c Connection) {
	h.t.Helper()
	testkit.Must(h.t, h.Connect(h.t.Context(), name, c, 0))
}

func longFlow(n int) config.Flow {
	flow := testFlow(n, smallFormat)
	flow.Grains = 64
	return flow
}

func TestANewSourceKeepsTheRingAndItsGapIsCounted(t *testing.T) {
	for onLoss, want := range map[string]struct {
		sequence string
		grains   status.Grains
	}{
		"flag":    {"AAA---BBBB", status.Grains{Complete: 7, Missed: 3}},
		"conceal": {"AAAaaaBBBB", status.Grains{Complete: 7, Missed: 3, Concealed: 3}},
	} {
		t.Run(onLoss, func(t *testing.T) {
			g, flow := openGallery(t), longFlow(0)
			flow.OnLoss = onLoss
			g.apply(flow)
			reader := g.reader(flow)
			a, patternA := camera(t, 0)
			b, patternB := camera(t, 1)
			g.play(a, 0, 3)

			before, writer := g.holdings(), g.Ring(0)
			changes := g.apply(withSource(flow, 1))
			if !slices.Equal(changes.Changed, []string{"cam0"}) || len(changes.Reopen) > 0 || g.holdings() != before || g.Ring(0) != writer {
				t.Errorf("the ring was not kept: %+v", changes)
			}
			g.play(a, 3, 6) // the switch has not stopped it yet
			g.play(b, 6, 10)
			report := g.Status()
			if got := g.sequence(reader, 0, 10, patternA, patternB); got != want.sequence || report.Flows[0].Grains != want.grains {
				t.Errorf("got %s and %+v, want %+v", got, report.Flows[0].Grains, want)
			}
			if report.Ports[0].Groups != 1 || report.Flows[0].Packets.Lost > 0 {
				t.Errorf("%+v", report)
			}
		})
	}
}

func TestASwitchInMidPictureMixesNoCameras(t *testing.T) {
	g, flow := openGallery(t), longFlow(0)
	g.apply(flow)
	a, patternA := camera(t, 0)
	b, patternB := camera(t, 1)
	g.play(a, 0, 2)
	for picture := range uint64(2) {
		g.send(b, picture, func(int) bool { return false }) // so that the sequence numbers go on too
	}
	g.turnTo(2)
	g.send(a, 2, func(packet int) bool { return packet < 6 })
	g.connect("cam0", sourceOf(1))
	g.send(b, 2, func(packet int) bool { return packet >= 6 })
	g.play(b, 3, 8)
	if got := g.sequence(g.reader(flow), 0, 8, patternA, patternB); got != "AA-BBBBB" {
		t.Errorf("got %s", got)
	}
}

func TestAParkedFlowKeepsItsRingAndIsNoFault(t *testing.T) {
	g, flow := openGallery(t), longFlow(0)
	g.apply(flow)
	a, pattern := camera(t, 0)
	g.play(a, 0, 2)
	g.connect("cam0", Connection{})
	g.flows[0].connected = time.Time{} // long ago
	g.play(a, 2, 8)
	report := g.Status()
	if parked := report.Flows[0]; parked.State != status.Disconnected || len(parked.Alarms) > 0 || len(parked.Legs) > 0 || report.Ports[0].Groups > 0 {
		t.Errorf("%+v", report)
	}
	g.turnTo(8)
	g.connect("cam0", sourceOf(0))
	g.play(a, 8, 11)
	if got, grains := g.sequence(g.reader(flow), 0, 11, pattern), g.Status().Flows[0].Grains; got != "AA------AAA" || grains != (status.Grains{Complete: 5}) {
		t.Errorf("got %s and %+v", got, grains)
	}
}

func TestAFlowMovesToTheCoreThatHasItsNewSource(t *testing.T) {
	allowed, _ := cpus.Allowed()
	if len(allowed) < 2 {
		testkit.Missing(t, "two cores")
	}
	g, stays, moves := openGallery(t, allowed[:2]...), longFlow(0), longFlow(1)
	g.apply(stays, moves)
	a, patternA := camera(t, 0)
	b, patternB := camera(t, 1)
	for picture := range uint64(3) {
		g.play(a, picture, picture+1)
		g.send(b, picture, nil)
	}
	before := g.Status().Flows
	g.connect("cam1", sourceOf(0))
	g.play(a, 3, 6)
	after := g.Status().Flows
	if before[0].Core == before[1].Core || after[0].Core != before[0].Core || after[1].Core != before[0].Core || after[1].Grains.Complete != 6 {
		t.Errorf("before: %+v\nafter: %+v", before, after)
	}
	if got := g.sequence(g.reader(stays), 0, 6, patternA, patternB) + " " + g.sequence(g.reader(moves), 0, 6, patternA, patternB); got != "AAAAAA BBBAAA" {
		t.Errorf("got %s", got)
	}
}

func TestAZeroCopyFlowKeepsItsRingForANewSource(t *testing.T) {
	h, flow := openHost(t, "net_pcap0,tx_pcap=/dev/null", Options{}), testFlow(0, smallFormat)
	flow.Payload, flow.ZeroCopy = "raw", true
	h.apply(flow)
	writer := h.Ring(0)
	if h.apply(withSource(flow, 1)); h.Ring(0) != writer || h.Status().Flows[0].Path != "dma" {
		t.Errorf("%+v", h.Status().Flows[0])
	}
	h.connect("cam0", Connection{})
	if _, err := h.try(withSource(flow, 1), testFlow(2, smallFormat)); err == nil || !strings.Contains(err.Error(), "disturb") {
		t.Errorf("another flow on the port of the parked one gives %v", err)
	}
	if h.connect("cam0", sourceOf(3)); h.Ring(0) != writer || h.Status().Flows[0].Path != "dma" || h.groupOf(0) != "233.252.0.7" {
		t.Errorf("after parking: %+v", h.Status().Flows[0])
	}
	twoLegs := Connection{sender.Describe(flow.Stream.Format, 1, 2), []string{"red", "red"}}
	if err := h.Connect(t.Context(), "cam0", twoLegs, 0); err == nil || !strings.Contains(err.Error(), "zero_copy") {
		t.Errorf("two legs give %v", err)
	}
}

func (h *testHost) groupOf(flow int) string {
	legs := h.Status().Flows[flow].Legs
	if len(legs) == 0 {
		return ""
	}
	return legs[0].Group
}

func TestAConnectionLastsUntilTheConfigNamesAnotherSource(t *testing.T) {
	h, flow := openHost(t, "net_null0", Options{}), testFlow(0, smallFormat)
	h.apply(flow)
	for want, c := range map[string]Connection{"233.252.0.11": sourceOf(5), "": {}} {
		h.connect("cam0", c)
		longer, concealing := flow, flow
		longer.Grains++
		concealing.OnLoss = "conceal"
		for _, next := range []config.Flow{flow, longer, flow, concealing, flow} {
			if h.apply(next); h.groupOf(0) != want {
				t.Errorf("after a reload with %+v, the group is %q, want %q", next.Options, h.groupOf(0), want)
			}
		}
	}
	if h.apply(withSource(flow, 1)); h.groupOf(0) != "233.252.0.3" {
		t.Errorf("after a new SDP, the group is %q", h.groupOf(0))
	}
}

func TestARefusedConnectChangesNothing(t *testing.T) {
	h, flow := openHost(t, "net_null0", Options{}), testFlow(0, smallFormat)
	flow.Grains = 4
	h.apply(flow)
	testkit.Must(t, h.StartPorts())
	hdr := *sourceOf(1).Stream
	hdr.Format.Transfer = "HLG"
	before := h.snapshot()
	for want, c := range map[string]Connection{
		"the source is 64x16p50": {testFlow(1, "64x16p50").Stream, []string{"red"}},
		"HLG":                    {&hdr, []string{"red"}},
		`no port "blue"`:         {sourceOf(1).Stream, []string{"blue"}},
		"one port for each leg":  {sourceOf(1).Stream, nil},
		"need at least 6":        {sender.Describe(flow.Stream.Format, 1, 2), []string{"red", "red"}},
	} {
		if err := h.Connect(t.Context(), "cam0", c, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if err := h.Connect(t.Context(), "nobody", Connection{Stream: &sdp.Stream{}}, 0); err == nil {
		t.Error("a flow that does not exist was parked")
	}
	h.expectAsBefore(before)
}

func TestConnectDoesNotWaitForAnAdmission(t *testing.T) {
	h, flow := openHost(t, "net_null0", Options{}), testFlow(0, smallFormat)
	h.apply(flow)
	next := h.base
	next.Flows = []config.Flow{flow, testFlow(1, smallFormat)}
	h.changing.Lock()
	change, err := h.prepare(&next)
	testkit.Must(t, err)
	h.connect("cam0", sourceOf(5))
	_, err = h.carryOut(change)
	h.changing.Unlock()
	if testkit.Must(t, err); h.groupOf(0) != "233.252.0.11" || h.groupOf(1) != "233.252.0.3" {
		t.Errorf("%+v", h.Status().Flows)
	}
}

func TestATimedConnectJoinsAhead(t *testing.T) {
	h := openHost(t, "net_null0", Options{})
	h.apply(testFlow(0, smallFormat))
	testkit.Must(t, h.StartPorts())
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- h.Connect(ctx, "cam0", sourceOf(1), grainpool.Now()+int64(joinLead)) }()
	testkit.Eventually(t, "both groups", func() bool { return h.Status().Ports[0].Groups == 2 })
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) || h.groupOf(0) != "233.252.0.1" || h.Status().Ports[0].Groups != 1 {
		t.Errorf("%v, %+v", err, h.Status())
	}

	at := grainpool.Now() + int64(100*time.Millisecond)
	testkit.Must(t, h.Connect(t.Context(), "cam0", sourceOf(1), at))
	if grainpool.Now() < at || h.groupOf(0) != "233.252.0.3" || h.Status().Ports[0].Groups != 1 {
		t.Errorf("%+v", h.Status())
	}
}

func TestRoomForBothSources(t *testing.T) {
	h := openHost(t, "net_null0", Options{})
	var routes []route
	for _, f := range h.planAll(&config.Config{Flows: append(testFlows(4, "1080p50"), withSource(testFlow(9, "1080p50"), 0))}, new(grainpool.Domain)) {
		routes = append(routes, f.route)
	}
	// Four streams of 2.07 Gb/s, and a fifth flow that shares the first.
	all := feedsOn(h.ports[0], routes)
	for _, c := range []struct {
		link   float64
		groups int
		want   string
	}{
		{0, 0, ""},
		{10e9, 4, ""},
		{9e9, 4, "they need 9.2 Gb/s, and the link has 9.0"},
		{10e9, 3, "they need 4 groups, and the limit is 3"},
	} {
		if got := all.whyTooMany(c.link, c.groups); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
