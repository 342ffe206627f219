package ingest

import (
	"sync/atomic"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

type frameCount struct{ atomic.Uint64 }

func (c *frameCount) observe(burst *rx.Burst)  { c.Add(uint64(len(burst.Frames))) }
func (c *frameCount) observer(int) rx.Observer { return c.observe }

// The port has one queue, so the frames of one flow are handed on.
func TestEachObservationSeesEachFrameOnce(t *testing.T) {
	allowed, _ := cpus.Allowed()
	if len(allowed) < 2 {
		testkit.Missing(t, "two cores")
	}
	g := openGallery(t, allowed[:2]...)
	g.apply(testFlows(2, smallFormat)...)
	var brief, steady frameCount
	var stops []func() error
	for _, count := range []*frameCount{&brief, &steady} {
		stop, err := g.observe(g.ports[0], count.observer)
		testkit.Must(t, err)
		stops = append(stops, stop)
	}
	for picture := range uint64(3) {
		for n := range 2 {
			s, _ := camera(t, n)
			g.play(s, picture, picture+1)
		}
		testkit.Must(t, stops[min(picture, 1)]())
	}
	flows := g.Status().Flows
	each := (flows[0].Legs[0].Received + flows[1].Legs[0].Received) / 3
	if flows[0].Core == flows[1].Core || each == 0 || brief.Load() != each || steady.Load() != 2*each {
		t.Errorf("of %d frames a picture, they saw %d and %d: %+v", each, brief.Load(), steady.Load(), flows)
	}
}
