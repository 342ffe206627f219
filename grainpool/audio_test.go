package grainpool

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// stereo has rings of 100 samples, so its file is no whole number of pages.
func stereo() Spec {
	return Spec{
		ID: uuid.MustParse(testID), Label: "mic", Owner: "test", GroupHint: "cam1:Audio 1", Hugepages: HugepagesRequire,
		Audio: Audio{SampleRate: 48000, Channels: 2, Length: 100, ChannelOrder: "SMPTE2110.(ST)"},
	}
}

// writeSamples gives sample n the value n on the left, and -n on the right.
func writeSamples(w *Writer, first, end uint64) {
	for n := first; n < end; n++ {
		w.Samples()[n%100] = float32(n)
		w.Samples()[100+n%100] = -float32(n)
	}
	w.CommitSamples(end)
	w.Wake(7)
}

func mustOpenAudio(t *testing.T, d *Domain) *AudioReader {
	t.Helper()
	r, err := d.OpenAudio(uuid.MustParse(testID))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, r.Close()) })
	return r
}

func expectSamples(t *testing.T, r *AudioReader, first uint64, wantErr error) {
	t.Helper()
	got, n := make([]float32, 4), float32(first)
	err := r.Read(first, got, 0)
	if !errors.Is(err, wantErr) || err == nil && !slices.Equal(got, []float32{n, n + 1, -n, -n - 1}) {
		t.Fatalf("from %d: got %v and %v, want %v", first, got, err, wantErr)
	}
}

func expectDefinition(t *testing.T, d *Domain, text string) {
	t.Helper()
	var got, want any
	testkit.Must(t, json.Unmarshal(flowFile(t, d, "flow_def.json"), &got))
	testkit.Must(t, json.Unmarshal([]byte(text), &want))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the definition is %v, want %v", got, want)
	}
}

func TestAnAudioFlowHasMXLsBytes(t *testing.T) {
	d := domainIn(t, testkit.Domain(t))
	w := mustCreate(t, d, stereo(), Created)
	writeSamples(w, 1099, 1101)
	w.CommitSamples(1000)
	expectEntries(t, flowPath(d, ""), "channels data flow_def.json")
	expectBytes(t, "channels", flowFile(t, d, "channels"), bytesWith(t, 800, map[int]any{
		0: float32(1100), 396: float32(1099), 400: float32(-1100), 796: float32(-1099),
	}))
	info, err := os.Stat(flowPath(d, "data"))
	testkit.Must(t, err)
	header := flowFile(t, d, "data")
	expectBytes(t, "data", header, bytesWith(t, 2064, map[int]any{
		0: []uint32{1, 2048}, 8: uuid.MustParse(testID), 24: uint32(2), 32: []int64{48000, 1}, 48: []uint32{48, 48}, 60: int32(-1),
		136: []uint32{2, 100}, 200: []uint64{1101, 7}, 216: header[216:224], 2048: inodeOf(info), 2056: uint32(1),
	}))
	expectDefinition(t, d, `{"id": "`+testID+`", "label": "mic", "description": "mic", "parents": [],
		"format": "urn:x-nmos:format:audio", "media_type": "audio/float32",
		"sample_rate": {"numerator": 48000, "denominator": 1}, "channel_count": 2, "bit_depth": 32,
		"tags": {"urn:x-nmos:tag:grouphint/v1.0": ["cam1:Audio 1"], "urn:x-ingestd:tag:channel-order": ["SMPTE2110.(ST)"],
			"urn:x-ingestd:tag:format-version": ["1"], "urn:x-ingestd:tag:owner": ["test"]}}`)
	if got := d.DefaultSamples(48000); got != 19456 {
		t.Errorf("the default length is %d", got)
	}

	w.Reset()
	expectBytes(t, "channels", flowFile(t, d, "channels"), make([]byte, 800))
	if w.Head() != 0 {
		t.Errorf("the head is still %d", w.Head())
	}
}

