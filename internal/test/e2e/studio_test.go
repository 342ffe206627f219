package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const redPort = "name: red, interface: red, address: 192.0.2.10/24"

// studio is the daemon's host, whose interface "red" is cabled to "red" in the network outside.
type studio struct {
	host, outside                testkit.Namespace
	dir, domain, runtime, config string
}

func newStudio(t *testing.T) *studio {
	t.Helper()
	s := &studio{host: testkit.NewNamespace(t), outside: testkit.NewNamespace(t)}
	cable(t, s.host, "red", s.outside, "red")
	return s.withOwnFiles(t)
}

// withOwnFiles is the same network, for another daemon.
func (s *studio) withOwnFiles(t *testing.T) *studio {
	t.Helper()
	dir := t.TempDir()
	return &studio{s.host, s.outside, dir, testkit.Domain(t), filepath.Join(dir, "run"), filepath.Join(dir, "ingestd.yaml")}
}

// flow writes a stream's SDP file and returns its keys in the config. The ring is long, for a reader that falls behind.
func (s *studio) flow(t *testing.T, name string, stream *sdp.Stream) string {
	t.Helper()
	testkit.Write(t, s.dir, name+".sdp", string(sender.SDP(stream)))
	return fmt.Sprintf("name: %s, sdp: %[1]s.sdp, grains: 125", name)
}

// configure writes the config, from the keys of each port and flow.
func (s *studio) configure(t *testing.T, ports []string, flows ...string) {
	t.Helper()
	testkit.Write(t, s.dir, filepath.Base(s.config), fmt.Sprintf("domain: %s\nruntime_dir: %s\nstate_dir: state\nports: [{%s}]\nflows: [{%s}]\n",
		s.domain, s.runtime, strings.Join(ports, "}, {"), strings.Join(flows, "}, {")))
}

func (s *studio) start(t *testing.T) *testkit.Daemon {
	t.Helper()
	return testkit.StartDaemon(t, s.config, s.runtime, s.host.Command()...)
}

func (s *studio) reload(t *testing.T) testkit.Result {
	t.Helper()
	return testkit.Try(t, testkit.Binary(t), "reload", "--runtime-dir", s.runtime)
}

func hasAlarm(flow status.Flow, code string) bool {
	return slices.ContainsFunc(flow.Alarms, func(a status.Alarm) bool { return a.Code == code })
}
