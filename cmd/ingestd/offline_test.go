package main_test

import (
	"image/png"
	"strings"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

const replayCam1 = "replay cam1.pcap --sdp cam1.sdp --domain DOMAIN"

// statusFields are those of a status document that scripts may rely on.
var statusFields = strings.Fields(`memseg.limit memseg.eal memseg.flows memseg.free memseg.per_grain_would_need
	ports.0.name ports.0.driver ports.0.link ports.0.dma_map=none ports.0.rx_missed
	flows.0.name flows.0.id flows.0.state flows.0.path=direct flows.0.registrations=1 flows.0.page_size flows.0.alarms.#
	flows.0.grains.complete flows.0.grains.damaged flows.0.grains.missed
	flows.0.packets.placed flows.0.packets.in_place flows.0.packets.duplicate flows.0.packets.lost
	flows.0.legs.0.port flows.0.legs.0.received flows.0.legs.0.lost`)

// expectPictures compares the first slots of the domain's one flow with what gen sent. Its first index is in slot 0.
func (d desk) expectPictures(count int) {
	d.Helper()
	const firstIndex, header, size = 90_000_000_000, 8192, 16 * 256
	for n := range count {
		slot := []byte(d.read(d.inDomain()[0] + "/grains/data." + string(rune('0'+n))))
		if slot[16] != 0 || slot[26] != 16 || !sender.NewPattern(96).Matches(firstIndex+uint64(n), slot[header:][:size], 16, false) {
			d.Errorf("slot %d does not hold its picture", n)
		}
	}
}

func TestReplayThenSnapshot(t *testing.T) {
	d := newDesk(t)
	if result := d.try(replayCam1); result.Code != 0 || result.Stderr != "" || !strings.Contains(result.Stdout, "96 frames read") {
		t.Fatalf("%+v", result)
	}
	d.expectPictures(6)
	again := d.run(replayCam1 + " --json")
	d.holds(again, statusFields...)
	d.holds(again, "flows.0.name=cam1", "flows.0.grains.complete=6", "flows.0.packets.placed=96", "flows.0.alarms.#=0", "ports.0.driver=net_pcap")

	d.holds(d.run("snapshot cam1 --domain DOMAIN -o cam1.png --json"), "index=90000000005", "width=96", "height=16")
	if picture, err := png.Decode(strings.NewReader(d.read("cam1.png"))); err != nil || picture.Bounds().Dx() != 96 {
		t.Errorf("the PNG: %v", err)
	}
	d.refuses("snapshot cam2 --domain DOMAIN -o cam2.png", 1, `it holds ["cam1"]`)
	d.refuses("snapshot cam1 --domain DOMAIN -o absent/cam1.png", 1, "cannot write")
}

func TestReplayTakesSeveralSDPsAndFlowOptions(t *testing.T) {
	d := newDesk(t)
	d.configure("net_null0", 3, "")
	d.holds(d.run("replay cam1.pcap --sdp flow0.sdp --sdp flow1.sdp flow2.sdp --domain DOMAIN --layout pool --payload raw --grains 3 --json"),
		"flows.#=3", "flows.0.grains.complete=6", "flows.2.name=flow2", "flows.2.state=waiting", "flows.2.alarms.0.code", "flows.2.alarms.0.message",
		"flows.0.payload=raw", "flows.0.ring.layout=pool", "memseg.per_grain_would_need=9")
}

func TestACutCaptureKeepsItsWholePictures(t *testing.T) {
	d := newDesk(t)
	whole := d.read("cam1.pcap")
	d.write("cam1.pcap", whole[:len(whole)*3/4])
	result := d.try(replayCam1 + " --json")
	if result.Code != 0 {
		t.Fatalf("%+v", result)
	}
	d.says(result.Stderr, "warning: the capture is cut short")
	d.holds(result.Stdout, "flows.0.grains.complete=4", "warnings.#=1")
	d.expectPictures(4)
	d.holds(d.run("snapshot cam1 --domain DOMAIN -o cam1.png --json"), "index=90000000003")
}

func TestProgressShowsOnATerminal(t *testing.T) {
	testkit.Need(t, "script")
	d := newDesk(t)
	screen := testkit.Run(t, "script", "-qec", "'"+strings.Join(d.command(replayCam1), "' '")+"'", "/dev/null")
	d.says(screen, "\rreplaying [", "%\r\x1b[KFLOW")
}

func TestGenMakesTheLossThatReplayFinds(t *testing.T) {
	d := newDesk(t)
	d.holds(d.run("gen -o rough.pcap --format 96x16i50 --packet-size 40 --skew 20ms --loss 2% --reorder 5% --seed 3 --json"),
		"capture=rough.pcap", "sdp=rough.sdp", "pictures=10", "lost=1")
	d.holds(d.run("replay rough.pcap --sdp rough.sdp --domain DOMAIN --json"), "flows.0.legs.#=2",
		"flows.0.grains.complete=9", "flows.0.grains.damaged=1", "flows.0.packets.placed=479", "flows.0.packets.lost=1")
}

func TestCheck(t *testing.T) {
	d := newDesk(t)
	d.write("hd.txt", strings.NewReplacer("=96;", "=1920;", "=16;", "=1080;", "=50;", "=29.97; interlace;").Replace(d.read("cam1.sdp")))
	d.holds(d.run("check hd.txt --json"), "width=1920", "height=1080", "rate=30000/1001", "interlace=true",
		"legs.#=1", "legs.0.group=233.252.0.1", "legs.0.port=5004", "legs.0.source=192.0.2.1", "grains=11", "warnings.#=0")
	d.says(d.run("check hd.txt --grains 4 --zero-copy"), "1920x1080i29.97", "4 grains of v210", "zero_copy needs payload raw")
	d.holds(testkit.Run(t, "sh", "-c", `cat hd.txt | "$0" check /dev/stdin --json`, d.binary), "width=1920")

	d.configure("net_unheard_of0", 16, "")
	d.holds(d.run("check ingestd.yaml --json"), "flows.#=16", "memseg.flows=16", "memseg.per_grain_would_need=128", "ring_bytes=8388608")
	d.says(d.run("check ingestd.yaml"), "flow15", "Rings: 8.0 MiB")
	d.configure("net_unheard_of0", 130, "")
	d.refuses("check ingestd.yaml", 2, "130", "128")
	if left := d.inDomain(); len(left) > 0 {
		t.Errorf("check made %q", left)
	}
}

func TestCheckNamesWhatCannotWork(t *testing.T) {
	d := newDesk(t)
	d.configure("net_null0", 1, "")
	d.holds(d.run("check ingestd.yaml --json"), "warnings.#=0")
	d.configure("eth2", 1, "")
	d.write("flow0.sdp", strings.ReplaceAll(d.read("flow0.sdp"), "233.252.0.1", "192.0.2.11"))
	d.holds(d.run("check ingestd.yaml --json"), "warnings.#=2")
	d.says(d.run("check ingestd.yaml"), "interface: eth2", "address: 192.0.2.11")
}

func TestReplayTakesTheLegThatIsLeft(t *testing.T) {
	for name, c := range map[string]struct {
		edit *strings.Replacer
		left string
	}{
		"first zeroed":    {strings.NewReplacer("233.252.0.1", "0.0.0.0"), "233.252.0.2"},
		"first inactive":  {strings.NewReplacer("a=mid:leg1", "a=inactive\na=mid:leg1"), "233.252.0.2"},
		"second inactive": {strings.NewReplacer("a=mid:leg2", "a=inactive\na=mid:leg2"), "233.252.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.run("gen -o cam1.pcap --format 96x16p50 --pictures 6 --packet-size 240 --legs 2 --force")
			d.write("cam1.sdp", strings.ReplaceAll(c.edit.Replace(d.read("cam1.sdp")), "BT709", "BT.2020"))
			result := d.try(replayCam1 + " --json")
			d.says(result.Stderr, "unprotected")
			d.holds(result.Stdout, "flows.0.legs.#=1", "flows.0.legs.0.group="+c.left, "flows.0.grains.complete=6")
			d.expectPictures(6)
			d.holds(d.read(d.inDomain()[0]+"/flow_def.json"), "colorspace=BT2020")
		})
	}
}

