package main_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
)

// genSecond is the TAI second at which gen's captures begin.
const genSecond = 1_800_000_000

// folderOf finds a flow in the domain by its name.
func (d desk) folderOf(name string) string {
	d.Helper()
	for _, folder := range d.inDomain() {
		if strings.Contains(d.read(filepath.Join(folder, "flow_def.json")), fmt.Sprintf(`"label": %q`, name)) {
			return folder
		}
	}
	d.Fatalf("the domain has no flow %s", name)
	return ""
}

// expectSound compares a flow's file with so many samples of what gen sent.
func (d desk) expectSound(name string, format st2110.AudioFormat, count int) {
	d.Helper()
	ring := []byte(d.read(d.folderOf(name) + "/channels"))
	length := len(ring) / 4 / format.Channels
	for channel := range format.Channels {
		for index := genSecond * format.SampleRate; index < genSecond*format.SampleRate+count; index++ {
			got := math.Float32frombits(binary.LittleEndian.Uint32(ring[4*(channel*length+index%length):]))
			if want := sender.Camera(0).Sample(format.Encoding, uint64(index), channel); got != want {
				d.Fatalf("sample %d of channel %d is %v, want %v", index, channel, got, want)
			}
		}
	}
}

func TestReplayOfAWholeCamera(t *testing.T) {
	d := newDesk(t)
	d.holds(d.run("gen -o cam.pcap --media video,audio,data --format 96x16i50 --pictures 8 --skew 5ms --reorder 10% --duplicate 10% --json"),
		"sdps.2=cam-data.sdp", "samples=7680")
	d.holds(d.run("replay cam.pcap --sdp cam-data.sdp cam-audio.sdp cam.sdp --group cam --payload raw --grains 8 --domain DOMAIN --json"),
		"flows.0.media=data", "flows.0.alarms.#=0", "flows.1.media=audio", "flows.1.samples.silenced=0", "flows.1.alarms.#=0",
		"flows.2.payload=raw", "flows.2.grains.complete=8", "memseg.flows=1")
	d.expectSound("cam-audio", st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 2}, 7680)

	format, err := sender.ParseFormat("96x16i50")
	testkit.Must(t, err)
	data := sender.NewData(sender.DescribeData(format, 0, 1), 0, 0)
	for slot := 1; slot < 8; slot++ { // the first picture cannot be known whole
		const header = 8192
		want := data.Grain(genSecond*50 + uint64(slot))
		if file := d.read(fmt.Sprint(d.folderOf("cam-data"), "/grains/data.", slot)); !bytes.HasPrefix([]byte(file[header:]), want) {
			t.Errorf("slot %d does not hold its data", slot)
		}
	}
	d.says(d.read(d.folderOf("cam-data")+"/flow_def.json"), `"cam:Data cam-data"`)
}

func TestGenMakesEveryKindOfAudio(t *testing.T) {
	for flags, format := range map[string]st2110.AudioFormat{
		"--format 44100/1 --encoding l16":                         {Encoding: st2110.L16, SampleRate: 44100, Channels: 1},
		"--format 96000/80 --encoding AM824":                      {Encoding: st2110.AM824, SampleRate: 96000, Channels: 80},
		"--format 48000/8 --packet-time 333us --legs 2 --loss 2%": {Encoding: st2110.L24, SampleRate: 48000, Channels: 8},
	} {
		t.Run(format.String(), func(t *testing.T) {
			d := newDesk(t)
			d.holds(d.run("gen -o tones.pcap --media audio --format 720p50 --pictures 4 --json "+flags), "lost=0")
			d.holds(d.run("replay tones.pcap --sdp tones.sdp --domain DOMAIN --json"), "flows.0.format="+format.String(), "flows.0.samples.silenced=0")
			d.expectSound("tones", format, format.SampleRate*4/50)
		})
	}
}

func TestGenRefusesAudioThatItCannotMake(t *testing.T) {
	d := newDesk(t)
	d.refuses("gen -o a.pcap --format 48000/64 --packet-time 1ms", 2, "48 samples", "1 to 46")
	d.refuses("gen -o a.pcap --packet-time 1ms", 2, "add audio to --media")
	d.refuses("gen -o a.pcap --format 48000/3 --encoding AM824", 2, "in pairs")
	d.write("a-audio.sdp", "kept")
	d.refuses("gen -o a.pcap --media video,audio", 1, "a-audio.sdp would be overwritten")
}

