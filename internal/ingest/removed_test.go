package ingest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestARemovedRingIsMadeAgainWithItsConnection(t *testing.T) {
	g, flow := openGallery(t), longFlow(0)
	g.apply(flow, longFlow(2))
	g.connect("cam0", sourceOf(1))
	b, pattern := camera(t, 1)
	folder := filepath.Join(g.base.Domain, flow.FlowID().String()+".mxl-flow")
	for i, path := range []string{folder, folder + "/data", folder + "/flow_def.json", folder + "/grains/data.7", g.base.Domain} {
		testkit.Must(t, os.RemoveAll(path))
		if i%2 == 0 {
			g.Maintain()
		} else if changes := g.apply(flow, longFlow(2)); !slices.Equal(changes.Reopen, []string{"cam0"}) || changes.Unchanged != 1 {
			t.Errorf("without %s, a reload says %+v", path, changes)
		}
		g.expectFlows("cam0 cam2")
		from := uint64(3 * i)
		g.play(b, from, from+3)
		if got := g.sequence(g.reader(flow), from, from+3, pattern); got != "AAA" {
			t.Errorf("without %s, the new ring holds %s", path, got)
		}
	}
}

func TestARemovedRingThatCannotBeMadeIsTriedAgain(t *testing.T) {
	h := openHost(t, "net_null0", Options{})
	h.apply(testFlow(0, smallFormat))
	testkit.Must(t, h.StartPorts())
	testkit.Must(t, os.RemoveAll(h.base.Domain))
	testkit.Must(t, os.WriteFile(h.base.Domain, nil, 0o644))
	h.Maintain()
	if d := h.Status(); d.Flows[0].State != "failed" || !strings.Contains(d.Flows[0].Alarms[0].Message, "tried again") || d.Ports[0].Groups != 0 {
		t.Errorf("%+v", d)
	}
	testkit.Must(t, os.Remove(h.base.Domain))
	h.flows[0].retryAt = time.Now()
	h.Maintain()
	h.expectFlows("cam0")
}
