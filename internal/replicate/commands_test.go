package replicate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestEachMistakeGetsAClearError(t *testing.T) {
	o, dir := smallOrigin(t, 4), t.TempDir()
	file := func(name, text string) string { return testkit.Write(t, dir, name, text) }
	good := localReplica(t, o.definition())
	d, err := readDescription(good.info)
	testkit.Must(t, err)
	good.Stop(syscall.SIGTERM)
	stale := file("stale.json", string(readFile(t, good.info)))
	good = newReplica(t, nil, o.definition(), d.address().String())
	larger := localReplica(t, file("larger.json", flowDefinition(192, 66, 50, "video/v210")))
	slower := localReplica(t, file("slower.json", flowDefinition(192, 64, 25, "video/v210")))

	send := func(info string, flags ...string) []string {
		return append(o.sendCommand(t, &replica{info: info}), flags...)
	}
	domain := testkit.Domain(t)
	receive := func(flags ...string) []string {
		return append([]string{testkit.Binary(t), "fabric", "receive", "--domain", domain, "--flow-def", o.definition(),
			"--listen", "127.0.0.1:0", "--target-info", dir + "/out.json"}, flags...)
	}
	broken := filepath.Dir(testkit.Write(t, t.TempDir(), "libfabric.so.1", ""))
	for _, c := range []struct {
		command []string
		code    int
		says    string
	}{
		{send(dir + "/none.json"), 2, "no such file"},
		{send(file("empty.json", "")), 2, "is not a target description"},
		{send(o.definition()), 2, `it has no "provider"`},
		{send(good.info, good.info), 2, "named twice"},
		{send(stale), 1, "the description is stale"},
		{send(larger.info), 2, "another format, with grains of 33792 bytes"},
		{send(slower.info), 1, `another format, "192x64p25 video/v210`},
		{send(good.info, "--provider=shm"), 2, `it uses the provider "tcp"`},
		{send(good.info, "--provider=pigeon"), 1, `no provider "pigeon"`},
		{send(good.info, "--flow=cam2"), 1, `there is no flow "cam2"`},
		{slices.Concat([]string{"env", "LD_LIBRARY_PATH=" + broken}, send(good.info)), 1, "cannot load libfabric"},
		{receive("--provider=pigeon"), 1, `no provider "pigeon"`},
		{receive("--listen=0.0.0.0:9000"), 2, "the address at which senders reach this host"},
		{receive("--listen", d.address().String()), 1, "Address already in use"},
		{receive("--flow-def", file("jxsv.json", flowDefinition(0, 0, 50, "video/jxsv"))), 2, `its media_type is "video/jxsv"`},
		{receive("--flow-def", file("audio.json", flowDefinition(0, 0, 50, "audio/float32"))), 2, "a sample_rate that is a whole number"},
		{receive("--flow-def", file("stereo.json", audioDefinition(2)), "--grains=4"), 2, "an audio flow has no grains"},
		{receive("--flow-def", file("huge.json", flowDefinition(99999, 64, 50, "video/v210"))), 2, "width 99999 is outside"},
		{receive("--target-info", dir+"/none/out.json"), 1, "cannot write the target description"},
		{receive("--target-info", dir), 1, "is not an ordinary file"},
	} {
		result := testkit.Try(t, c.command...)
		lines := strings.Split(strings.TrimSpace(result.Stderr), "\n")
		if result.Code != c.code || len(lines) > 2 || !strings.Contains(lines[len(lines)-1], c.says) {
			t.Errorf("%v: exit %d, want %d and %q:\n%s", c.command[1:], result.Code, c.code, c.says, result.Stderr)
		}
	}
	if left, _ := os.ReadDir(domain); len(left) > 0 {
		t.Errorf("the failed receivers left %v", left)
	}
}

func TestASecondSenderIsTurnedAway(t *testing.T) {
	o := smallOrigin(t, 4)
	r := localReplica(t, o.definition())
	o.sendTo(t, r)
	index := uint64(firstIndex)
	o.deliver(t, index, r)
	second := testkit.Start(t, smallOrigin(t, 4).sendCommand(t, r)...)
	testkit.Eventually(t, "the refusal", func() bool {
		index++
		o.deliver(t, index, r)
		return strings.Contains(second.Output(), "another sender is writing")
	})
}

