package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/memseg"
)

func workload(t testing.TB, format string, adjust func(*Workload)) Workload {
	parsed, err := sender.ParseFormat(format)
	testkit.Must(t, err)
	w := Workload{Format: parsed, Flows: 16, PacketSize: 1200, Legs: 1, Cores: 1, Kernel: pixels.Kernels()[0], Domain: testkit.Domain(t)}
	if adjust != nil {
		adjust(&w)
	}
	return w
}

func TestEveryVariantRunsAndThePicturesAreChecked(t *testing.T) {
	allowed, _ := cpus.Allowed()
	for _, w := range []Workload{
		workload(t, "640x360p50", func(w *Workload) { w.Flows = 3 }),
		workload(t, "640x360i25", func(w *Workload) { w.Flows, w.Legs, w.PacketSize = 2, 2, 1425 }),
		workload(t, "322x182psf25", func(w *Workload) { w.Flows, w.PacketSize = 2, 505 }),
		workload(t, "320x180p50", func(w *Workload) { w.Flows, w.Cores = 3, min(2, len(allowed)) }),
	} {
		result, err := Run(t.Context(), w, 1)
		testkit.Must(t, err)
		ns := result.NsPerPacket
		if ns.Engine <= 0 || ns.TwoPass <= 0 || ns.Limit <= 0 || (ns.ZeroCopy > 0) != (w.Format.Height == 360 && w.Legs == 1) || result.PicturesChecked != 2*w.Flows {
			t.Errorf("%+v", result)
		}
	}
}

func TestAWrongPictureFailsTheRun(t *testing.T) {
	r, err := newRig(workload(t, "320x180p50", func(w *Workload) { w.Flows = 1 }))
	testkit.Must(t, err)
	defer func() { testkit.Must(t, r.close()) }()
	r.pattern = sender.NewPattern(318)
	for _, v := range []variant{engine, twoPass} {
		if _, err := r.measure(v); err == nil {
			t.Errorf("variant %d passed pictures that differ from the pattern", v)
		}
	}
}

func TestAudioComesBetweenTheVideoAndIsChecked(t *testing.T) {
	w := workload(t, "320x180p59.94", func(w *Workload) { w.Flows, w.AudioFlows, w.Legs = 2, 2, 2 })
	result, err := Run(t.Context(), w, 1)
	testkit.Must(t, err)
	if result.AudioFlows != 4 || result.NsPerPacket.WithAudio <= 0 {
		t.Errorf("%+v", result)
	}

	r, err := newRig(w)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, r.close()) }()
	sound := &r.workers[0].traffic.light
	for leg := range w.Legs {
		other, err := sender.NewAudio(sound.audioFlows[0].Stream, leg, 1, audioPacketTime)
		testkit.Must(t, err)
		other.Begin(sound.audio[leg].Index())
		sound.audio[leg] = other
	}
	if _, err := r.measure(engine); !strings.Contains(fmt.Sprint(err), "not what was sent") {
		t.Errorf("another camera's sound gave %v", err)
	}
}

// side is one of two in a comparison.
type side struct {
	workload Workload
	variant  variant
}

// compare reports the time for a byte of the second side over the first and, given four,
// divides that by the same for the other two. They take turns, so that noise hits all alike.
func compare(b *testing.B, name string, sides ...side) {
	const rounds = 9
	b.Run(name, func(b *testing.B) {
		rigs, costs := map[string]*rig{}, make([]float64, len(sides))
		closeAll := func() {
			for _, r := range rigs {
				testkit.Must(b, r.close())
			}
			clear(rigs)
		}
		defer closeAll()
		open := func(c side) *rig {
			// Sides that do not fit the memseg lists together are set up anew for each turn.
			if memseg.Count().Fits(c.workload.Flows) != nil {
				closeAll()
			}
			r, err := newRig(c.workload)
			testkit.Must(b, err)
			rigs[c.workload.Domain] = r
			_, err = r.measure(engine) // to warm it up
			testkit.Must(b, err)
			return r
		}
		var ratios []float64
		for round := range rounds + 1 {
			for i, c := range sides {
				r := rigs[c.workload.Domain]
				if r == nil {
					r = open(c)
				}
				ns, err := r.measure(c.variant)
				testkit.Must(b, err)
				costs[i] = ns * float64(r.packets) / float64(r.Format.Width*r.rows)
			}
			ratio := costs[1] / costs[0]
			if len(costs) == 4 {
				ratio /= costs[3] / costs[2]
			}
			if round > 0 {
				ratios = append(ratios, ratio)
			}
		}
		median, spread := summarise(ratios)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(median, "ratio")
		b.ReportMetric(100*spread, "%spread")
	})
}

// BenchmarkRatios gives the table in docs/performance.md. Run it with -benchtime 1x.
func BenchmarkRatios(b *testing.B) {
	with := func(format string, adjust func(*Workload)) side {
		return side{workload(b, format, adjust), engine}
	}
	as := func(c side, v variant) side { return side{c.workload, v} }
	const hd = "1080p59.94"
	base := with(hd, nil)
	compare(b, "engine:limit", as(base, limit), base)
	compare(b, "two_pass:engine", base, as(base, twoPass))
	if kernel, err := pixels.Select("avx2"); err == nil && base.workload.Kernel.Name != kernel.Name {
		compare(b, "avx2:avx512", base, with(hd, func(w *Workload) { w.Kernel = kernel }))
	}
	for _, size := range []int{1260, 1425} {
		compare(b, fmt.Sprintf("%d_bytes:1200", size), base, with(hd, func(w *Workload) { w.PacketSize = size }))
	}
	compare(b, "2160p:1080p", base, with("2160p59.94", nil))
	compare(b, "720p:1080p", base, with("720p59.94", nil))
	compare(b, "two_legs:one", base, with(hd, func(w *Workload) { w.Legs = 2 }))
	compare(b, "120_flows:12", with(hd, func(w *Workload) { w.Flows = 12 }), with(hd, func(w *Workload) { w.Flows = 120 }))
	if allowed, _ := cpus.Allowed(); len(allowed) > 1 {
		two := with(hd, func(w *Workload) { w.Cores = 2 })
		compare(b, "gain_of_two_cores:limit's_gain", two, base, as(two, limit), as(base, limit))
	}
}
