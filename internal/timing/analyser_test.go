package timing_test

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

func TestTheLimits(t *testing.T) {
	for _, c := range []struct {
		format       string
		packets      int
		limits       [6]int // CMAX and VRXfull of each class
		readOffsetUS float64
	}{
		{"1080p59.94", 4320, [6]int{6, 9, 5, 9, 16, 863}, 637.674},
		{"1080i59.94", 2160, [6]int{4, 8, 4, 8, 16, 720}, 652.504},
		{"720p50", 1920, [6]int{4, 8, 4, 8, 16, 720}, 746.667},
		{"720x576i50", 432, [6]int{4, 8, 4, 8, 16, 720}, 1664},
		{"720x486i59.94", 365, [6]int{4, 8, 4, 8, 16, 720}, 1271.111},
		{"2160p50", 17280, [6]int{20, 32, 20, 32, 40, 2880}, 764.444},
	} {
		model := newCamera(t, c.format, timing.Narrow, c.packets).model
		var got []int
		for class := range timing.Wide + 1 {
			got = append(got, model.Limits(class, c.packets).Cmax, model.Limits(class, c.packets).VRXFull)
		}
		if !slices.Equal(got, c.limits[:]) || math.Round(model.ReadOffset)/1000 != c.readOffsetUS {
			t.Errorf("%s: got %v and a TRO of %f ns", c.format, got, model.ReadOffset)
		}
	}
}

func edited(packets []packet, edit func(i int, p *packet)) []packet {
	packets = slices.Clone(packets)
	for i := range packets {
		packets[i].rtp = slices.Clone(packets[i].rtp)
		edit(i, &packets[i])
	}
	return packets
}

func delayedFrom(packets []packet, first int, delay time.Duration) []packet {
	return edited(packets, func(i int, p *packet) {
		if i >= first {
			p.at += int64(delay)
		}
	})
}

