package main_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestVersionAndCompletion(t *testing.T) {
	d := newDesk(t)
	if version := d.run("--version"); !regexp.MustCompile(`^ingestd version \d+\.\d+\.\d+.*\n$`).MatchString(version) {
		t.Errorf("%q", version)
	}
	d.write("completion.bash", d.run("completion bash"))
	d.says(testkit.Run(t, "bash", "-c", "source completion.bash && complete -p ingestd"), "__start_ingestd")
	d.says(d.run("completion zsh"), "#compdef ingestd")
	d.says(d.run("__complete re"), "replay", "reload")
	d.says(d.run("__complete replay --on-loss c"), "conceal")
}

func TestTheManualNamesEveryCommand(t *testing.T) {
	d := newDesk(t)
	manual, commands := d.read(testkit.Root()+"/docs/commands.md"), regexp.MustCompile(`(?m)^  ([a-z]+)  `).FindAllStringSubmatch(d.run(""), -1)
	if len(commands) < 10 {
		t.Fatalf("the help lists %q", commands)
	}
	for _, command := range commands {
		if !strings.Contains(manual, "`ingestd "+command[1]) {
			t.Errorf("docs/commands.md does not have %s", command[1])
		}
	}
}

func TestWrongUsage(t *testing.T) {
	d := newDesk(t)
	for line, want := range map[string]string{
		"flow":                            `did you mean "flows"?`,
		"completion tcsh":                 `unknown command "tcsh"`,
		"flows --jsn":                     `unknown flag: --jsn; see "ingestd flows --help"`,
		"fabric sned":                     `did you mean "send"?`,
		"flows extra":                     "extra",
		"run":                             `"config"`,
		"replay --sdp cam1.sdp":           "one capture file",
		"replay cam1.pcap --sdp cam1.sdp": `"domain"`,
		"snapshot cam1 --domain DOMAIN":   `"output"`,
		"check cam1.sdp --grains 1.5":     "whole number",
		"check cam1.sdp --on-loss drop":   "conceal",
		"check ingestd.yaml --grains 4":   "only to an SDP",
		"demo --duration 3":               "unit",
		"gen --format 1080":               "like 1080p59.94",
		"gen --loss 2":                    "from 0 to 1",
		"gen --legs 1 --skew 1ms":         "two legs",
		"gen -o a.pcap --sdp ./a.pcap":    "both",
		"connect cam1 cam1.sdp":           "one flow's name, and --sdp before the SDP file",
		"disconnect":                      "one flow's name",
		"check cam1.sdp --\x1b[2J":        `\x1b[2J`,
	} {
		d.refuses(line, 2, want)
	}
}

func TestBadInputGetsOneMessage(t *testing.T) {
	d := newDesk(t)
	const rest = " --sdp cam1.sdp --domain DOMAIN"
	d.write("empty.pcap", "")
	d.write("header.pcap", d.read("cam1.pcap")[:24])
	d.write("wifi.pcap", d.read("cam1.pcap")[:20]+"\x69"+d.read("cam1.pcap")[21:])
	d.write("audio.sdp", "m=audio 5004 RTP/AVP 97\na=rtpmap:97 opus/48000/2\n")
	d.write("rgb.sdp", strings.ReplaceAll(d.read("cam1.sdp"), "YCbCr-4:2:2", "RGB"))
	d.write("other.sdp", strings.ReplaceAll(d.read("cam1.sdp"), "5004", "6000"))
	d.refuses("replay absent.pcap"+rest, 1, "absent.pcap", "no such file")
	d.refuses("replay empty.pcap"+rest, 1, "empty.pcap", "is empty")
	d.refuses("replay header.pcap"+rest, 1, "holds no packets")
	d.refuses("replay wifi.pcap"+rest, 1, "link type 105")
	d.refuses("replay cam1.pcap --sdp audio.sdp --domain DOMAIN", 2, "audio.sdp", "opus")
	d.refuses("replay cam1.pcap --sdp rgb.sdp --domain DOMAIN", 2, "payload raw")
	d.refuses("replay cam1.pcap --sdp other.sdp --domain DOMAIN", 1, "wants 233.252.0.1:6000", "holds 233.252.0.1:5004 from 192.0.2.1 (96 packets)")
	d.refuses("replay cam1.pcap --sdp cam1.sdp"+rest, 2, `two flows have the name "cam1"`)
	d.refuses("replay cam1.pcap --sdp cam1.sdp --domain cam1.sdp", 1, "not a directory")
	d.refuses("gen -o cam1.pcap", 1, "--force")
	d.refuses("gen -o absent/a.pcap", 1, "cannot write absent/a.pcap")
	for _, command := range []string{"flows", "status", "memseg", "reload"} {
		d.refuses(command+" --runtime-dir run", 1, "no ingestd is running")
	}

	const id = "id: 0b7e4c1a-52d3-4f68-9a10-3c5d7e9f2b46"
	for more, want := range map[string]string{
		"domian: /a":                        `line 7: unknown key "domian"`,
		"  - {name: flow0, sdp: cam1.sdp}":  `line 7: two flows have the name "flow0"`,
		"  - {name: sound, sdp: audio.sdp}": "opus",
		"  - {name: a, sdp: cam1.sdp, " + id + "}\n  - {name: b, sdp: cam1.sdp, " + id + "}": "the same id",
	} {
		d.configure("net_null0", 1, more)
		d.refuses("run --config ingestd.yaml", 2, want)
		d.refuses("check ingestd.yaml", 2, want)
	}
	d.configure("net_unheard_of0", 1, "")
	d.refuses("run --config ingestd.yaml", 1, "net_unheard_of0")
	if left := d.inDomain(); len(left) > 0 {
		t.Errorf("the refusals left %q", left)
	}
}

// asNobody copies the binary to where any user can run it, and returns a command line that does.
func (d desk) asNobody(line string) []string {
	if os.Getuid() != 0 {
		return d.command(line)
	}
	testkit.Need(d, "setpriv")
	testkit.Must(d, os.WriteFile("ingestd", []byte(d.read(d.binary)), 0o755))
	testkit.Must(d, os.Chmod(".", 0o755))
	return append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-i", "./ingestd"}, d.command(line)[1:]...)
}

func TestADomainThatCannotBeWritten(t *testing.T) {
	d := newDesk(t)
	testkit.Must(t, os.Mkdir("locked", 0o555))
	result := testkit.Try(t, d.asNobody("replay cam1.pcap --sdp cam1.sdp --domain locked")...)
	if result.Code != 1 || strings.Count(result.Stderr, "\n") != 1 {
		t.Errorf("%+v", result)
	}
	d.says(result.Stderr, "domain locked: permission denied")
}
