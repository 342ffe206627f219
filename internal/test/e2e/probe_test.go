package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/probe"
	"github.com/ingestd/ingestd/st2110"
)

func runProbe(t *testing.T, args ...string) []*probe.Stream {
	t.Helper()
	var report probe.Report
	output := testkit.Run(t, append([]string{testkit.Binary(t), "probe", "--json", "--sdp-dir", t.TempDir()}, args...)...)
	testkit.Must(t, json.Unmarshal([]byte(output), &report))
	return report.Streams
}

func probeOne(t *testing.T, args ...string) *probe.Stream {
	t.Helper()
	streams := runProbe(t, args...)
	if len(streams) != 1 {
		t.Fatalf("want one stream, got %d", len(streams))
	}
	return streams[0]
}

func headersOnly(records []record) (cut []record) {
	for _, r := range records {
		cut = append(cut, record{r.frame[:min(len(r.frame), 96)], r.at})
	}
	return cut
}

func TestProbeFindsOtherSendersVideo(t *testing.T) {
	senders := map[string]func(*testing.T, clip) ([][]byte, string){"GStreamer": fromGStreamer, "FFmpeg": fromFFmpeg}
	for name, c := range map[string]clip{
		"720p":             {yuv10, 1280, 720, 2, "60000/1001", false, 1472},
		"576i in 8 bits":   {yuv8, 720, 576, 3, "25/1", true, 1400},
		"RGB":              {rgb8, 640, 360, 3, "24000/1001", false, 1400},
		"narrow interlace": {yuv10, 32, 240, 3, "30000/1001", true, 1400},
	} {
		for senderName, send := range senders {
			t.Run(name+"/"+senderName, func(t *testing.T) {
				packets, _ := send(t, c)
				records := paced(t, c, packets)
				capture := writeCapture(t, records)
				s := probeOne(t, capture)
				for _, found := range []*probe.Stream{s, probeOne(t, writeCapture(t, headersOnly(records)))} {
					got := fmt.Sprint(found.Width, found.Height, found.Rate, *found.Interlace, found.Sampling, found.Depth, found.Packets, found.Lost)
					if want := fmt.Sprint(c.width, c.height, c.rate, c.interlaced, c.sampling, c.depth, len(packets), 0); got != want {
						t.Fatalf("want %s, got %+v", want, found)
					}
				}
				flags := []string{"--grains", strconv.Itoa(c.grains() + 2)}
				if c.encoding == rgb8 {
					flows, domain := replayAny(t, capture, nil, flags...)
					checkEqual(t, weave(t, c, goodGrains(t, domain, flows[0])), c.source())
					return
				}
				document, grains := replay(t, capture, s.SDP, flags...)
				checkWhole(t, document.Flows[0], grains, c.grains(), len(packets))
				checkEqual(t, ffmpeg(t, weave(t, c, grains), "-f v210 -video_size "+c.size(), "-f rawvideo -pix_fmt yuv422p10le pipe:1"), planar10(c))
			})
		}
	}
}

func TestProbeFindsOtherSendersSound(t *testing.T) {
	const samples = 4800
	senders := map[string]func(*testing.T, st2110.AudioFormat, []byte, int) ([][]byte, string){
		"GStreamer": soundFromGStreamer, "FFmpeg": soundFromFFmpeg,
	}
	for inPacket, format := range map[int]st2110.AudioFormat{
		0:  {Encoding: st2110.L24, SampleRate: 48000, Channels: 2},
		48: {Encoding: st2110.L16, SampleRate: 44100, Channels: 2},
	} {
		wire := make([]byte, samples*format.FrameBytes())
		_, _ = rand.NewChaCha8([32]byte{}).Read(wire) // it never fails
		for name, send := range senders {
			t.Run(fmt.Sprint(name, " ", format), func(t *testing.T) {
				packets, _ := send(t, format, wire, inPacket)
				capture := writeCapture(t, paced(t, clip{frames: samples, rate: fmt.Sprint(format.SampleRate, "/1")}, packets))
				if s := probeOne(t, capture); s.Format != format.String() || s.Lost != 0 {
					t.Fatalf("%+v", s)
				}
				flows, domain := replayAny(t, capture, nil)
				checkEqual(t, readSoundFile(t, domain, flows[0]).last(samples), asFloats(t, format, wire))
			})
		}
	}
}