func TestWhatAVideoCaptureShows(t *testing.T) {
	c := newCamera(t, "1080psf25", timing.Narrow, 1000)
	even := c.sendEvenly(4)
	rtcp := packet{append([]byte{0x80, 200}, make([]byte, 26)...), even[1500].at}
	for name, want := range map[string]struct {
		packets         []packet
		verdict, reason string
		pictures        int
		hasVRX          bool
	}{
		"whole":               {even, status.Narrow, "", 4, true},
		"cut at both ends":    {even[10:3990], status.Narrow, "", 2, true},
		"12 bytes of each":    {edited(even, func(_ int, p *packet) { p.rtp = p.rtp[:12] })[1000:], status.Narrow, "", 2, true},
		"no markers":          {edited(even, func(_ int, p *packet) { p.rtp[1] = 96 }), status.Narrow, "", 3, true},
		"all marked":          {edited(even, func(_ int, p *packet) { p.rtp[1] |= 0x80 }), status.Narrow, "", 4, true},
		"RTCP":                {slices.Insert(slices.Clone(even), 1500, rtcp), status.Narrow, "", 4, true},
		"a header extension":  {edited(even, extend), status.Narrow, "", 4, true},
		"one late packet":     {delayedFrom(even, 3999, time.Millisecond), status.NotCompliant, "Not wide: a packet came", 4, true},
		"a lost packet":       {without(even, 1500), status.TimingUnknown, "lost", 3, true},
		"a lost first packet": {without(even, 1000), status.TimingUnknown, "lost", 3, true},
		"a lost last packet":  {without(even, 1999), status.TimingUnknown, "lost", 3, true},
		"a picture cut short": {renumbered(slices.Concat(even[:2300], even[3000:])), status.TimingUnknown, "switched", 2, true},
		"a step back":         {delayedFrom(even, 1500, -5*time.Millisecond), status.TimingUnknown, "stepped", 3, true},
		"in UTC":              {delayedFrom(even, 0, -37*time.Second), status.TimingUnknown, "UTC", 4, false},
		"a picture late":      {delayedFrom(even, 0, 21*time.Millisecond), status.TimingUnknown, "22ms after their RTP time", 4, false},
		"too short":           {even[:900], status.TimingUnknown, "No whole picture", 0, false},
	} {
		got := exactly(c.stream, want.packets)
		hasFigures := (got.VRX != nil) == want.hasVRX && (got.MarginUS != nil) == want.hasVRX && (got.Cinst != nil) == (want.pictures > 0)
		if got.Verdict != want.verdict || !strings.Contains(got.Reason, want.reason) || got.Pictures != want.pictures || !hasFigures {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func renumbered(packets []packet) []packet {
	return edited(packets, func(i int, p *packet) { binary.BigEndian.PutUint16(p.rtp[2:], uint16(i)) })
}

func TestAClockThatLagsUnseenMakesNoSenderEarly(t *testing.T) {
	const lag = 30 * time.Microsecond
	c := newCamera(t, "1080p59.94", timing.Narrow, 4320)
	period := polled(c.stream, c.sendEvenly(3), -int64(lag), func() int64 { return 200 })
	for clock, want := range map[timing.Clock]string{{}: status.Wide, {HiddenLag: lag}: status.TimingUnknown} {
		if got := period.Judge(clock); got.Verdict != want {
			t.Errorf("by %+v: got %+v", clock, got)
		}
	}
}

func extend(_ int, p *packet) {
	p.rtp = slices.Insert(p.rtp, 12, 0xbe, 0xde, 0, 1, 0xff, 0xff, 0xff, 0xff)
	p.rtp[0] |= 0x10
}

func TestWhatTheSDPSays(t *testing.T) {
	c := newCamera(t, "1080p50", timing.Narrow, 4320)
	bursts := c.send(2, func(j int) float64 { return float64(1+j%3) * c.limits().Spacing })
	offset := edited(bursts, func(_ int, p *packet) { binary.BigEndian.PutUint32(p.rtp[4:], binary.BigEndian.Uint32(p.rtp[4:])+1e9) })
	for name, want := range map[string]struct {
		stream          sdp.Stream
		packets         []packet
		verdict, reason string
	}{
		"nothing":              {sdp.Stream{}, bursts, status.Narrow, ""},
		"its own CMAX":         {sdp.Stream{Shape: sdp.Shape{Cmax: 1}}, bursts, status.Narrow, "own CMAX of 1"},
		"an earlier TROFF":     {sdp.Stream{Shape: sdp.Shape{HasReadOffset: true}}, bursts, status.NotCompliant, "after its read"},
		"a late TROFF":         {sdp.Stream{Shape: sdp.Shape{HasReadOffset: true, ReadOffset: 15764 * time.Microsecond}}, delayedFrom(bursts, 0, 15*time.Millisecond), status.Narrow, ""},
		"a local clock":        {sdp.Stream{Clocks: []sdp.ReferenceClock{{}}}, bursts, status.TimingUnknown, "does not follow PTP"},
		"a mediaclk offset":    {sdp.Stream{Legs: []sdp.Leg{{PayloadType: 96, ClockOffset: 1e9}}}, offset, status.Narrow, ""},
		"another payload type": {sdp.Stream{Legs: []sdp.Leg{{PayloadType: 97}}}, bursts, status.TimingUnknown, "No whole picture"},
	} {
		want.stream.Format = c.stream.Format
		got := exactly(&want.stream, want.packets)
		if got.Verdict != want.verdict || !strings.Contains(got.Reason, want.reason) || got.IsWorseThanDeclared() {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	got := captured(timing.NewCompressed(c.stream.Format.Rate, false), bursts)
	if got.Verdict != status.TimingUnknown || got.Cinst == nil || *got.Cinst != 2 || got.VRX != nil {
		t.Errorf("as ST 2110-22: got %+v", got)
	}
}

var stereo = &sdp.Stream{Media: sdp.Audio, Audio: st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 2}}

// sound is 3 s in packets of 1 ms, each of which leaves when it is complete, and later by a delay.
func sound(delay func(packet int) time.Duration) (all []packet) {
	var at int64
	for i := range 3000 {
		at = max(at, epoch+int64(i+1)*1e6+int64(delay(i)))
		all = append(all, newPacket(i, uint32(int64(epoch/1e9*48000)+int64(48*i)), false, 0, 0, at))
	}
	return all
}

func TestTSDF(t *testing.T) {
	even := sound(func(int) time.Duration { return 0 })
	jittery := sound(func(i int) time.Duration { return time.Duration(i%2) * 250 * time.Microsecond })
	inBlocksOf := func(n int) []packet {
		return sound(func(i int) time.Duration { return time.Duration(n-1-i%n) * time.Millisecond })
	}
	jumping := edited(even, func(i int, p *packet) { p.rtp[4] += byte(i / 1500) })
	for name, want := range map[string]struct {
		packets []packet
		verdict string
		tsdf    float64
	}{
		"even":                       {even, status.Narrow, 0},
		"jitter":                     {jittery, status.Narrow, 250},
		"drift counts for a second":  {sound(func(i int) time.Duration { return time.Duration(i) * 100 }), status.Narrow, 99.9},
		"blocks of 18":               {inBlocksOf(18), status.Wide, 17000},
		"blocks of 19":               {inBlocksOf(19), status.NotCompliant, 18000},
		"in UTC":                     {delayedFrom(jittery, 0, -37*time.Second), status.TimingUnknown, 250},
		"loss":                       {without(jittery, 100), status.TimingUnknown, 250},
		"a jump of the timestamps":   {jumping, status.TimingUnknown, 0},
		"a step of the host's clock": {delayedFrom(even, 1500, -50*time.Millisecond), status.TimingUnknown, 0},
	} {
		if got := exactly(stereo, want.packets); got.Verdict != want.verdict || *got.TSDFUS != want.tsdf || got.PacketTimeUS != 1000 || got.IsWorseThanDeclared() {
			t.Errorf("%s: got %+v with a TS-DF of %v", name, got, *got.TSDFUS)
		}
	}
	if got := exactly(stereo, jittery).LatencyUS; *got != (status.Range{Min: 1000, Max: 1250}) {
		t.Errorf("the latency is %v", got)
	}
	if got := polled(stereo, even, 0, func() int64 { return 5e6 }).Judge(timing.Clock{}); got.Verdict != status.TimingUnknown || *got.TSDFUS != 0 {
		t.Errorf("behind slow polls: got %+v", got)
	}
	slewed := sound(func(i int) time.Duration { return time.Duration(i) * 1500 })
	if got := polled(stereo, slewed, 0, func() int64 { return 1e4 }).Judge(timing.Clock{Error: 750 * time.Microsecond}); got.Verdict != status.TimingUnknown {
		t.Errorf("by a clock that wanders as far: got %+v", got)
	}
}

func TestAPeriodForgetsTheOneBefore(t *testing.T) {
	c := newCamera(t, "720p50", timing.Narrow, 1920)
	packets := c.sendEvenly(6)
	analyser := timing.New(c.stream, 0)
	for want, part := range [][]packet{without(packets[:5000], 100), packets[5000:], nil} {
		for _, p := range part {
			analyser.Captured(p.rtp, p.at)
		}
		got := analyser.EndPeriod().Judge(timing.Clock{})
		if got.Verdict != []string{status.TimingUnknown, status.Narrow, status.TimingUnknown}[want] || got.Pictures != []int{1, 3, 0}[want] {
			t.Errorf("period %d: got %+v", want, got)
		}
	}
}

func TestAnEndlessPictureIsGivenUp(t *testing.T) {
	analyser := timing.New(newCamera(t, "720p50", timing.Narrow, 1).stream, 0)
	for i := range 300_000 {
		analyser.Take(timing.Header{RTP: uint64(uint16(i)) << 32}, timing.Arrival{Earliest: epoch, Latest: epoch})
	}
	if got := analyser.Result(); !strings.Contains(got.Reason, "more packets than any format") {
		t.Errorf("got %+v", got)
	}
}

// FuzzCaptured reads packets, each as a length, a step in time and the bytes.
func FuzzCaptured(f *testing.F) {
	c := newCamera(f, "1080i50", timing.Narrow, 3)
	var seed []byte
	for _, p := range c.sendEvenly(3) {
		seed = slices.Concat(seed, []byte{20, 0, 0x60, 0, 0}, p.rtp)
	}
	f.Add(seed, int64(epoch))
	f.Add(seed, int64(math.MinInt64))
	f.Fuzz(func(t *testing.T, data []byte, at int64) {
		var packets []packet
		for len(data) >= 5 && len(data) >= 5+int(data[0]) {
			at += int64(int32(binary.BigEndian.Uint32(data[1:])))
			packets = append(packets, packet{data[5:][:data[0]], at})
			data = data[5+int(data[0]):]
		}
		for _, stream := range []*sdp.Stream{c.stream, stereo} {
			got := exactly(stream, packets)
			timing.WriteTable(io.Discard, []timing.Leg{{Timing: got}})
			if _, err := json.Marshal(got); err != nil || got.Verdict == status.TimingUnknown && got.Reason == "" {
				t.Fatalf("got %+v (%v)", got, err)
			}
		}
	})
}
