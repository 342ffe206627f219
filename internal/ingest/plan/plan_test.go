package plan_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/st2110"
)

// flow returns a flow with options written as "key=value".
func flow(t *testing.T, format string, legs int, options ...string) config.Flow {
	t.Helper()
	parsed, err := sender.ParseFormat(format)
	testkit.Must(t, err)
	f := config.Flow{Name: "cam1", Stream: sender.Describe(parsed, 0, legs), Ports: []string{"red", "red"}[:legs], Options: config.DefaultOptions()}
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		testkit.Must(t, f.Set(key, value))
	}
	return f
}

func planIn(t *testing.T, domainOptions string, flows ...config.Flow) ([]plan.Flow, error) {
	t.Helper()
	dir := t.TempDir()
	testkit.Write(t, dir, "options.json", domainOptions)
	domain, err := grainpool.OpenDomain(dir)
	testkit.Must(t, err)
	return plan.All(&config.Config{Flows: flows}, domain, "owner")
}

func TestRings(t *testing.T) {
	const pooledSecond = `{"urn:x-mxl:option:history_duration/v1.0": 1000000000, "grainPool": true}`
	type ring struct {
		grains, slices, sliceSize, commit int
		layout                            grainpool.Layout
	}
	for name, c := range map[string]struct {
		flow   config.Flow
		domain string
		want   ring
	}{
		"1080p50":            {flow(t, "1080p50", 1), "", ring{10, 1080, 5120, 135, "files"}},
		"720p pads its rows": {flow(t, "720p59.94", 1), "", ring{11, 720, 3456, 90, "files"}},
		"a grain is a field": {flow(t, "1080i50", 1), "", ring{10, 540, 5120, 68, "files"}},
		"PsF is a frame":     {flow(t, "1080psf25", 1), "", ring{5, 1080, 5120, 135, "files"}},
		"raw":                {flow(t, "1080p50", 1, "payload=raw", "slice_rows=4000"), "", ring{10, 1080, 4800, 1080, "files"}},
		"domain's options":   {flow(t, "1080p50", 1), pooledSecond, ring{50, 1080, 5120, 135, "pool"}},
		"flow's options win": {flow(t, "1080p50", 1, "grains=2", "layout=files", "slice_rows=1"), pooledSecond, ring{2, 1080, 5120, 1, "files"}},
		"skew raises grains": {flow(t, "1080p50", 2, "max_skew=150ms"), "", ring{11, 1080, 5120, 135, "files"}},
		"skew on the grid":   {flow(t, "1080p50", 2, "max_skew=40ms", "grains=5"), "", ring{5, 1080, 5120, 135, "files"}},
	} {
		plans, err := planIn(t, c.domain, c.flow)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if s := plans[0].Spec; (ring{s.Grains, s.Slices, s.SliceSize, s.CommitSlices, s.Layout}) != c.want || s.Owner != "owner" || s.ID != c.flow.FlowID() {
			t.Errorf("%s: got %+v, want %+v", name, s, c.want)
		}
	}
}

func TestDepthIsAsStored(t *testing.T) {
	for payload, want := range map[string]int{"v210": 10, "raw": 8} {
		f := flow(t, "1080p50", 1, "payload="+payload)
		f.Stream.Format.Depth = 8
		plans, err := planIn(t, "", f)
		testkit.Must(t, err)
		if v := plans[0].Spec.Video; v.Depth != want || v.MediaType != "video/"+payload || plans[0].BitRate() != 1920*1080*16*50 {
			t.Errorf("%s: %+v at %v bit/s", payload, v, plans[0].BitRate())
		}
	}
}

func TestNotes(t *testing.T) {
	f := flow(t, "1080i60", 1)
	f.Stream.Warnings, f.Stream.Skipped = []string{"doubt"}, []string{"audio"}
	plans, err := planIn(t, "", f)
	testkit.Must(t, err)
	if notes := plans[0].Notes; len(notes) != 3 || !slices.Equal(notes[:2], []string{"doubt", "skipped audio"}) || !strings.Contains(notes[2], "interlace") {
		t.Errorf("%q", notes)
	}
}

func TestInterlaceThatTheSDKRefusesIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		scan       st2110.Scan
		rate, want string
	}{
		{st2110.Interlaced, "25", ""},
		{st2110.Interlaced, "29.97", ""},
		{st2110.Segmented, "24", ""},
		{st2110.Interlaced, "30", "will refuse it"},
		{st2110.Interlaced, "50", "exactframerate=25"},
		{st2110.Interlaced, "59.94", "exactframerate=30000/1001"},
	} {
		f := flow(t, "1080p50", 1)
		rate, err := st2110.ParseRate(c.rate)
		testkit.Must(t, err)
		f.Stream.Format.Scan = c.scan
		f.Stream.Format.Rate = rate
		plans, err := planIn(t, "", f)
		testkit.Must(t, err)
		if got := strings.Join(plans[0].Notes, "\n"); !strings.HasSuffix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", f.Stream.Format, got, c.want)
		}
	}
}

func TestTheRingStaysWhenALegIsSwitchedOff(t *testing.T) {
	one := flow(t, "1080p50", 1, "max_skew=150ms")
	one.Stream.MissingLeg = 2
	before, err := planIn(t, "", flow(t, "1080p50", 2, "max_skew=150ms"))
	testkit.Must(t, err)
	after, err := planIn(t, "", one)
	testkit.Must(t, err)
	if before[0].Spec != after[0].Spec {
		t.Errorf("%+v became %+v", before[0].Spec, after[0].Spec)
	}
	one.Grains = 2
	_, err = planIn(t, "", one)
	testkit.Must(t, err)
}

func TestRefusalsAreTheUsersToCorrect(t *testing.T) {
	rgb, twins := flow(t, "1080p50", 1), flow(t, "1080p50", 2)
	rgb.Stream.Format.Sampling, twins.Stream.Legs[1] = "RGB", twins.Stream.Legs[0]
	for want, flows := range map[string][]config.Flow{
		"payload raw":          {rgb},
		"cannot be told apart": {twins},
		"need at least 6":      {flow(t, "1080p50", 2, "grains=5")},
		"the limit is 1024":    {flow(t, "1080p60", 1)},
		"two flows have":       {flow(t, "1080p50", 1), flow(t, "720p50", 1)},
	} {
		_, err := planIn(t, `{"urn:x-mxl:option:history_duration/v1.0": 2e10}`, flows...)
		if !errors.As(err, new(*usage.Error)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
