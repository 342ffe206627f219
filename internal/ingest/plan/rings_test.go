package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
)

func audioFlow(t *testing.T, encoding st2110.Encoding, sampleRate, legs int, options ...string) config.Flow {
	f := flow(t, "1080p50", legs, options...)
	f.Stream = sender.DescribeAudio(st2110.AudioFormat{Encoding: encoding, SampleRate: sampleRate, Channels: 2}, 0, legs)
	f.MaxSkewSet = strings.Contains(fmt.Sprint(options), "max_skew")
	return f
}

func planOne(t *testing.T, domainOptions string, f config.Flow) plan.Flow {
	t.Helper()
	plans, err := planIn(t, domainOptions, f)
	testkit.Must(t, err)
	return plans[0]
}

func TestAudioRings(t *testing.T) {
	history := func(d time.Duration) string { return fmt.Sprintf(`{"urn:x-mxl:option:history_duration/v1.0": %d}`, d) }
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		flow   config.Flow
		domain string
		length int
		skew   time.Duration
	}{
		"as the SDK's":          {audioFlow(t, st2110.L24, 48000, 1), "", 19456, 20 * ms},
		"two legs":              {audioFlow(t, st2110.L24, 48000, 2), "", 19456, 50 * ms},
		"the default, asked":    {audioFlow(t, st2110.L24, 48000, 1, "max_skew=50ms"), "", 19456, 50 * ms},
		"a long history":        {audioFlow(t, st2110.L24, 96000, 1), history(time.Second), 192512, 20 * ms},
		"a short one is raised": {audioFlow(t, st2110.L24, 48000, 1), history(10 * ms), 15360, 20 * ms},
		"a long skew":           {audioFlow(t, st2110.L16, 44100, 2, "max_skew=500ms"), "", 53248, 500 * ms},
		"flags for video":       {audioFlow(t, st2110.L24, 48000, 1, "payload=raw", "zero_copy=true", "hugepages=require", "format=720p50"), "", 19456, 20 * ms},
	} {
		p := planOne(t, c.domain, c.flow)
		if p.Spec.Audio.Length != c.length || p.MaxSkew != c.skew || p.Spec.Hugepages != grainpool.HugepagesOff || p.Raw() || len(p.Doubts()) > 0 {
			t.Errorf("%s: got %+v, waiting %s, with %q", name, p.Spec, p.MaxSkew, p.Doubts())
		}
	}
}

func TestDataHasAGrainForEachOfItsVideos(t *testing.T) {
	video := flow(t, "1080i59.94", 1)
	data := flow(t, "1080p50", 1, "group=cam1")
	data.Name = "anc"
	data.Stream = sender.DescribeData(st2110.Format{}, 1, 1)
	plans, err := planIn(t, "", data, video)
	testkit.Must(t, err)
	got, pictures := plans[0].Spec, plans[1].Spec
	if got.Video.GrainRate() != pictures.Video.GrainRate() || got.Grains != pictures.Grains || got.Hugepages != grainpool.HugepagesOff ||
		got.GroupHint != "cam1:Data anc" || plans[0].Describe() != "ancillary data i29.97" {
		t.Errorf("%s is %+v", plans[0].Describe(), got)
	}
}

func TestARingMadeByFormatHasRoomForTwoLegs(t *testing.T) {
	if grains := planOne(t, "", flow(t, "1080p50", 0, "format=1080p50", "max_skew=150ms")).Spec.Grains; grains != 11 {
		t.Errorf("%d grains", grains)
	}
	if _, err := planIn(t, "", flow(t, "1080p50", 1, "format=1080p50", "grains=5")); !strings.Contains(fmt.Sprint(err), "at least 6") {
		t.Error(err)
	}
}

func TestWhatBelongsToTheSource(t *testing.T) {
	eightBit := func(options ...string) config.Flow {
		f := flow(t, "1080p50", 1, options...)
		f.Stream.Format.Depth = 8
		return f
	}
	stereo := audioFlow(t, st2110.L24, 48000, 1)
	ordered := audioFlow(t, st2110.AM824, 48000, 2)
	ordered.Stream.ChannelOrder = "SMPTE2110.(AES3)"
	const id = "id=0b7e4c1a-52d3-4f68-9a10-3c5d7e9f2b46"
	for name, c := range map[string]struct {
		a, b config.Flow
		same bool
	}{
		"encoding, order and legs": {stereo, ordered, true},
		"sample rate":              {stereo, audioFlow(t, st2110.L24, 44100, 1), false},
		"audio's skew":             {stereo, audioFlow(t, st2110.L24, 48000, 1, "max_skew=50ms"), false},
		"video's default skew":     {flow(t, "1080p50", 1), flow(t, "1080p50", 2, "max_skew=50ms"), true},
		"8 bits under format":      {flow(t, "1080p50", 0, "format=1080p50"), eightBit("format=1080p50"), true},
		"8 bits under an id":       {flow(t, "1080p50", 1, id), eightBit(id), false},
		"group":                    {flow(t, "1080p50", 1), flow(t, "1080p50", 1, "group=studio"), false},
	} {
		if plan.SameRing(planOne(t, "", c.a), planOne(t, "", c.b)) != c.same {
			t.Errorf("%s: want %v", name, c.same)
		}
	}
}