func TestProbeIsRightOnRealCaptures(t *testing.T) {
	for name, want := range map[string]string{
		sampleCapture:                         "1920x1080i29.97 YCbCr-4:2:2 10-bit, 0 lost",
		"essence/l16-2ch-1ms.pcap":            "L16/48000/2, 0 lost",
		"essence/l24-8ch-125us.pcap":          "L24/48000/8, 0 lost",
		"essence/l24-1ch-dup.pcap":            "L24/48000/1, 0 lost, paired; L24/48000/1, 0 lost, paired",
		"essence/l24-1ch-dup-holes.pcap":      "L24/48000/1, 11 lost, paired; L24/48000/1, 5 lost, paired",
		"essence/anc-i5994-timecode-cc.pcap":  "ancillary data i29.97, 0 lost",
		"essence/anc-i5994-afd-scte104.pcap":  "ancillary data i29.97, 0 lost",
		"essence/anc-p5994-rtp-padding.pcap":  "ancillary data p59.94, 0 lost",
		"essence/anc-i50-empty.pcap":          "ancillary data i25, 0 lost",
		"essence/anc-i50-op47.pcap":           "ancillary data i25, 0 lost",
		"essence/anc-p5994-cc.pcap":           "ancillary data p59.94, 0 lost",
		"essence/anc-p5994-three-in-one.pcap": "ancillary data p59.94, 0 lost",
	} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			path := testkit.Sample(t, name)
			streams := runProbe(t, path)
			var found []string
			for _, s := range streams {
				found = append(found, fmt.Sprintf("%s, %d lost%s", s.Format, s.Lost, strings.Repeat(", paired", s.Pair)))
			}
			if got := strings.Join(found, "; "); got != want {
				t.Fatalf("want %q, got %q", want, got)
			}
			switch s := streams[0]; s.Media {
			case "video":
				if s.Timing.Verdict != "narrow" || *s.Timing.Cinst != 1 || *s.Timing.VRX != 7 {
					t.Errorf("%+v", s.Timing)
				}
			case "audio":
				checkProbedSound(t, path, s)
			default:
				checkProbedData(t, path, s)
			}
		})
	}
}

func checkProbedSound(t *testing.T, path string, s *probe.Stream) {
	const kept = 100 * 6 // after the holes
	format := st2110.AudioFormat{Encoding: s.Encoding, SampleRate: s.SampleRate, Channels: s.Channels}
	packets, _ := readRTP(t, path)
	slices.SortStableFunc(packets, func(a, b rtpPacket) int { return int(int32(a.stamp - b.stamp)) })
	var wire []byte
	for _, p := range slices.CompactFunc(packets, func(a, b rtpPacket) bool { return a.stamp == b.stamp }) {
		wire = append(wire, p.payload...)
	}
	flows, domain := replayAny(t, path, nil, "--sdp", s.SDP)
	checkEqual(t, readSoundFile(t, domain, flows[0]).last(kept), asFloats(t, format, wire[len(wire)-kept*format.FrameBytes():]))
}

func checkProbedData(t *testing.T, path string, s *probe.Stream) {
	packets, _ := readRTP(t, path)
	want := joinPictures(packets)[1:]
	if !packets[len(packets)-1].marker {
		want = want[:len(want)-1]
	}
	flows, domain := replayAny(t, path, nil, "--sdp", s.SDP, "--grains", "256")
	var got []byte
	for _, grain := range goodGrains(t, domain, flows[0]) {
		got = append(got, grain.payload...)
	}
	checkEqual(t, got, slices.Concat(want...))
}