func TestTheDaemonReplicatesAndReloads(t *testing.T) {
	dir, domain, host := t.TempDir(), testkit.Domain(t), testkit.NewNamespace(t)
	testkit.Run(t, testkit.Binary(t), "gen", "--format", "192x64p50", "-o", dir+"/cam1.pcap")
	configure := func(keys string) string {
		return testkit.Write(t, dir, "ingestd.yaml", fmt.Sprintf("domain: %s\nruntime_dir: run\nstate_dir: state\nports: [{name: red, device: net_ring0}]\n"+
			"flows: [{name: cam1, id: %s, sdp: cam1.sdp, %s}]\n", domain, flowID, keys))
	}
	// The flow is made beforehand, so that it has pictures to send.
	testkit.Run(t, testkit.Binary(t), "replay", dir+"/cam1.pcap", "--sdp", dir+"/cam1.sdp", "--domain", domain, "--id", flowID.String())
	daemon := testkit.StartDaemon(t, configure(""), dir+"/run", host.Command()...)
	reload := func(keys string) testkit.Result {
		configure(keys)
		return testkit.Try(t, testkit.Binary(t), "reload", "--runtime-dir", daemon.RuntimeDir)
	}
	await := func(what string, holds func(flow status.Flow, targets []status.Target) bool) {
		t.Helper()
		testkit.Eventually(t, what, func() bool {
			flow := daemon.Status().Flows[0]
			return flow.Replication != nil && holds(flow, flow.Replication.Targets)
		})
	}
	isDown := func(a status.Alarm) bool { return a.Code == "target_down" }
	if maps := readFile(t, fmt.Sprintf("/proc/%d/maps", daemon.Pid)); strings.Contains(string(maps), "libfabric") {
		t.Error("a daemon that replicates nothing has loaded libfabric")
	}

	source := &replica{domain: domain}
	first := newReplica(t, host.Command(), flowFile(domain, "flow_def.json"), "127.0.0.1:0")
	if result := reload(fmt.Sprintf("replicate: [%s]", first.info)); !strings.Contains(result.Stdout, "changed cam1") {
		t.Fatalf("reload: %+v", result)
	}
	await("the head grain", func(flow status.Flow, targets []status.Target) bool {
		_, _, want, _ := source.grain(t, flow.Ring.Head)
		valid, _, got, ok := first.grain(t, flow.Ring.Head)
		return ok && valid == 64 && slices.Equal(got, want) && targets[0].Grains.Complete == 1 && flow.Replication.Registrations == 1
	})

	both := fmt.Sprintf("replicate: [{target_info: %s, provider: tcp}, later.json]", first.info)
	reload(both)
	await("an alarm for the missing description", func(flow status.Flow, targets []status.Target) bool {
		return len(targets) == 2 && strings.Contains(targets[1].Error, "no such file") && slices.ContainsFunc(flow.Alarms, isDown)
	})
	newReplica(t, host.Command(), flowFile(domain, "flow_def.json"), "127.0.0.1:0", "--target-info", dir+"/later.json")
	await("the second target, with the first undisturbed", func(flow status.Flow, targets []status.Target) bool {
		return targets[1].State == status.TargetConnected && targets[0].Connections == 1 && !slices.ContainsFunc(flow.Alarms, isDown)
	})

	for keys, says := range map[string]string{
		"replicate: [{target_info: a.json, provider: pigeon}]": `no provider "pigeon"`,
		"replicate: [{provider: tcp}]":                         "needs target_info",
		"replicate: [a.json, ./a.json]":                        "named twice",
	} {
		if result := reload(keys); result.Code == 0 || !strings.Contains(result.Stderr, says) {
			t.Errorf("%s: %+v", keys, result)
		}
	}
	reload("grains: 5, " + both) // this replaces the flow's files
	await("new connections from the new ring", func(flow status.Flow, targets []status.Target) bool {
		return targets[0].Connections == 2 && targets[1].Connections == 2 && flow.Replication.Registrations == 1
	})
	if result := reload("grains: 5"); !strings.Contains(result.Stdout, "changed cam1") || daemon.Status().Flows[0].Replication != nil {
		t.Errorf("replication is still there after %+v", result)
	}
	reload("grains: 5, " + both)
	if code := daemon.Stop(syscall.SIGTERM); code != 0 {
		t.Errorf("SIGTERM gave exit status %d", code)
	}
}

// Debian's libfabric links libraries that take SIGTERM for themselves, and exit with status 1.
func TestLibfabricLeavesTheSignalsAlone(t *testing.T) {
	r := newReplica(t, []string{"env", "HFI_BACKTRACE=1"}, smallOrigin(t, 2).definition(), "127.0.0.1:0")
	if got := finish[Received](t, r.Process); got.ID != flowID {
		t.Errorf("the report is %+v", got)
	}
}
