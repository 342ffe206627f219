package main_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// desk is a working directory with a small capture, cam1.pcap, and its SDP. The domain does not exist yet.
type desk struct {
	*testing.T
	binary, domain string
}

func newDesk(t *testing.T) desk {
	d := desk{t, testkit.Binary(t), filepath.Join(testkit.Domain(t), "mxl")}
	t.Chdir(t.TempDir())
	d.run("gen -o cam1.pcap --format 96x16p50 --pictures 6 --packet-size 240")
	return d
}

// command splits a command line at spaces, and puts the domain in place of DOMAIN.
func (d desk) command(line string) []string {
	return append([]string{d.binary}, strings.Fields(strings.ReplaceAll(line, "DOMAIN", d.domain))...)
}

func (d desk) try(line string) testkit.Result {
	d.Helper()
	return testkit.Try(d, d.command(line)...)
}

func (d desk) run(line string) string {
	d.Helper()
	return testkit.Run(d, d.command(line)...)
}

func (d desk) write(name, text string) { testkit.Write(d, ".", name, text) }

func (d desk) read(path string) string {
	d.Helper()
	data, err := os.ReadFile(path)
	testkit.Must(d, err)
	return string(data)
}

// configure writes ingestd.yaml, with so many flows of 8 grains, and more text at its end.
func (d desk) configure(device string, flows int, more string) {
	text := fmt.Sprintf("domain: %s\nruntime_dir: run\nstate_dir: state\nports: [{name: red, device: %q}]\nflows:\n", d.domain, device)
	for n := range flows {
		name := fmt.Sprint("flow", n)
		d.write(name+".sdp", strings.ReplaceAll(d.read("cam1.sdp"), "233.252.0.1", fmt.Sprint("233.252.0.", n+1)))
		text += fmt.Sprintf("  - {name: %s, sdp: %[1]s.sdp, grains: 8}\n", name)
	}
	d.write("ingestd.yaml", text+more)
}

func (d desk) inDomain() []string {
	paths, err := filepath.Glob(d.domain + "/*")
	testkit.Must(d, err)
	return paths
}

func (d desk) says(text string, parts ...string) {
	d.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			d.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// refuses expects an exit status, no result, and one line that has each part.
func (d desk) refuses(line string, code int, parts ...string) {
	d.Helper()
	result := d.try(line)
	if result.Code != code || result.Stdout != "" || strings.Count(result.Stderr, "\n") != 1 || !strings.HasPrefix(result.Stderr, "ingestd: ") {
		d.Errorf("%s: want exit %d and one message, got %+v", line, code, result)
	}
	d.says(result.Stderr, parts...)
}

// holds checks JSON by the names that scripts use. Each claim is a path, as in "flows.0.name",
// with "=" and a value if that is fixed. "#" is the length of a list.
func (d desk) holds(text string, claims ...string) {
	d.Helper()
	var root any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&root); err != nil || decoder.More() {
		d.Fatalf("not one JSON value (%v):\n%s", err, text)
	}
	for _, claim := range claims {
		path, want, fixed := strings.Cut(claim, "=")
		value := root
		for step := range strings.SplitSeq(path, ".") {
			list, isList := value.([]any)
			object, _ := value.(map[string]any)
			value = object[step]
			if i, err := strconv.Atoi(step); err == nil && i < len(list) {
				value = list[i]
			} else if step == "#" && isList {
				value = len(list)
			}
		}
		if value == nil || fixed && fmt.Sprint(value) != want {
			d.Errorf("want %s, got %v", claim, value)
		}
	}
}
