package ingest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/memseg"
)

// restart closes the host, and starts another on its domain.
func (h *testHost) restart(options Options, flows ...config.Flow) error {
	testkit.Must(h.t, h.Close())
	c := h.base
	c.Flows = flows
	var err error
	h.Host, err = Open(&c, options)
	testkit.Must(h.t, err)
	return h.Start(&c)
}

func TestARefusedStartDeletesNoRing(t *testing.T) {
	options := Options{Owner: "test"}
	h := openHostIn(t, smallDomain(t, "8m"), "net_pcap0,tx_pcap=/dev/null", options)
	old, good := everyKindOfChange()
	h.apply(old...)
	files := h.snapshot().files
	tooLong := slices.Clone(good)
	tooLong[2].Grains = 1000
	if err := h.restart(options, tooLong...); err == nil || h.snapshot().files != files {
		t.Errorf("with a ring that does not fit: %v", err)
	}

	// The last step that can fail is the start of a port.
	testkit.Must(t, h.ports[0].stop())
	c := h.base
	c.Flows = good
	if err := h.Start(&c); err == nil || !strings.Contains(err.Error(), `port "red"`) || h.snapshot().files != files {
		t.Errorf("with a port that does not start: %v", err)
	}
	testkit.Must(t, h.restart(options, good...))
	h.expectFlows("cam0 cam1 cam2 cam3 cam5")
}

func TestAtAStartAnOldRingGivesUpItsRoomUnlessItIsRead(t *testing.T) {
	options := Options{Owner: "test"}
	h := openHostIn(t, smallDomain(t, "8m"), "net_pcap0,tx_pcap=/dev/null", options)
	flow, added := testFlow(0, smallFormat), testFlow(1, smallFormat)
	flow.Grains = 110 // of 64 KiB
	h.apply(flow)
	reader, files := h.reader(flow), h.snapshot().files
	flow.Grains = 60
	added.Grains = 60
	if err := h.restart(options, added, flow); err == nil || !strings.Contains(err.Error(), "no reader") || h.snapshot().files != files {
		t.Errorf("with a reader: %v", err)
	}
	testkit.Must(t, reader.Close())
	testkit.Must(t, h.restart(options, added, flow))
	h.expectFlows("cam1 cam0")
}

func TestRingsThatMissTheHugepageDirCountAgainstTheDomain(t *testing.T) {
	const mebibyte = 1 << 20
	free := space{domain: 100 * mebibyte, memory: 100 * mebibyte, hugetlbfs: 20 * mebibyte}
	for hugepages, want := range map[string]string{"off": "", "prefer": "has no space left", "require": "hugepage directory"} {
		// Each ring has 16 MiB on hugepages, and half a MiB without.
		h := &Host{}
		var flows []*flow
		for _, described := range testFlows(8, smallFormat) {
			described.Hugepages = hugepages
			p, err := h.planFlow(described, new(grainpool.Domain), "/huge")
			testkit.Must(t, err)
			flows = append(flows, &flow{route: route{plan: p}})
		}
		left, err := room{domain: new(grainpool.Domain), hugepageDir: "/huge", now: free, later: free}.take(flows)
		if want == "" && (err != nil || left.now.domain != 96*mebibyte) || want != "" && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with hugepages %s: %+v, %v", hugepages, left.now, err)
		}
	}
}

func TestKeepGoingFailsOnlyTheFlowsThatDoNotFit(t *testing.T) {
	h := openHost(t, "net_pcap0,tx_pcap=/dev/null", Options{})
	free := memseg.Count().Free
	flows := testFlows(free+2, "64x16p50")
	flows[0].Grains, flows[0].Stream, flows[0].Ports = 2, twoLegs(flows[0].Stream, 0), []string{"red", "red"}
	testkit.Must(t, h.restart(Options{KeepGoing: true}, flows...))
	var failed []string
	for _, flow := range h.Status().Flows {
		if flow.State == "failed" && flow.Alarms[0].Code == "not_admitted" {
			failed = append(failed, flow.Name)
		}
	}
	lastName := flows[free+1].Name
	if !slices.Equal(failed, []string{"cam0", lastName}) || memseg.Count().Free != 0 {
		t.Errorf("these failed: %v", failed)
	}
	// Room for it comes in the same change.
	if changes := h.apply(flows[2:]...); len(changes.Failed) > 0 || !slices.Equal(changes.Changed, []string{lastName}) {
		t.Errorf("%+v", changes)
	}
}
