package main_test

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestSixteenFlowsUseSixteenLists(t *testing.T) {
	d := newDesk(t)
	d.configure("net_null0", 16, "")
	daemon := testkit.StartDaemon(t, "ingestd.yaml", "run")
	d.holds(d.run("memseg --runtime-dir run --json"), "limit=128", "eal=1", "flows=16", "free=111", "per_grain_would_need=128")
	d.holds(d.run("status --runtime-dir run --json"), statusFields...)
	d.holds(d.run("flows --runtime-dir run --json"), "#=16", "15.name=flow15", "15.state=waiting", "15.registrations=1")
	d.says(d.run("memseg --runtime-dir run"), "one per grain would need  128")
	d.says(d.run("flows --runtime-dir run"), "flow15", "96x16p50")
	d.says(d.run("status --runtime-dir run"), "net_null", "flow15")
	d.refuses("run --config ingestd.yaml", 1, "already running")

	d.configure("net_null0", 15, "")
	d.says(d.run("reload --runtime-dir run"), "removed flow15", "15 unchanged")
	d.configure("net_null0", 130, "")
	d.refuses("reload --runtime-dir run", 2, "128")

	if code := daemon.Stop(syscall.SIGTERM); code != 0 || len(d.inDomain()) != 15 {
		t.Errorf("exit %d, with %d flows in the domain", code, len(d.inDomain()))
	}
	d.refuses("flows --runtime-dir run", 1, "not running")
}

func TestAHundredAndTwentyFlowsRun(t *testing.T) {
	d := newDesk(t)
	d.configure("net_null0", 120, "")
	daemon := testkit.StartDaemon(t, "ingestd.yaml", "run")
	testkit.Eventually(t, "the port to be polled", func() bool { return daemon.Status().Ports[0].Received > 0 })
	d.holds(d.run("memseg --runtime-dir run --json"), "flows=120", "free=7", "per_grain_would_need=960")
	maps := d.read(fmt.Sprintf("/proc/%d/maps", daemon.Pid))
	if code := daemon.Stop(syscall.SIGTERM); code != 0 || len(d.inDomain()) != 120 {
		t.Errorf("exit %d, with %d flows in the domain", code, len(d.inDomain()))
	}
	for _, flow := range d.inDomain() {
		d.says(maps, flow+"/grains/data.7")
	}
}

func TestAHundredAndThirtyAreRefusedAndLeaveNothing(t *testing.T) {
	d := newDesk(t)
	d.configure("net_null0", 130, "")
	d.refuses("run --config ingestd.yaml", 2, "130", "128", "127")
	for _, path := range []string{d.domain, "run"} {
		if made, _ := filepath.Glob(path); len(made) > 0 {
			t.Errorf("it made %s", path)
		}
	}
}
