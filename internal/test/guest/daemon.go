//go:build vfio

package guest

import (
	"encoding/json"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const (
	// Domain is where a config should put its flows. It is deleted with the daemon.
	Domain = "/dev/shm/mxl"
	// RunDaemon is the command that runs the daemon on the config that Configure wrote.
	RunDaemon = "ingestd run --config /share/config.yaml"
)

// Configure writes the daemon's config. SDP files that it names belong in Share.
func (g *Guest) Configure(t testing.TB, config string) {
	t.Helper()
	testkit.Write(t, g.Share, "config.yaml", config)
}

// StartDaemon runs the daemon, behind a prefix such as "env NAME=value", and waits until it is ready.
// After the test it must stop cleanly. Its log is shown if the test fails.
func (g *Guest) StartDaemon(t testing.TB, prefix string) {
	t.Helper()
	g.Run(t, `rm -rf /tmp/exit /run/ingestd; mkdir -m 777 /run/ingestd
		(set +e; `+prefix+" "+RunDaemon+` & echo $! >/tmp/pid; wait $!; echo $? >/tmp/exit) >/tmp/log 2>&1 &`)
	t.Cleanup(func() {
		code := g.Run(t, `kill $(cat /tmp/pid) || true; until [ -s /tmp/exit ]; do sleep 0.1; done; cat /tmp/exit; rm -rf `+Domain+` /huge/* /huge/.[!.]*`)
		if code != "0\n" {
			t.Errorf("the daemon's exit status is %s", code)
		}
		if t.Failed() {
			t.Logf("the daemon's log:\n%s", g.Run(t, "cat /tmp/log"))
		}
	})
	g.Run(t, `until [ -e /run/ingestd/status.json ]; do [ ! -e /tmp/exit ]; sleep 0.1; done`)
}

// Status reads the daemon's status.
func (g *Guest) Status(t testing.TB) *status.Document {
	t.Helper()
	var document status.Document
	testkit.Must(t, json.Unmarshal([]byte(g.Run(t, "cat /run/ingestd/status.json")), &document))
	return &document
}

// Await returns the first status for which a condition holds.
func (g *Guest) Await(t testing.TB, what string, holds func(*status.Document) bool) (document *status.Document) {
	t.Helper()
	held := false
	defer func() {
		if !held {
			t.Logf("the last status: %+v", document)
		}
	}()
	testkit.Eventually(t, what, func() bool {
		document = g.Status(t)
		held = holds(document)
		return held
	})
	return document
}