func TestAnAudioReaderHasTheNewerHalf(t *testing.T) {
	d := domainIn(t, testkit.Domain(t))
	w := mustCreate(t, d, stereo(), Created)
	r := mustOpenAudio(t, d)
	if got := r.Info(); got.Audio != stereo().Audio || got.GroupHint != "cam1:Audio 1" || got.Video.MediaType != MediaAudio {
		t.Errorf("it is described as %+v", got)
	}
	expectSamples(t, r, 0, ErrTooEarly)
	writeSamples(w, 1000, 1120)
	for first, want := range map[uint64]error{1069: ErrTooLate, 1070: nil, 1099: nil, 1118: nil, 1119: ErrTooEarly, 1<<64 - 1: ErrTooEarly} {
		expectSamples(t, r, first, want)
	}
	for _, length := range []int{3, 102} {
		if err := r.Read(1070, make([]float32, length), 0); err == nil || !strings.Contains(err.Error(), "up to 50 of each") {
			t.Errorf("%d samples gave %v", length, err)
		}
	}
	woken := make(chan error)
	go func() { woken <- r.Read(1119, make([]float32, 4), time.Minute) }()
	testkit.Eventually(t, "the reader to sleep", func() bool { return sleepsOn(&r.header.syncCounter) })
	writeSamples(w, 1120, 1121)
	testkit.Must(t, <-woken)
}

func TestAudioReadersOutlastARestartAndNewTags(t *testing.T) {
	d, spec := domainIn(t, testkit.Domain(t)), stereo()
	w := mustCreate(t, d, spec, Created)
	r := mustOpenAudio(t, d)
	writeSamples(w, 1000, 1010)
	mustRefuse(t, d, spec, "another writer", ErrInUse)
	expectTags := func() {
		t.Helper()
		if got := flowFile(t, d, "flow_def.json"); !bytes.Equal(got, spec.Definition()) || w.Gone() {
			t.Errorf("the definition is %s", got)
		}
	}
	spec.GroupHint = "cam2:Audio 1"
	spec.Audio.ChannelOrder = ""
	testkit.Must(t, w.Retag(spec.GroupHint, ""))
	expectTags()

	testkit.Must(t, w.Close())
	spec.Audio.ChannelOrder = "SMPTE2110.(DM)"
	w = mustCreate(t, d, spec, Reused)
	expectTags()
	writeSamples(w, w.Head(), 1020)
	expectSamples(t, r, 1009, nil)

	testkit.Must(t, w.Close())
	for _, change := range []*int{&spec.Audio.SampleRate, &spec.Audio.Channels, &spec.Audio.Length} {
		*change *= 2
		testkit.Must(t, mustCreate(t, d, spec, Replaced).Close())
	}
	expectSamples(t, r, 1020, ErrGone)
	if got := d.Survey(stereo()); got != (Survey{Exists: true, InDomain: 4 * 4 * 200}) {
		t.Errorf("the survey is %+v", got)
	}
	w = mustCreate(t, d, spec, Reused)
	testkit.Must(t, os.Remove(flowPath(d, "channels")))
	if !w.Gone() {
		t.Error("it does not miss its ring")
	}
}

// A writer can be killed before its first commit, or half way through a Reset.
func TestARingWithoutAHeadIsTakenOverSilent(t *testing.T) {
	d := domainIn(t, testkit.Domain(t))
	w := mustCreate(t, d, stereo(), Created)
	writeSamples(w, 1000, 1100)
	w.header.head.Store(0)
	testkit.Must(t, w.Close())
	mustCreate(t, d, stereo(), Reused)
	expectBytes(t, "channels", flowFile(t, d, "channels"), make([]byte, 800))
}

func TestWrongAudioIsRefused(t *testing.T) {
	d := domainIn(t, testkit.Domain(t))
	for says, audio := range map[string]Audio{
		"0 Hz": {Channels: 2, Length: 100}, "1025 channels": {SampleRate: 48000, Channels: 1025, Length: 100},
		"0 samples": {SampleRate: 48000, Channels: 2}, "over 4 GiB": {SampleRate: 48000, Channels: 2, Length: 1 << 62},
	} {
		mustRefuse(t, d, Spec{Label: "mic", Audio: audio}, says)
	}
	testkit.Must(t, mustCreate(t, d, stereo(), Created).Close())
	for _, size := range []int64{799, 4096} {
		testkit.Must(t, os.Truncate(flowPath(d, "channels"), size))
		if _, err := d.OpenAudio(stereo().ID); err == nil || !strings.Contains(err.Error(), "800") {
			t.Errorf("a file of %d bytes gave %v", size, err)
		}
	}
	mustCreate(t, d, stereo(), Replaced)
}
