package main_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/probe"
)

const (
	genCamera = "gen -o camera.pcap --format 96x16i50 --pictures 8 --packet-size 200 --media video,audio,data --legs 2"
	videoSDP  = "sdp/video-233.252.0.1-5004.sdp"
)

// piped runs a command line with a file on its standard input, which is a pipe.
func (d desk) piped(file, line string) string {
	d.Helper()
	return testkit.Run(d, append([]string{"sh", "-c", `cat "$0" | "$@"`, file}, d.command(line)...)...)
}

func TestProbeListsACamera(t *testing.T) {
	d := newDesk(t)
	d.run(genCamera)
	found := d.run("probe camera.pcap --sdp-dir sdp --json")
	d.holds(found, "streams.#=6", "streams.0.group=233.252.0.1", "streams.0.port=5004", "streams.0.source=192.0.2.1", "streams.0.media=video",
		"streams.0.width=96", "streams.0.height=16", "streams.0.rate=25/1", "streams.0.interlace=true", "streams.0.packets=80", "streams.0.lost=0",
		"streams.0.guessed.0=colorimetry", "streams.0.pair=1", "streams.1.pair=1", "streams.0.sdp="+videoSDP, "streams.1.sdp="+videoSDP,
		"streams.0.timing.verdict", "streams.2.media=audio", "streams.2.encoding=L24", "streams.2.sample_rate=48000", "streams.2.channels",
		"streams.2.timing.ts_df_us", "streams.3.pair=2", "streams.4.media=data", "streams.4.rate=25/1", "streams.4.interlace=true")
	if piped := d.piped("camera.pcap", "probe - --sdp-dir sdp --json"); piped != found {
		t.Errorf("through a pipe it gives:\n%s", piped)
	}
	d.says(d.read(videoSDP), "Guessed", "colorimetry, transfer, range")
	d.holds(d.run("check "+videoSDP+" --json"), "legs.#=2", "width=96", "interlace=true")
	d.says(d.run("probe camera.pcap"), "96x16i25 YCbCr-4:2:2 10-bit", "leg 2", "Guessed or unknown: colorimetry", "Cinst", "--sdp-dir")
}

func TestProbeKeepsAnSDPThatWasCorrected(t *testing.T) {
	d := newDesk(t)
	d.run("probe cam1.pcap --sdp-dir sdp")
	corrected := strings.ReplaceAll(d.read(videoSDP), "BT709", "BT2020")
	d.write(videoSDP, corrected)
	d.holds(d.run("probe cam1.pcap --sdp-dir sdp --json"), "streams.0.sdp="+strings.Replace(videoSDP, ".sdp", "-2.sdp", 1))
	if d.read(videoSDP) != corrected {
		t.Error("the correction is lost")
	}
}

func TestReplayNeedsNoSDP(t *testing.T) {
	d := newDesk(t)
	result := d.try("replay cam1.pcap --domain DOMAIN --json")
	d.says(result.Stderr, "is taken for 96x16p50", "colorimetry")
	d.holds(result.Stdout, "flows.#=1", "flows.0.name="+strings.TrimSuffix(filepath.Base(videoSDP), ".sdp"), "flows.0.legs.0.timing.verdict")
	d.expectPictures(6)

	d.run(genCamera)
	d.holds(d.piped("camera.pcap", "replay - --domain DOMAIN --json"), "flows.#=3", "ports.0.device=/dev/stdin", "flows.0.legs.#=2",
		"flows.0.grains.complete=8", "flows.1.samples.silenced=0", "flows.2.format=ancillary data i25", "flows.2.grains.complete=7")
	d.holds(d.run("replay camera.pcap --media audio --domain DOMAIN --json"), "flows.#=1", "flows.0.media=audio")
	d.refuses("replay cam1.pcap --media audio --domain DOMAIN", 1, "233.252.0.1:5004 from 192.0.2.1 (it is video)", "--sdp")
}

func TestHeadersAreEnoughForAVerdict(t *testing.T) {
	testkit.Need(t, "editcap")
	d := newDesk(t)
	for _, verdict := range []string{"narrow", "narrow_linear", "wide", "not_compliant"} {
		d.run("gen -o whole.pcap --force --format 720p50 --pictures 3 --pacing " + verdict)
		testkit.Run(t, "editcap", "-s", "62", "whole.pcap", "headers.pcapng")
		d.holds(d.run("probe headers.pcapng --json"), "streams.0.height=720", "streams.0.timing.verdict="+verdict)
		replayed := d.run("replay headers.pcapng --sdp whole.sdp --domain DOMAIN --json")
		d.holds(replayed, "flows.0.legs.0.timing.verdict="+verdict, "flows.0.legs.0.timing.pictures=3")
		if strings.Contains(replayed, "sender_timing") != (verdict == "not_compliant") {
			t.Errorf("a %s sender has the wrong alarms:\n%s", verdict, replayed)
		}
	}
}

func TestReplayJudgesByNanosecondsUnlessToldNotTo(t *testing.T) {
	testkit.Need(t, "editcap")
	d := newDesk(t)
	d.run("gen -o audio.pcap --media audio")
	testkit.Run(t, "editcap", "-F", "nsecpcap", "audio.pcap", "nano.pcap")
	testkit.Run(t, "editcap", "-F", "nsecpcap", "-t", "0.0000007", "nano.pcap", "later.pcap")
	var before probe.Report
	testkit.Must(t, json.Unmarshal([]byte(d.run("probe audio.pcap --json")), &before))
	latency := fmt.Sprintf("timing.latency_us.min=%.7g", before.Streams[0].Timing.LatencyUS.Min+0.7)
	d.holds(d.run("probe later.pcap --json"), "streams.0."+latency)
	d.holds(d.run("replay later.pcap --domain DOMAIN --json"), "flows.0.legs.0."+latency)

	d.says(d.run(replayCam1), "Timing of cam1", "Cinst")
	if text := d.run(replayCam1 + " --timing=false --json"); strings.Contains(text, "verdict") {
		t.Error(text)
	}
}

func TestReplaySaysWhatAMismatchedStreamIs(t *testing.T) {
	d := newDesk(t)
	d.run("gen -o other.pcap --format 192x32i59.94 --pictures 8 --packet-size 200")
	d.says(d.run("replay other.pcap --sdp cam1.sdp --domain DOMAIN"), "format_mismatch", "seems to be 192x32i29.97 YCbCr-4:2:2 10-bit.")
}

func TestProbeRefusesClearly(t *testing.T) {
	d := newDesk(t)
	d.write("header.pcap", d.read("cam1.pcap")[:24])
	d.refuses("probe", 2, "one capture file")
	d.refuses("probe 233.252.0.1:5004", 2, "--port")
	d.refuses("probe cam1.pcap --duration 1s", 2, "--port")
	d.refuses("probe --port red cam1.pcap", 2, "like 233.252.0.1:5004")
	d.refuses("probe --port red 233.252.0.1:5004 --runtime-dir run", 1, "run")
	d.refuses("probe absent.pcap", 1, "absent.pcap", "no such file")
	d.refuses("probe cam1.sdp", 1, "not a pcap")
	d.refuses("probe header.pcap", 1, "holds no packets")
	d.refuses("probe cam1.pcap --sdp-dir cam1.sdp", 1, "cam1.sdp", "not a directory")

	d.write("cut.pcap", d.read("cam1.pcap")[:20000])
	result := d.try("probe cut.pcap --json")
	d.says(result.Stderr, "cut short")
	d.holds(result.Stdout, "streams.0.height=16", "warnings.#=1")
}