func TestCheckOfAudioAndData(t *testing.T) {
	d := newDesk(t)
	d.run("gen -o cam.pcap --media video,audio,data --format 96x16i50 --format 96000/4 --encoding L16 --pictures 1")
	d.holds(d.run("check cam.sdp --json"), "media=video", "group=cam")
	d.holds(d.run("check cam-audio.sdp --grains 3 --format 720p50 --json"), "media=audio", "encoding=L16", "sample_rate=96000", "channels=4",
		"ring_samples=38912", "ring_bytes=622592", "gbps=0.006144", "warnings.#=0")
	d.holds(d.run("check cam-data.sdp --format 1080i50 --json"), "media=data", "rate=25/1", "interlace=true", "grains=10", "warnings.#=0")
	d.says(d.run("check cam-audio.sdp"), "L16/96000/4", "6.1 Mb/s", "no memseg list")
	d.refuses("check cam-audio.sdp --format 48000/4", 2, "its sample rate is 96000, not 48000")
	d.refuses("check cam.sdp --media audio", 2, "media audio")
	d.refuses("check cam-data.sdp --format 1080i50 --format 48000/4", 2, "1080i50", "give one")

	var plant strings.Builder
	for camera := range 37 {
		fmt.Fprintf(&plant, "  - {name: cam%d, format: 1080p50}\n  - {name: anc%[1]d, sdp: cam-data.sdp, group: cam%[1]d}\n", camera)
		for n := range 4 {
			fmt.Fprintf(&plant, "  - {name: mic%d-%d, media: audio, format: 48000/8, group: cam%[1]d}\n", camera, n)
		}
	}
	d.configure("net_null0", 0, plant.String()+"  - {name: spare}\nnmos: {listen: 127.0.0.1:3212, allow: 127.0.0.1}\n")
	d.holds(d.run("check ingestd.yaml --json"), "flows.#=222", "memseg.flows=37", "memseg.per_grain_would_need=370", "flows.0.legs.#=0", "awaiting.0.name=spare")
	d.says(d.run("check ingestd.yaml"), "none until it is connected", "none until a source of video")
}

func TestCheckCountsFlowsThatAwaitASource(t *testing.T) {
	d := newDesk(t)
	const flows = `ports: [{name: red, device: net_null0}, {name: blue, device: net_null1}]
nmos: {listen: 127.0.0.1:3212, allow: 127.0.0.1}
flows:
  - {name: pair, format: 1080p50, ports: [red, blue]}
  - {name: lone, format: 1080p50, ports: [red]}
`
	text := fmt.Sprintf("domain: %s\n%s", d.domain, flows)
	for n := range 125 {
		text += fmt.Sprintf("  - {name: in%d, ports: [red]}\n", n)
	}
	d.write("ingestd.yaml", text+"  - {name: mic, media: audio, ports: [red]}\n")
	d.holds(d.run("check ingestd.yaml --json"), "ports.0.gbps=4.1472", "ports.1.gbps=2.0736", "warnings.#=0")
	d.write("ingestd.yaml", text+"  - {name: more, ports: [red]}\n")
	d.says(d.run("check ingestd.yaml"), "128 flows of video", "at most 127")
}

func TestTheCommandThatGenSuggestsRunsInAShell(t *testing.T) {
	d := newDesk(t)
	const name = "it's a $(test)"
	output := testkit.Run(t, d.binary, "gen", "-o", name+".pcap", "--media", "audio,data", "--format", "96x16i50", "--pictures", "4")
	_, suggested, _ := strings.Cut(strings.TrimSpace(output), "To receive it: ingestd ")
	suggested = strings.Replace(suggested, "/dev/shm/mxl", d.domain, 1)
	d.holds(testkit.Run(t, "sh", "-c", `"$0" `+suggested+" --json", d.binary), "flows.0.name="+name, "flows.1.grains.complete=3")
}
