package detect_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/network/detect"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

func pairing(streams []detect.Stream) string {
	switch {
	case len(streams) != 2:
		return "not two streams"
	case streams[0].Pair == 0 && streams[1].Pair == 0:
		return "apart"
	case streams[0].Pair != streams[1].Pair:
		return "broken"
	case slices.Contains(streams[0].Guessed, "pair"):
		return "guessed"
	}
	return "sure"
}

func elsewhere(records []record, edit func(i int, r *record)) []record {
	return edited(records, func(i int, r *record) {
		r.frame[sourceAt]++
		r.frame[groupAt]++
		edit(i, r)
	})
}

func TestLegsArePairedAndCamerasAreNot(t *testing.T) {
	same := func(int, *record) {}
	for _, media := range []func(legs int) *sdp.Stream{
		func(legs int) *sdp.Stream { return video(t, "192x108p50", legs) },
		func(legs int) *sdp.Stream { return audio(st2110.L24, 48000, 2, legs) },
		func(legs int) *sdp.Stream { return data(t, "1080i50", legs) },
	} {
		first := generate(t, sender.Recipe{Stream: media(1)})
		second := elsewhere(generate(t, sender.Recipe{Stream: media(1), Camera: 1}), same)
		rough := generate(t, sender.Recipe{Stream: media(2), Pictures: 30, Loss: 0.05, Reorder: 0.1, Duplicate: 0.1, Skew: 45 * time.Millisecond})
		tagged := elsewhere(first, func(_ int, r *record) { tag(r, 20) })
		for name, c := range map[string]struct {
			streams []detect.Stream
			want    []string
		}{
			"legs":                   {detected(first, tagged), []string{"sure"}},
			"rough legs":             {detected(rough), []string{"sure", "guessed"}},
			"cut in different bytes": {detected(snapped(first, 80), snapped(tagged, 80)), []string{"guessed"}},
			"a leg that dies":        {detected(first, tagged[:len(tagged)/4]), []string{"sure", "guessed"}},
			"locked cameras":         {detected(first, second), []string{"apart"}},
			"cut cameras":            {detected(snapped(first, 128), snapped(second, 128)), []string{"apart"}},
			"other timestamps":       {detected(first, elsewhere(first, func(_ int, r *record) { add32(r.frame, stampAt, 1) })), []string{"apart"}},
			"other numbers":          {detected(first, elsewhere(first, func(_ int, r *record) { add16(r.frame, sequenceAt, 20000) })), []string{"guessed"}},
			"one after the other":    {detected(first[:len(first)/2], tagged[len(first)/2:]), []string{"apart"}},
		} {
			if got := pairing(c.streams); !slices.Contains(c.want, got) {
				t.Errorf("%s, %s: want %s, got %s", media(1).Media, name, c.want, got)
			}
		}
	}
}

func TestCamerasOnOneStillPicture(t *testing.T) {
	black := edited(generate(t, sender.Recipe{Stream: video(t, "192x108p50", 1), PacketSize: 240}), func(_ int, r *record) { clear(r.frame[firstPixelsAt:]) })
	for name, c := range map[string]struct {
		edit func(i int, r *record)
		want string
	}{
		"nothing differs": {func(int, *record) {}, "guessed"},
		"other numbers":   {func(_ int, r *record) { add16(r.frame, sequenceAt, 999) }, "apart"},
		"another SSRC":    {func(_ int, r *record) { r.frame[ssrcAt]++ }, "apart"},
		"a small logo": {func(i int, r *record) {
			if i%216 == 100 {
				r.frame[len(r.frame)-1] = 1
			}
		}, "apart"},
	} {
		if got := pairing(detected(black, elsewhere(black, c.edit))); got != c.want {
			t.Errorf("%s: want %s, got %s", name, c.want, got)
		}
	}
}

func TestEachCameraFindsItsOwnLeg(t *testing.T) {
	var captures [][]record
	for camera := range 3 {
		stream := sender.Describe(video(t, "192x108p50", 1).Format, camera, 2)
		captures = append(captures, generate(t, sender.Recipe{Stream: stream, Camera: sender.Camera(camera)}))
	}
	var pairs []int
	for _, s := range detected(captures...) {
		pairs = append(pairs, s.Pair)
	}
	if !slices.Equal(pairs, []int{1, 1, 2, 2, 3, 3}) {
		t.Error(pairs)
	}
}