func TestDemoNeedsNoRoot(t *testing.T) {
	d := newDesk(t)
	output := testkit.Run(t, d.asNobody("demo --duration 2s --json")...)
	d.holds(output, "pictures_wrong=0", "pictures_exact", "samples_wrong=0", "data_grains_wrong=0", "flows.#=3", "flows.0.name=demo", "flows.0.registrations=1")
	_, domain, _ := strings.Cut(output, `"domain": "`)
	if domain, _, _ = strings.Cut(domain, `"`); domain == "" || syscall.Access(domain, 0) == nil {
		t.Errorf("the demo left its domain %q", domain)
	}
}

func TestSIGTERMEndsTheDemoWithItsResult(t *testing.T) {
	d := newDesk(t)
	demo := testkit.Start(t, d.command("demo --duration 1h --domain DOMAIN")...)
	testkit.Eventually(t, "a picture", func() bool { return d.try("snapshot demo --domain DOMAIN -o demo.png").Code == 0 })
	if code := demo.Stop(syscall.SIGTERM); code != 0 || len(d.inDomain()) != 3 {
		t.Errorf("exit %d, with %q in the domain", code, d.inDomain())
	}
	d.says(demo.Output(), " 0 wrong")
}

func TestBench(t *testing.T) {
	d := newDesk(t)
	d.holds(d.run("bench --flows 2 --format 192x32p50 --rounds 1 --json"),
		"kernel", "flows=2", "ns_per_packet.engine", "ns_per_packet.two_pass", "ns_per_packet.limit", "allocs_per_packet")
}
