package ingest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
)

// gateCount is how many flows are in a take.
func (h *testHost) gateCount() int {
	h.routing.Lock()
	defer h.routing.Unlock()
	return len(flowsWhere(h.flows, func(f *flow) bool { return f.take != nil && f.take.hasGate() }))
}

func TestAReloadMeetsATake(t *testing.T) {
	flow, other := testFlow(0, smallFormat), testFlow(1, smallFormat)
	concealing := flow
	concealing.OnLoss = "conceal"
	for name, c := range map[string]struct {
		reloaded []config.Flow
		// group is that of the first flow in the end. refusal is a part of the take's error.
		group, refusal string
	}{
		"of another flow":     {[]config.Flow{flow, other}, "233.252.0.11", ""},
		"with another source": {[]config.Flow{withSource(flow, 2)}, "233.252.0.5", "reload"},
		"with other options":  {[]config.Flow{concealing}, "233.252.0.1", "reload"},
		"without the flow":    {[]config.Flow{other}, "233.252.0.3", "reload"},
	} {
		t.Run(name, func(t *testing.T) {
			h := openHost(t, "net_null0", Options{})
			h.apply(flow)
			testkit.Must(t, h.Run())
			done := make(chan error)
			go func() { done <- h.Connect(t.Context(), "cam0", sourceOf(5), grainpool.Now()+int64(joinLead)) }()
			testkit.Eventually(t, "the gate", func() bool { return h.gateCount() == 1 })
			h.apply(c.reloaded...)
			wasInTime := h.gateCount() == 1 || c.refusal != ""
			err := <-done
			if wasInTime && (h.groupOf(0) != c.group || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal)) {
				t.Errorf("the flow has %s, and the take gave %v", h.groupOf(0), err)
			}
			if groups := h.Status().Ports[0].Groups; groups != len(c.reloaded) || h.gateCount() > 0 {
				t.Errorf("%d groups and %d gates are left", groups, h.gateCount())
			}
		})
	}
}

func TestAStoppedRingStandsStillAndKeepsItsConnection(t *testing.T) {
	g, flow := openGallery(t), longFlow(0)
	g.apply(flow)
	reader := g.reader(flow)
	a, patternA := camera(t, 0)
	b, patternB := camera(t, 1)
	g.play(a, 0, 2)
	testkit.Must(t, g.SetWriting("cam0", false))
	g.play(a, 2, 5)
	g.connect("cam0", sourceOf(1))
	g.play(b, 5, 8)
	if head, groups := reader.Head(), g.Status().Ports[0].Groups; head != g.first+1 || groups != 0 {
		t.Errorf("a stopped ring is at picture %d, with %d groups", head-g.first, groups)
	}
	g.turnTo(8)
	testkit.Must(t, g.SetWriting("cam0", true))
	g.play(b, 8, 11)
	if got := g.sequence(reader, 0, 11, patternA, patternB); got != "AA------BBB" {
		t.Errorf("got %s", got)
	}
}

func TestANewSourcesSecondLegFillsNoHoleOfTheOld(t *testing.T) {
	g, flow := openGallery(t), longFlow(0)
	bothLegs := []string{"red", "red"}
	flow.Stream, flow.Ports = sender.Describe(flow.Stream.Format, 0, 2), bothLegs
	g.apply(flow)
	next := Connection{sender.Describe(flow.Stream.Format, 1, 2), bothLegs}
	a, _ := camera(t, 0)
	_, pattern := camera(t, 1)
	b, err := sender.New(next.Stream, 1, pattern, 1200)
	testkit.Must(t, err)
	g.play(a, 0, 2)
	g.turnTo(2)
	g.send(a, 2, func(packet int) bool { return packet < 6 })
	g.connect("cam0", next)
	g.send(b, 2, func(packet int) bool { return packet >= 6 })
	g.play(b, 3, 10)
	if _, err := g.reader(flow).Read(g.first+2, 0); !errors.Is(err, grainpool.ErrInvalid) {
		t.Errorf("the picture of two cameras gives %v", err)
	}
}

func TestATakeBringsItsChannelOrderIntoTheDefinition(t *testing.T) {
	stereo := st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 2}
	h := openHost(t, "net_null0", Options{})
	flow := config.Flow{Name: "mic", Stream: sender.DescribeAudio(stereo, 0, 1), Ports: []string{"red"}, Options: config.DefaultOptions()}
	h.apply(flow)
	testkit.Must(t, h.Run())
	next := sender.DescribeAudio(stereo, 1, 1)
	next.ChannelOrder = "SMPTE2110.(DM)"
	testkit.Must(t, h.Connect(t.Context(), "mic", Connection{next, flow.Ports}, grainpool.Now()+int64(50*time.Millisecond)))
	definition, err := os.ReadFile(filepath.Join(h.base.Domain, flow.FlowID().String()+".mxl-flow", "flow_def.json"))
	if !strings.Contains(string(definition), next.ChannelOrder) {
		t.Errorf("%s, %v", definition, err)
	}
}
