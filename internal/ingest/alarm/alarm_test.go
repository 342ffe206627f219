package alarm_test

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/internal/ingest/alarm"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/replay"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const sdpFormat, pictures = "192x16p50", 12

// packet is a frame on its way into a capture. A nil frame is lost.
type packet struct {
	frame                []byte
	at                   time.Time
	leg, picture, number int
}

func stream(format string, legs int) *sdp.Stream {
	parsed, _ := sender.ParseFormat(format)
	return sender.Describe(parsed, 0, legs)
}

func flowOf(s *sdp.Stream) config.Flow {
	return config.Flow{Name: "cam", Stream: s, Options: config.DefaultOptions()}
}

func replayed(t *testing.T, sent string, legs int, edit func(*packet)) status.Flow {
	var packets []packet
	s := stream(sent, legs)
	for leg := range legs {
		source, err := sender.New(s, leg, sender.NewPattern(s.Format.Width), 240)
		testkit.Must(t, err)
		for picture := range pictures {
			index := source.Rate.Index(1_800_000_000e9) + uint64(picture)
			source.Begin(index)
			for number := 0; !source.Done(); number++ {
				frame := make([]byte, 400)
				p := packet{frame[:source.Next(frame)], time.Unix(0, source.Rate.Time(index)+int64(number)*1e5), leg, picture, number}
				if edit(&p); p.frame != nil {
					packets = append(packets, p)
				}
			}
		}
	}
	return replayPackets(t, packets, stream(sdpFormat, legs))
}

func replayPackets(t *testing.T, packets []packet, stated *sdp.Stream) status.Flow {
	slices.SortStableFunc(packets, func(a, b packet) int { return a.at.Compare(b.at) })
	var file bytes.Buffer
	w := capture.NewWriter(&file)
	for _, p := range packets {
		testkit.Must(t, w.Write(p.frame, p.at))
	}
	testkit.Must(t, w.Flush())
	document, err := replay.Run(t.Context(), replay.Options{
		Capture: testkit.Write(t, t.TempDir(), "in.pcap", file.String()), Domain: filepath.Join(testkit.Domain(t), "mxl"),
		Flows: []config.Flow{flowOf(stated)},
	})
	if document == nil {
		t.Fatal(err)
	}
	return document.Flows[0]
}

func expectAlarms(t *testing.T, flow status.Flow, want string, says []string) {
	var codes []string
	messages := ""
	for _, a := range flow.Alarms {
		codes, messages = append(codes, a.Code), messages+a.Message+"\n"
	}
	if strings.Join(codes, " ") != want || slices.ContainsFunc(says, func(s string) bool { return !strings.Contains(messages, s) }) {
		t.Errorf("want %q saying %q, got %q:\n%s", want, says, codes, messages)
	}
}

