package config

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

const (
	video = "m=video 5004 RTP/AVP 96\nc=IN IP4 233.252.0.1/64\na=rtpmap:96 raw/90000\n" +
		"a=fmtp:96 sampling=YCbCr-4:2:2; width=1920; height=1080; exactframerate=50; depth=10\n"
	someID = "0b7e4c1a-52d3-4f68-9a10-3c5d7e9f2b46"

	// A flow option added to minimal is on line 8, and a port's key added to onePort on line 5.
	onePort = "domain: /dev/shm/mxl\nports:\n  - name: red\n    device: net_null0\n"
	minimal = onePort + "flows:\n  - name: cam1\n    sdp: one.sdp\n"
	full    = `domain: flows
runtime_dir: /run/other/
hugepage_dir: /dev/hugepages
metrics: 127.0.0.1:9464
cores: [2, 3]
spin: true
eal_args: [--log-level 7, --no-shconf]
ports:
  - name: red
    device: 3B:00.0,rxq_cqe_comp_en=0
    address: 192.0.2.10/24
    vlan: 100
    mtu: 9000
  - name: blue
    interface: eth2
    driver: af_packet
    address: 198.51.100.10
flows:
  - name: cam1
    sdp: two.sdp
    ports: [red, blue]
    id: ` + someID + `
    grains: 12
    layout: pool
    payload: raw
    slice_rows: 16
    zero_copy: true
    on_loss: conceal
    max_conceal: 1s
    max_skew: 10ms
    rate: 59.94
    hugepages: off
    replicate: [/b.json, {target_info: /c.json, provider: verbs}]
`
	merged = onePort + `x-usual: &usual {sdp: one.sdp, grains: 5, on_loss: conceal}
flows:
  - {name: a, <<: *usual}
  - {<<: [*usual], name: b, grains: 6}
`
)

// folder returns a directory with SDP files of each media, and one of two legs.
func folder(t testing.TB) string {
	dir := t.TempDir()
	for name, text := range map[string]string{"one": video, "fields": interlaced, "audio": audio, "data": data, "all": audio + data + video} {
		testkit.Write(t, dir, name+".sdp", text)
	}
	testkit.Write(t, dir, "two.sdp", "a=group:DUP a b\n"+video+"a=mid:a\n"+strings.Replace(video, "0.1/", "0.2/", 1)+"a=mid:b\n")
	return dir
}

