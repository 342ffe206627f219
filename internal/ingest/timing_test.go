package ingest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

// onPTP is the first flow's timing, had the port a PTP that agrees with the host.
func (g *gallery) onPTP() status.Flow {
	document := &status.Document{
		Ports: []status.Port{{PTP: &status.PTP{State: status.PTPLocked, OffsetUS: 2}}},
		Flows: []status.Flow{{Legs: make([]status.Leg, 1)}},
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.addTiming(document)
	return document.Flows[0]
}

func hasTimingAlarm(flow status.Flow) bool {
	return slices.ContainsFunc(flow.Alarms, func(a status.Alarm) bool { return a.Code == "sender_timing" })
}

// The gallery sends each picture in one burst, which no class allows.
func TestTimingFollowsReloadsAndTakes(t *testing.T) {
	const format = "640x90p50"
	g := openGallery(t)
	var picture uint64
	awaitBlame := func(n int) {
		t.Helper()
		s, err := sender.New(testFlow(n, format).Stream, 0, sender.NewPattern(640), 1200)
		testkit.Must(t, err)
		testkit.Eventually(t, "a verdict", func() bool {
			picture++
			g.play(s, picture, picture+1)
			flow := g.onPTP()
			return flow.Legs[0].Timing.Verdict == status.NotCompliant && *flow.Legs[0].Timing.Cinst == 119 && hasTimingAlarm(flow)
		})
	}
	flow := testFlow(0, format)
	g.apply(flow)
	if g.Status().Flows[0].Legs[0].Timing != nil || g.ports[0].timing.Watch != nil {
		t.Error("timing is on by default")
	}

	flow.Timing = true
	if changes := g.apply(flow); len(changes.Changed) != 1 || len(changes.Reopen) != 0 {
		t.Errorf("to turn timing on: %+v", changes)
	}
	awaitBlame(0)

	flow.Stream = testFlow(0, format).Stream
	flow.Stream.Shape.Type = "2110TPW"
	flow.Stream.Clocks[0].Text = "ptp=traceable"
	if changes := g.apply(flow); len(changes.Reopen) != 0 || g.onPTP().Legs[0].Timing.Declared != status.Wide {
		t.Errorf("with another TP: %+v", changes)
	}

	testkit.Must(t, g.Connect(t.Context(), flow.Name, Connection{testFlow(1, format).Stream, flow.Ports}, 0))
	if got := g.onPTP(); got.Legs[0].Timing.Cinst != nil || hasTimingAlarm(got) {
		t.Errorf("the new source has the old one's figures: %+v", got.Legs[0].Timing)
	}
	awaitBlame(1)
	if got := g.Status().Flows[0]; got.Legs[0].Timing.Verdict != status.TimingUnknown || got.Legs[0].Timing.VRX != nil || hasTimingAlarm(got) {
		t.Errorf("without PTP: %+v", got.Legs[0].Timing)
	}

	flow.Timing = false
	g.apply(flow)
	if got := g.Status().Flows[0]; got.Legs[0].Timing != nil || g.ports[0].timing.Watch != nil || got.Legs[0].Group != "233.252.0.3" {
		t.Errorf("with timing off again: %+v", got.Legs[0])
	}
}

func TestTheHostsClockByItsPorts(t *testing.T) {
	none := status.Port{PTP: &status.PTP{State: status.PTPNone}}
	locked := status.Port{PTP: &status.PTP{State: status.PTPLocked, OffsetUS: -12}}
	off := status.Port{PTP: &status.PTP{State: status.PTPOffset, OffsetUS: 2000}}
	h := openGallery(t)
	twoPorts := &Host{ports: []*port{h.ports[0], h.ports[0]}}
	sure := timing.Clock{Error: 17 * time.Microsecond, HiddenLag: h.ports[0].LongestHold()}
	for _, c := range []struct {
		ports []status.Port
		want  timing.Clock
	}{
		{[]status.Port{{}, {}}, timing.Clock{WhyUnknown: "Add a ptp section"}},
		{[]status.Port{none, none}, timing.Clock{WhyUnknown: "No port hears PTP"}},
		{[]status.Port{locked, none}, sure},
		{[]status.Port{locked, {PTP: &status.PTP{State: status.PTPLocked}}}, sure},
		{[]status.Port{off, locked}, timing.Clock{WhyUnknown: "2000 µs from PTP"}},
		{[]status.Port{locked, off}, timing.Clock{WhyUnknown: "2000 µs from PTP"}},
	} {
		got := twoPorts.hostClock(c.ports)
		if !strings.Contains(got.WhyUnknown, c.want.WhyUnknown) || c.want.WhyUnknown == "" && got != c.want {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
}

func TestOnlyThePortsOfTimedFlowsAskForTimestamps(t *testing.T) {
	awaiting := config.AwaitingFlow{Flow: config.Flow{NamedPorts: []string{"blue"}, Options: config.Options{Timing: true}}}
	c := &config.Config{Flows: []config.Flow{testFlow(0, smallFormat)}, Awaiting: []config.AwaitingFlow{awaiting}}
	if wantsTimestamps(c, "red") || !wantsTimestamps(c, "blue") {
		t.Error("only blue should")
	}
}
