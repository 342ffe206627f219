package main_test

import (
	"bytes"
	"errors"
	"fmt"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

// shell runs a pipeline in which $0 is ingestd and $1 the domain.
func (d desk) shell(script string) testkit.Result {
	d.Helper()
	return testkit.Try(d, "bash", "-o", "pipefail", "-c", script, d.binary, d.domain)
}

func TestFFmpegGetsFromCatWhatWasOnTheWire(t *testing.T) {
	testkit.Need(t, "ffmpeg")
	d := newDesk(t)
	d.run(replayCam1)
	result := d.shell(`"$0" cat cam1 --domain "$1" --json | ffmpeg -v error -i - -c:v v210 -f rawvideo -`)
	d.holds(result.Stderr, "unit=frames", "good=6", "bad=0", "live=false")
	const firstIndex, size = 90_000_000_000, 16 * 256
	if len(result.Stdout) != 6*size {
		t.Fatalf("%d bytes", len(result.Stdout))
	}
	for n := range 6 {
		if !sender.NewPattern(96).Matches(firstIndex+uint64(n), []byte(result.Stdout[n*size:][:size]), 16, false) {
			t.Errorf("frame %d is wrong", n)
		}
	}
	d.says(d.try("cat cam1 --domain DOMAIN --duration 40ms").Stderr, "cam1: 2 good frames\n", "no writer")
	if result := d.shell(`"$0" cat cam1 --domain "$1" > /dev/full`); result.Code != 1 {
		t.Errorf("a full disk gives %+v", result)
	}
}

func TestSnapshotSaysHowOldItsPictureIs(t *testing.T) {
	d := newDesk(t)
	d.run(replayCam1)
	result := d.try("snapshot cam1 --domain DOMAIN -o cam1.JPG --json")
	d.holds(result.Stdout, "age_seconds", "old=true")
	d.says(result.Stderr, "warning: this picture is", "no writer")
	if picture, err := jpeg.Decode(strings.NewReader(d.read("cam1.JPG"))); err != nil || picture.Bounds().Dx() != 96 {
		t.Errorf("the JPEG: %v", err)
	}
	d.run("snapshot cam1 --domain DOMAIN -o cam1.png")
	piped := d.run("snapshot cam1 --domain DOMAIN -o -")
	if _, err := png.Decode(strings.NewReader(piped)); err != nil || piped != d.read("cam1.png") {
		t.Errorf("standard output is not the PNG alone: %v", err)
	}
}

func TestWatchingAndTidyingADaemonsDomain(t *testing.T) {
	d := newDesk(t)
	d.run(replayCam1)
	d.configure("net_null0", 2, "  - {name: mic, media: audio, format: 48000/2}\n")
	daemon := testkit.StartDaemon(t, "ingestd.yaml", "run")
	d.holds(d.run("status flow1 --runtime-dir run --json"), "flows.#=1", "flows.0.name=flow1", "ports.#=1")
	if text := d.run("status flow1 --runtime-dir run"); strings.Contains(text, "flow0") || !strings.Contains(text, "flow1") {
		t.Error(text)
	}
	d.refuses("status cam1 --runtime-dir run", 2, `no flow "cam1"`)
	d.says(d.run("__complete cat --runtime-dir run f"), "flow1\n")

	// Nothing is sent, so the stream is black, and says so.
	result := d.try("cat flow0 --runtime-dir run --duration 100ms")
	d.says(result.Stderr, "warning: flow0 so far", "flow0: 0 good frames, 5 bad or missing\n")
	if strings.Count(result.Stdout, "FRAME\n\x40\x00") != 5 {
		t.Errorf("the stream starts with %.80q", result.Stdout)
	}
	if result := d.shell(`"$0" cat flow0 --runtime-dir run | head -c 100`); result.Code != 0 {
		t.Errorf("a player that quits gives %+v", result)
	}
	d.shell(`"$0" cat mic --runtime-dir run --duration 10ms > mic.wav`)
	if wav := []byte(d.read("mic.wav")); len(wav) != 44+3840 || !bytes.Equal(wav[36:44], []byte("data\x00\x0f\x00\x00")) {
		t.Errorf("a file of %d bytes lacks its length: %.44q", len(wav), wav)
	}

	d.holds(d.run("flows --domain DOMAIN --json"), "#=4", "0.name=cam1", "0.has_writer=false", "1.has_writer=true", "3.media=audio", "3.format=48000/2")
	d.refuses("rm flow0 --runtime-dir run", 1, "has a writer")
	d.says(d.run("rm cam1 --runtime-dir run"), "removed cam1")

	// The first byte shows that cat follows the flow. It is then held up until the daemon has gone.
	player := exec.Command(d.binary, "cat", "flow0", "--domain", d.domain, "--duration", "1500ms")
	var warnings strings.Builder
	player.Stderr = &warnings
	stream, err := player.StdoutPipe()
	testkit.Must(t, errors.Join(err, player.Start()))
	_, err = stream.Read(make([]byte, 1))
	testkit.Must(t, err)
	daemon.Stop(syscall.SIGKILL)
	_, err = io.Copy(io.Discard, stream)
	testkit.Must(t, errors.Join(err, player.Wait()))
	if strings.Count(warnings.String(), "flow0 has lost its writer") != 1 {
		t.Error(warnings.String())
	}

	d.refuses("cat flow0 --runtime-dir run", 1, "give --domain")
	d.holds(d.run("rm flow0 mic --domain DOMAIN --json"), "#=2")
	testkit.Must(t, os.Truncate(d.folderOf("flow1")+"/flow_def.json", 9))
	d.says(d.run("flows --domain DOMAIN"), "cannot be read", "  ?  ")
	d.refuses("snapshot flow1 --domain DOMAIN -o a.png", 1, "cannot be read")
}

func TestATerminalGetsNoPixels(t *testing.T) {
	testkit.Need(t, "script")
	d := newDesk(t)
	d.run(replayCam1)
	for _, line := range []string{"cat cam1", "snapshot cam1 -o -"} {
		result := testkit.Try(t, "script", "-qec", fmt.Sprintf("'%s' %s --domain '%s'", d.binary, line, d.domain), "/dev/null")
		d.says(result.Stdout, "binary data to the terminal")
	}
}