func load(t *testing.T, dir, text string) *Config {
	t.Helper()
	c, err := Load(testkit.Write(t, dir, "ingestd.yaml", text))
	testkit.Must(t, err)
	return c
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEveryKey(t *testing.T) {
	dir := folder(t)
	c := load(t, dir, full)
	same(t, c, &Config{
		Domain: filepath.Join(dir, "flows"), RuntimeDir: "/run/other", HugepageDir: "/dev/hugepages", Metrics: "127.0.0.1:9464",
		StateDir: "/var/lib/ingestd",
		Cores:    []int{2, 3}, Spin: true, EALArgs: []string{"--log-level", "7", "--no-shconf"},
		Ports: []Port{
			{Name: "red", Device: "0000:3b:00.0,rxq_cqe_comp_en=0", Driver: "auto", Address: netip.MustParsePrefix("192.0.2.10/24"), VLAN: 100, MTU: 9000},
			{Name: "blue", Interface: "eth2", Driver: "af_packet", Address: netip.MustParsePrefix("198.51.100.10/32")},
		},
		Flows: []Flow{{
			Name: "cam1", SDP: filepath.Join(dir, "two.sdp"), Stream: c.Flows[0].Stream, Ports: []string{"red", "blue"},
			SDPText: c.Flows[0].SDPText, NamedPorts: []string{"red", "blue"}, MaxSkewSet: true,
			Replicate: []Replica{{TargetInfo: "/b.json", Provider: "tcp"}, {TargetInfo: "/c.json", Provider: "verbs"}},
			Options: Options{
				ID: uuid.MustParse(someID), Grains: 12, Layout: grainpool.Pool, Payload: "raw", SliceRows: 16, ZeroCopy: true, OnLoss: "conceal",
				MaxConceal: time.Second, MaxSkew: 10 * time.Millisecond, Rate: st2110.Rate{Num: 60000, Den: 1001}, Hugepages: "off",
			},
		}},
	})
	same(t, []string{c.Ports[0].PCIAddress(), c.Ports[1].PCIAddress()}, []string{"0000:3b:00.0", ""})
	same(t, c.Flows[0].FlowID().String(), someID)
}

func TestDefaults(t *testing.T) {
	c := load(t, folder(t), minimal+"  - {name: cam2, sdp: two.sdp}\n")
	same(t, c.RuntimeDir, "/run/ingestd")
	same(t, c.Flows[0].Options, Options{Payload: "v210", OnLoss: "flag", MaxConceal: 200 * time.Millisecond, MaxSkew: 50 * time.Millisecond, Hugepages: "prefer"})
	same(t, [][]string{c.Flows[0].Ports, c.Flows[1].Ports}, [][]string{{"red"}, {"red", "red"}})
}

func TestAnchorsShareOptions(t *testing.T) {
	flows := load(t, folder(t), merged).Flows
	same(t, []any{flows[0].Grains, flows[1].Grains, flows[1].OnLoss}, []any{5, 6, "conceal"})
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	dir := folder(t)
	want := load(t, dir, full)
	for name, text := range map[string]string{
		"Notepad":        "\ufeff" + strings.ReplaceAll(full, "\n", "\r\n"),
		"PowerShell":     "\xff\xfe" + strings.Join(strings.Split(strings.ReplaceAll(full, "\n", "\r\n"), ""), "\x00") + "\x00",
		"web page":       strings.ReplaceAll(full, " ", "\u00a0"),
		"document marks": "---\n" + full + "...\n---\n",
		"comments":       "# r\xe9gie\n" + strings.ReplaceAll(full, "\n", "  # note\n\n"),
		"other spelling": strings.NewReplacer("true", "Yes", "conceal\n", "Conceal\n", "10ms", "10 ms", ": 12\n", ": '12'\n").Replace(full),
	} {
		t.Run(name, func(t *testing.T) { same(t, load(t, dir, text), want) })
	}
}

var mistakes = map[string]string{
	"":                         "it is empty",
	"- a\n":                    "line 1: the config is written as keys and values",
	"ports: []\n":              "it has no domain",
	"domain: /a\n":             "it has no ports",
	"domain:\n":                "line 1: domain: it has no value",
	"domain: [a]\n":            "line 1: domain: it takes one value",
	"domain: ~/mxl\n":          "line 1: domain: \"~\"",
	"domain: “/a”\n":           "line 1: domain: \"“/a”\" is in curly quotes",
	"domain: \"/a\\e[2J\"\n":   "line 1: domain: it must not be empty or hold control characters",
	"domain: /a\nb: [\n":       "line 2: ",
	"ports:\n  \t- name: a":    "line 2: indent with plain spaces",
	"ports: {name: a}\n":       "line 1: ports: it takes a list",
	"```yaml\ndomain: /a\n```": "line 1: remove the Markdown fences",
	"domain: /a\n\x01":         "line 2: a control character",
	"&a {<<: *a}":              "line 1: this alias is inside its own anchor",

	minimal + "domian: /a\n":                `line 8: unknown key "domian" in the config: did you mean "domain"?`,
	minimal + "colour: red\n":               "its keys are cores, domain,",
	minimal + "domain: /a\n":                `line 8: "domain" is already set on line 1`,
	minimal + "---\ndomain: /a\n":           "line 8: a second YAML document",
	minimal + "metrics: 9464\n":             "line 8: metrics: \"9464\" is not an address",
	minimal + "cores: 2-3\n":                "line 8: cores: \"2-3\" is not a whole number",
	minimal + "cores: [2, 2]\n":             "line 8: cores: list each core once",
	minimal + "spin: maybe\n":               "line 8: spin: \"maybe\" is neither",
	minimal + "    grains: 1.5\n":           `line 8: grains: "1.5" is not a whole number from 2 to 1024`,
	minimal + "    grains: 010\n":           `line 8: grains: "010" is not a plain decimal number`,
	minimal + "    grains: 0x10\n":          `line 8: grains: "0x10"`,
	minimal + "    grains: 1_0\n":           `line 8: grains: "1_0"`,
	minimal + "    grains: 1\n":             `line 8: grains: "1"`,
	minimal + "    grains: 1025\n":          `line 8: grains: "1025"`,
	minimal + "    slice_rows: 0\n":         `line 8: slice_rows: "0"`,
	minimal + "    on-loss: flag\n":         `line 8: unknown key "on-loss" in a flow: did you mean "on_loss"?`,
	minimal + "    on_loss: drop\n":         `line 8: on_loss: "drop" is not one of ["flag" "conceal"]`,
	minimal + "    max_skew: 50\n":          `line 8: max_skew: "50" is not a time with a unit`,
	minimal + "    max_skew: 501ms\n":       "from 0 to 500ms",
	minimal + "    max_conceal: -1s\n":      `line 8: max_conceal: "-1s"`,
	minimal + "    id: 7\n":                 `line 8: id: "7" is not a UUID`,
	minimal + "    rate: fast\n":            `line 8: rate: "fast" is not a frame rate`,
	minimal + "    ports: [blue]\n":         `line 8: ports: there is no port "blue"`,
	minimal + "    ports: [red,red,red]\n":  `line 6: flow "cam1": it has 3 ports`,
	minimal + "  - name: cam2\n":            "line 8: a flow needs a name and an sdp file",
	minimal + "  - {name: \"a\\nb\"}\n":     `line 8: name: "a\nb" cannot be a name`,
	minimal + "  - {name: b, sdp: x.sdp}\n": "x.sdp: no such file",
	minimal + "  - {name: b, sdp: .}":       "is a directory",

	minimal + "  - {name: cam1, sdp: two.sdp}\n":                                          `line 8: two flows have the name "cam1"`,
	minimal + "    id: " + someID + "\n  - {name: b, sdp: one.sdp, id: " + someID + "}\n": `line 9: the flows "cam1" and "b" have the same id`,
	onePort + "  - {name: b, device: net_null1}\nflows: [{name: a, sdp: one.sdp}]\n":      "line 6: flow \"a\": there are several ports",
	onePort + "flows: [" + strings.Repeat("a,", 1025) + "]":                               "line 5: flows: it has 1025 items, and the limit is 1024",

	onePort + "    vlan: 4095\n":                              `line 5: vlan: "4095"`,
	onePort + "    mtu: 100\n":                                `line 5: mtu: "100"`,
	onePort + "    address: 233.252.0.1\n":                    `line 5: address: "233.252.0.1" is not a host's`,
	onePort + "    address: 2001:db8::1\n":                    "line 5: address:",
	onePort + "    interface: eth0\n":                         "line 3: port \"red\" needs either device",
	onePort + "    driver: af_xdp\n":                          "line 3: port \"red\": driver goes with interface",
	onePort + "  - {device: net_null1}\n":                     "line 5: a port needs a name",
	onePort + "  - {name: red, device: net_null1}\n":          `line 5: two ports have the name "red"`,
	onePort + "  - {name: b, device: \"net_null0,size=1\"}\n": "line 5: the ports \"red\" and \"b\" are both net_null0",
	onePort + "  - {name: b, interface: \"a,qpairs=9\"}\n":    "is not the name of an interface",
}

func TestMistakesGiveTheLineAndKey(t *testing.T) {
	dir := folder(t)
	for text, want := range mistakes {
		path := testkit.Write(t, dir, "ingestd.yaml", text)
		if _, err := Load(path); err == nil || !strings.HasPrefix(err.Error(), path+": ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.300q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

// Readers find a flow by its id, so these values can never change. Python's uuid.uuid5 gave them.
func TestFlowIDIsPinned(t *testing.T) {
	dir := t.TempDir()
	id := func(name, payload string, edits ...string) string {
		options := DefaultOptions()
		testkit.Must(t, options.Set("payload", payload))
		flow, err := LoadFlow(name, testkit.Write(t, dir, "a.sdp", strings.NewReplacer(edits...).Replace(video)), options)
		testkit.Must(t, err)
		return flow.FlowID().String()
	}
	const plain = "f9fd3797-4cc3-5770-9f35-90eba74bd744"
	same(t, id("cam1", "v210"), plain)
	same(t, id("cam1", "v210", "233.252.0.1", "233.252.0.9", "5004", "6000", "96", "98"), plain)
	same(t, id("cam1", "v210", "=50", "=100/2; colorimetry=BT2020; interlace; segmented"), plain)
	same(t, id("Kamera ü", "v210", "=50", "=29.97; interlace"), "0783a266-e731-5b56-8cee-cc2472a8084b")
	same(t, id("cam1", "raw", "YCbCr-4:2:2", "RGB", "depth=10", "depth=16f"), "4653c414-5074-50ac-a6f5-c79354ca2133")
}

func TestTheManualNamesEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../docs/config.md")
	testkit.Must(t, err)
	for _, text := range []string{"unheard_of: 1", onePort + "    unheard_of: 1", minimal + "    unheard_of: 1", withNMOS + "  unheard_of: 1"} {
		_, err := parse([]byte(text), "/")
		_, keys, found := strings.Cut(fmt.Sprint(err), "its keys are ")
		for key := range strings.SplitSeq(keys, ", ") {
			if !found || !strings.Contains(string(manual), "| `"+key+"` |") {
				t.Errorf("docs/config.md has no row for %q (%v)", key, err)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	dir := folder(f)
	for _, text := range []string{minimal, full, merged} {
		f.Add([]byte(text))
	}
	for text := range mistakes {
		f.Add([]byte(text))
	}
	for text := range mediaMistakes {
		f.Add([]byte(text))
	}
	read := readFile
	f.Cleanup(func() { readFile = read })
	readFile = func(path string) ([]byte, error) {
		if filepath.Dir(path) != dir {
			return nil, os.ErrNotExist
		}
		return read(path)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := parse(data, dir)
		if err != nil {
			return
		}
		if !filepath.IsAbs(c.Domain) || !filepath.IsAbs(c.RuntimeDir) || len(c.Ports) == 0 || CheckDistinct(c.Flows) != nil {
			t.Fatalf("accepted %+v", c)
		}
		for _, flow := range c.Flows {
			if len(flow.Ports) != len(flow.Stream.Legs) || c.checkPortName(flow.NamedPorts[0]) != nil || flow.Grains < 0 || flow.Grains > grainpool.MaxGrains {
				t.Fatalf("accepted %+v", flow)
			}
			if flow.checkTimed() != nil || strings.Count(flow.GroupHint(), ":") != 1 {
				t.Fatalf("accepted %+v", flow)
			}
		}
	})
}
