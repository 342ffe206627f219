//go:build vfio && systemd

package guest

import (
	"strings"
	"testing"
)

func TestUnderSystemdEachEndHasItsRestart(t *testing.T) {
	p := newPlant(t, bootSystemd(t))
	t.Cleanup(func() {
		t.Log(p.Run(t, `journalctl -u ingestd -o short-monotonic | grep -E 'systemd|: (info|warn|error|ingestd:)'`))
	})
	run := func(script string) string { return strings.TrimSpace(p.Run(t, script)) }
	property := func(name string) string { return run("systemctl show --value -p " + name + " ingestd") }
	// Asking from the host, time after time, would take the guest's one CPU from the daemon.
	await := func(name, want string) {
		run(`until [ "$(systemctl show --value -p ` + name + ` ingestd)" = ` + want + ` ]; do sleep 2; done`)
	}

	t.Log("a config that cannot be read is tried slowly, until it is mended")
	run("echo nonsense >/etc/ingestd/ingestd.yaml; systemctl start ingestd || true")
	run("until grep -qsx sleep $(sed 's|.*|/proc/&/comm|' /sys/fs/cgroup/system.slice/ingestd.service/cgroup.procs) /dev/null; do sleep 1; done")
	if restarts := p.number("systemctl show --value -p NRestarts ingestd"); restarts < 3 {
		t.Errorf("the pause came after %d restarts", restarts)
	}
	run("journalctl --sync; journalctl -u ingestd | grep status=2")
	p.add("cam1", 0, on(p.Red))
	run(`cp /share/cam1.sdp /etc/ingestd/; touch /etc/ingestd/empty.sdp
		echo '{domain: /dev/shm/mxl, ports: [{name: red, device: net_null0}], flows: [{name: cam1, sdp: cam1.sdp}, {name: cam2, sdp: empty.sdp}]}' >/etc/ingestd/ingestd.yaml`)
	await("SubState", "running")
	expect(t, "the state of the flow with an empty SDP", p.Status(t).Flows[1].State, "failed")

	t.Log("a crash and a watchdog abort are restarted with no pause, and the flow stays locked")
	for _, signal := range []string{"SEGV", "ABRT", "KILL", "ABRT"} {
		await("NFileDescriptorStore", "1")
		pid := property("MainPID")
		run("test ! -e /run/ingestd/starts")
		run("kill -" + signal + " " + pid + "; while [ -e /proc/" + pid + " ]; do sleep 0.1; done")
		// MXL's tools delete a flow if they can lock it.
		if p.Try(t, "flock -n -x /dev/shm/mxl/*/data true").Code != 1 {
			t.Errorf("after SIG%s the flow had no lock", signal)
		}
		await("SubState", "running")
	}
	expect(t, "the flows that were made anew", run(`journalctl -u ingestd | grep -c '"reused": false'`), "1")
}
