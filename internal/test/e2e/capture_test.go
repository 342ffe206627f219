package e2e

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/internal/ingest/recorder"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func (s *studio) captureCommand(t *testing.T, path string, flags ...string) []string {
	return append([]string{testkit.Binary(t), "capture", "--runtime-dir", s.runtime, "--port", "red", "-o", path}, flags...)
}

func awaitPackets(t *testing.T, path string) {
	t.Helper()
	testkit.Eventually(t, "packets in the file", func() bool {
		info, err := os.Stat(path)
		return err == nil && info.Size() > 50_000
	})
}

func TestWiresharkReadsACaptureOfALiveFlow(t *testing.T) {
	testkit.Need(t, "tshark")
	s := newStudio(t)
	a := s.goOnAir(t, "driver: af_packet", shot{})
	startCamera(t, s.outside, "red", shot{stream: liveStream(t, 1, 1)})
	wire := newTap(t, s.outside, "red", func(frame []byte) bool { return bytes.HasPrefix(frame, []byte{1, 0, 0x5e, 0x7c, 0, 1}) })
	a.viewer.await(t, present()+1)

	path := filepath.Join(s.dir, "steady.pcapng")
	client := testkit.Start(t, s.captureCommand(t, path, "--flow", "steady", "--duration", "1m", "--json")...)
	awaitPackets(t, path)
	code := client.Stop(syscall.SIGINT)
	var summary recorder.Summary
	testkit.Must(t, json.Unmarshal([]byte(client.Output()), &summary))
	a.checkSteady(t)

	payloads := strings.Fields(testkit.Run(t, "tshark", "-r", path, "-T", "fields", "-e", "udp.payload"))
	if code != 0 || summary.End != recorder.EndStopped || int(summary.Packets) != len(payloads) {
		t.Fatalf("exit %d with %+v, and tshark finds %d packets", code, summary, len(payloads))
	}
	var sent []string
	for _, r := range wire.seen() {
		sent = append(sent, hex.EncodeToString(r.frame[42:]))
	}
	first := slices.Index(sent, payloads[0])
	if first < 0 || summary.Dropped == 0 && !slices.Equal(payloads, sent[first:][:len(payloads)]) {
		t.Error("the capture is not a stretch of what was sent")
	}
	if !a.Status().Cores[0].Unmanaged && !strings.Contains(a.Output(), "polls under Go's scheduler") {
		t.Error("the capture has put the loop under Go's scheduler")
	}

	result := testkit.Try(t, s.captureCommand(t, path, "--flow", "absent")...)
	if info, _ := os.Stat(path); result.Code != 2 || info.Size() < 50_000 {
		t.Errorf("a refused capture gives %+v, and leaves %d bytes of the old file", result, info.Size())
	}
}

func TestACapturesGroupIsLeftWhenItsClientDies(t *testing.T) {
	s := newStudio(t)
	wire := s.tapDuties(t, "red")
	a := s.goOnAir(t, "driver: af_packet", shot{})
	startCamera(t, s.outside, "red", shot{stream: liveStream(t, 1, 1)})
	path := filepath.Join(s.dir, "other.pcapng")
	client := testkit.Start(t, s.captureCommand(t, path, "--join", "233.252.0.3:5004", "--duration", "1h")...)
	const toInclude, toExclude = 3, 4
	reports := func(kind byte) func([]byte) bool {
		return func(frame []byte) bool {
			return bytes.Contains(igmpMessage(frame), []byte{kind, 0, 0, 0, 233, 252, 0, 3})
		}
	}
	awaitFrame(t, wire, "the join", reports(toExclude))
	awaitPackets(t, path)
	client.Stop(syscall.SIGKILL)
	awaitFrame(t, wire, "the leave", reports(toInclude))
	a.checkSteady(t)

	// A daemon that stops leaves a whole file, and says that it is short.
	testkit.Must(t, os.Remove(path))
	client = testkit.Start(t, s.captureCommand(t, path, "--duration", "1h")...)
	awaitPackets(t, path)
	a.Stop(syscall.SIGTERM)
	testkit.Eventually(t, "the client's end", client.Ended)
	if !strings.Contains(client.Output(), "cut short: the daemon is stopping") {
		t.Error(client.Output())
	}
}