func TestProbeOfALiveGroupJoinsAndLeaves(t *testing.T) {
	const toExclude, toInclude = 4, 3
	s := newStudio(t)
	wire := s.tapDuties(t, "red")
	s.configure(t, []string{redPort + ", driver: af_packet"}, s.flow(t, "cam1", liveStream(t, 0, 1)))
	s.start(t)
	stranger := liveStream(t, 1, 1)
	startCamera(t, s.outside, "red", shot{stream: stranger})

	found := probeOne(t, "--runtime-dir", s.runtime, "--port", "red", "--duration", "1s", stranger.Legs[0].Destination.String())
	if found.Format != stranger.Format.String() || found.Source != "192.0.2.1" || found.Timing != nil {
		t.Errorf("%+v", found)
	}
	awaitFrame(t, wire, "the join", isV3(toExclude))
	awaitFrame(t, wire, "the leave", isV3(toInclude))
	testkit.Run(t, testkit.Binary(t), "connect", "cam1", "--sdp", found.SDP, "--runtime-dir", s.runtime)

	checkPollTimesGetNoVerdict(t, s, found.SDP)

	both := testkit.Try(t, testkit.Binary(t), "probe", "--runtime-dir", s.runtime, "--port", "red", "--duration", "1s",
		stranger.Legs[0].Destination.String(), "233.252.0.9:5004")
	if both.Code != 0 || !strings.Contains(both.Stdout, found.Format) || !strings.Contains(both.Stderr, "nothing came for 233.252.0.9:5004") {
		t.Errorf("%+v", both)
	}
	silent := testkit.Try(t, testkit.Binary(t), "probe", "--runtime-dir", s.runtime, "--port", "red", "--duration", "100ms", "232.0.2.9:5004")
	if silent.Code != 1 || !strings.Contains(silent.Stderr, "nothing came") || !strings.Contains(silent.Stderr, "--source") {
		t.Errorf("%+v", silent)
	}
	wrong := testkit.Try(t, testkit.Binary(t), "probe", "--runtime-dir", s.runtime, "--port", "blue", "233.252.0.9:5004")
	if wrong.Code != 2 || !strings.Contains(wrong.Stderr, "the ports are red") {
		t.Errorf("%+v", wrong)
	}
}

func checkPollTimesGetNoVerdict(t *testing.T, s *studio, sdpPath string) {
	path := filepath.Join(t.TempDir(), "cam1.pcapng")
	testkit.Run(t, testkit.Binary(t), "capture", "--runtime-dir", s.runtime, "--port", "red", "--flow", "cam1", "--duration", "1s", "-o", path)
	flows, _ := replayAny(t, path, nil, "--sdp", sdpPath)
	for _, timing := range []*status.Timing{probeOne(t, path).Timing, flows[0].Legs[0].Timing} {
		if timing.Verdict != status.TimingUnknown || timing.Cinst != nil || !strings.Contains(timing.Reason, "polls") {
			t.Errorf("%+v", timing)
		}
	}
}

func TestALiveMismatchSaysWhatTheStreamIs(t *testing.T) {
	s := newStudio(t)
	sent := liveStream(t, 0, 1)
	stated := *sent
	stated.Format.Height /= 2
	s.configure(t, []string{redPort + ", driver: af_packet"}, s.flow(t, "cam1", &stated))
	d := s.start(t)
	startCamera(t, s.outside, "red", shot{stream: sent})
	want := "seems to be " + sent.Format.String()
	testkit.Eventually(t, "the alarm to name the format", func() bool {
		return slices.ContainsFunc(d.Status().Flows[0].Alarms, func(a status.Alarm) bool {
			return a.Code == "format_mismatch" && strings.Contains(a.Message, want)
		})
	})
	time.Sleep(time.Second) // four more statuses
	if count := strings.Count(d.Output(), want); count != 1 {
		t.Errorf("the log names the format %d times", count)
	}
}