func TestEachCauseIsNamed(t *testing.T) {
	const sourceAt, portAt, fragmentAt, payloadTypeAt, ssrcAt = 29, 37, 20, 43, 53
	const sequenceAt, stampAt, rowAt, pixelsAt = 44, 46, 59, 62
	none := func(*packet) {}
	otherPixels := func(p *packet) {
		for i := pixelsAt; i < len(p.frame); i++ {
			p.frame[i] ^= byte(p.leg)
		}
	}
	stamped := func(ticks func(p *packet) int) func(*packet) {
		return func(p *packet) {
			binary.BigEndian.PutUint32(p.frame[stampAt:], binary.BigEndian.Uint32(p.frame[stampAt:])+uint32(ticks(p)))
		}
	}
	lose := func(lost func(p *packet) bool) func(*packet) {
		return func(p *packet) {
			if lost(p) {
				p.frame = nil
			}
		}
	}
	late := func(by time.Duration) func(*packet) { return func(p *packet) { p.at = p.at.Add(by) } }
	for name, c := range map[string]struct {
		sent  string
		legs  int
		edit  func(*packet)
		codes string
		says  []string
	}{
		"all well":          {sdpFormat, 2, none, "", nil},
		"another port":      {sdpFormat, 1, func(p *packet) { p.frame[portAt] += 2 }, "no_packets", []string{":5004", ":5006"}},
		"another source":    {sdpFormat, 1, func(p *packet) { p.frame[sourceAt] = 9 }, "no_packets wrong_source", []string{"192.0.2.9", "192.0.2.1"}},
		"another type":      {sdpFormat, 1, func(p *packet) { p.frame[payloadTypeAt]++ }, "wrong_payload_type", []string{"97", "96"}},
		"a snap length":     {sdpFormat, 1, func(p *packet) { p.frame = p.frame[:128] }, "truncated_packets", []string{"128", "302"}},
		"fragments":         {sdpFormat, 1, func(p *packet) { p.frame[fragmentAt] = 0x20 }, "bad_packets", []string{"fragments"}},
		"more rows":         {"192x20p50", 1, none, "format_mismatch", []string{"row 19", "192x16"}},
		"fewer rows":        {"192x12p50", 1, none, "format_mismatch", []string{"12 rows", "192x16"}},
		"interlace":         {"192x16i25", 1, none, "format_mismatch", []string{"interlaced"}},
		"another rate":      {"192x16p25", 1, none, "format_mismatch", []string{"25 frames", "50"}},
		"a UTC host":        {sdpFormat, 1, late(-37 * time.Second), "clock_offset", []string{"37.000 s ahead", "TAI offset"}},
		"a free clock":      {sdpFormat, 1, late(time.Hour), "clock_offset", []string{"3600.000 s behind", "free-running"}},
		"loss":              {sdpFormat, 1, lose(func(p *packet) bool { return p.picture == 3 && p.number > 29 }), "packet_loss", []string{"2 packets", "network"}},
		"loss on a leg":     {sdpFormat, 2, lose(func(p *packet) bool { return p.leg == 1 && p.number == 3 }), "leg_loss", []string{"leg 2", "12 packets"}},
		"a dead leg":        {sdpFormat, 2, lose(func(p *packet) bool { return p.leg == 0 }), "leg_down", []string{"leg 1", "233.252.0.1"}},
		"a cut leg":         {sdpFormat, 2, lose(func(p *packet) bool { return p.leg == 1 && p.picture > 5 }), "leg_down", []string{"leg 2"}},
		"a leg is back":     {sdpFormat, 2, lose(func(p *packet) bool { return p.leg == 1 && p.picture < 6 }), "", nil},
		"a late leg":        {sdpFormat, 2, func(p *packet) { late(time.Duration(p.leg) * 65 * time.Millisecond)(p) }, "excess_skew", []string{"65ms", "50ms"}},
		"a restart":         {sdpFormat, 1, func(p *packet) { p.frame[ssrcAt] += byte(p.picture / 10) }, "", nil},
		"ahead of the ring": {sdpFormat, 1, late(-300 * time.Millisecond), "clock_offset", []string{"0.300 s ahead", "already left"}},
		"behind the ring":   {sdpFormat, 1, late(210 * time.Millisecond), "clock_offset", []string{"0.210 s behind", "waits"}},
		"a little ahead":    {sdpFormat, 1, late(-100 * time.Millisecond), "", nil},
		"a little behind":   {sdpFormat, 1, late(100 * time.Millisecond), "", nil},
		"other pixels":      {sdpFormat, 2, otherPixels, "second_sender", []string{"pixels differ", "Only leg 1", "leg 2, 233.252.0"}},
		"other timestamps":  {sdpFormat, 2, stamped(func(p *packet) int { return p.leg }), "second_sender", []string{"timestamps differ"}},
		"the right leg dies": {sdpFormat, 2, func(p *packet) {
			otherPixels(p)
			lose(func(p *packet) bool { return p.leg == 0 && p.picture > 4 })(p)
		}, "second_sender leg_down", []string{"Leg 1 has stopped"}},
		"a useless leg": {sdpFormat, 2, func(p *packet) { p.frame[payloadTypeAt] += byte(p.leg) }, "wrong_payload_type leg_down", []string{"on leg 2", "can be used"}},
		"SDI's lines":   {sdpFormat, 1, func(p *packet) { p.frame[rowAt] += 42 }, "format_mismatch", []string{"from 42", "SDI"}},
		"a stuck stamp": {sdpFormat, 1, stamped(func(p *packet) int { return p.picture / 11 * -1800 }), "pictures_dropped", []string{"repeated_timestamp, 1 so far"}},
		"a loop": {sdpFormat, 1, func(p *packet) {
			stamped(func(p *packet) int { return 1<<30 - p.picture/2*2*1800 })(p)
			binary.BigEndian.PutUint16(p.frame[sequenceAt:], uint16(p.picture%2*32+p.number))
		}, "stream_repeats clock_offset", []string{"loop"}},
		"mended": {sdpFormat, 1, func(p *packet) {
			if p.picture < 6 {
				p.frame[payloadTypeAt]++
			}
		}, "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			expectAlarms(t, replayed(t, c.sent, c.legs, c.edit), c.codes, c.says)
		})
	}
}

// These cannot be had from a capture.
func TestCausesOnALiveHost(t *testing.T) {
	const now = int64(1_800_000_000e9)
	flow := &plan.Flow{Flow: flowOf(stream(sdpFormat, 1))}
	flow.Spec.Grains = 10
	flow.Ports, flow.Spec.Video.FrameRate.Num, flow.Spec.Video.FrameRate.Den = []string{"red"}, 50, 1
	for says, edit := range map[string]func(*alarm.Facts){
		"packet_loss: 7 packets were lost. The port red has dropped 9 in its receive ring": func(f *alarm.Facts) {
			f.Stats.Lost, f.Stats.LastLossAt, f.Ports[0].Missed, f.Ports[0].MissedAt = 7, now, 9, now
		},
		"whose link is down": func(f *alarm.Facts) { f.Now, f.Ports[0].Link = now+1e9, false },
		"no_pictures: Packets arrive but make no whole picture: they are dropped as late": func(f *alarm.Facts) {
			f.Stats.LastCompleteAt, f.Stats.Dropped[rtp.Late] = now-2e9, rtp.Sighting{Count: 1, At: now}
		},
		"clock_step":    func(f *alarm.Facts) { *f.Stats.ClockSteps = rtp.Sighting{Count: 1, At: now - 1e9} },
		"core_stalled":  func(f *alarm.Facts) { f.Stalled = true },
		"second_sender": func(f *alarm.Facts) { f.Stats.Dropped[rtp.OtherSender] = rtp.Sighting{Count: 1, At: now} },
	} {
		healthy := engine.FlowStats{Video: video.Stats{Stats: rtp.Stats{Placed: 1, LastPlacedAt: now, LastCompleteAt: now}}}
		facts := alarm.Facts{Flow: flow, Now: now, Ports: []alarm.Port{{Link: true}}, Stats: alarm.NewCounters(sdp.Video, &healthy)}
		facts.Stats.Legs[0].LastAt = now
		if len(facts.Alarms()) > 0 || facts.State() != status.Receiving {
			t.Fatalf("a healthy flow is %s, with %v", facts.State(), facts.Alarms())
		}
		edit(&facts)
		if alarms := facts.Alarms(); len(alarms) != 1 || !strings.Contains(alarms[0].Code+": "+alarms[0].Message, says) {
			t.Errorf("want %q, got %v", says, alarms)
		}
	}
}
