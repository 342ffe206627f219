//go:build vfio && systemd

package guest

import (
	_ "embed"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

//go:embed systemd-init.sh
var systemdInit string

// bootSystemd boots the Debian root that scripts/test-package made, with the package in it.
func bootSystemd(t *testing.T) *Guest {
	root := os.Getenv("INGESTD_TEST_ROOT")
	if root == "" {
		t.Fatal("scripts/test-package runs this test")
	}
	usual := initScript
	initScript = systemdInit
	defer func() { initScript = usual }()
	g := Boot(t, Options{})
	g.Put(t, root, "root.tar")
	_, err := fmt.Fprintln(g.shell)
	testkit.Must(t, err)
	g.answer(t) // unpacked
	g.answer(t) // booted
	return g
}

func TestUnderSystemd(t *testing.T) {
	p := newPlant(t, bootSystemd(t))
	// The filter leaves out the stacks that the watchdog's signal prints.
	t.Cleanup(func() {
		t.Log(p.Run(t, `journalctl -u ingestd -o cat | grep -E '^(info|warn|error|ingestd[:.]|libxdp|libbpf|St|Re)'`))
	})
	run := func(script string) string { return strings.TrimSpace(p.Run(t, script)) }
	property := func(name string) string { return run("systemctl show --value -p " + name + " ingestd") }
	says := func(script string, code int, want string) {
		t.Helper()
		if r := p.Try(t, script); r.Code != code || !strings.Contains(r.Stdout+r.Stderr, want) {
			t.Errorf("%s: want exit %d and %q, got %+v", script, code, want, r)
		}
	}
	install := func() {
		p.configure()
		run("cp /share/*.sdp /etc/ingestd/; cp /share/config.yaml /etc/ingestd/ingestd.yaml")
	}
	stop := func() {
		run("systemctl stop ingestd")
		expect(t, "the result of a stop", property("Result"), "success")
	}
	const doctor = "runuser -u ingestd -- ingestd doctor --config /etc/ingestd/ingestd.yaml"
	expect(t, "process 1", run("cat /proc/1/comm"), "systemd")

	t.Log("binding")
	p.add("cam1", 0, on(p.Red, p.Blue))
	install()
	run("udevadm settle")
	red := run("ls /sys/bus/pci/devices/" + p.Red.Address + "/virtio*/net")
	says(doctor, 1, "ingestd-bind vfio "+p.Red.Address)
	run("ip link set " + red + " up; ip address add 192.0.2.10/24 dev " + red)
	says("ingestd-bind vfio "+red, 1, "holds a route")
	run("ip address flush dev " + red + "; systemctl enable --now ingestd-bind@" + p.Red.Address + ".service ingestd-bind@" + p.Blue.Address + ".service")
	t.Log("\n", run("ingestd-bind list; "+doctor))

	t.Log("ready, as its own user")
	run("systemctl enable --now ingestd")
	pid := property("MainPID")
	expect(t, "the user", run("stat -c %U /proc/"+pid), "ingestd")
	expect(t, "the capabilities", run("grep CapBnd /proc/"+pid+"/status"), "CapBnd:\t0000000000000000")
	expect(t, "dma_map", p.Status(t).Ports[0].DMAMap, "iommu")
	p.expectExact(p.send(2)...)
	says("ingestd-bind kernel "+p.Red.Address, 1, "process "+pid)
	says("runuser -u viewer -- ingestd snapshot cam1 --domain /dev/shm/mxl -o /tmp/cam1.png && runuser -u viewer ingestd flows", 0, "cam1")
	says("runuser -u viewer ingestd reload", 1, "only the daemon's user and group")

	t.Log("reloading")
	p.add("cam2", 1, on(p.Blue))
	install()
	run("systemctl reload ingestd")
	says("echo 'nonsense: 1' >>/etc/ingestd/ingestd.yaml; systemctl reload ingestd", 1, "failed")
	says("journalctl --sync; journalctl -u ingestd -p err", 0, "reload rejected")
	install()
	p.expectExact(p.send(2)...)
	// Longer than the watchdog's limit.
	run("kill -HUP " + pid + "; sleep 12")
	expect(t, "the state", property("ActiveState"), "active")
	expect(t, "the process", property("MainPID"), pid)
	says("systemctl status ingestd", 0, "of 2")

	t.Log("the watchdog")
	const inodes = "stat -c %i /dev/shm/mxl/*/data"
	before := run(inodes)
	run("kill -STOP " + pid)
	testkit.Eventually(t, "a restart", func() bool { return property("NRestarts") == "1" && property("ActiveState") == "active" })
	says("journalctl -u ingestd", 0, "Watchdog timeout")
	expect(t, "the flows' inodes", run(inodes), before)
	p.expectExact(p.send(2)...)

	t.Log("the flows' locks, in the descriptor store")
	expect(t, "the descriptors", property("NFileDescriptorStore"), "2")
	// This is MXL's test for a dead flow. It runs while the new daemon waits for its turn.
	run(`mkdir -p /run/systemd/system/ingestd.service.d; cat >/run/systemd/system/ingestd.service.d/collect.conf <<'END'
[Service]
ExecStartPre=+/bin/sh -c 'for data in /dev/shm/mxl/*/data; do if flock -n $$data true; then rm -r $$(dirname $$data); fi; done'
END
		systemctl daemon-reload; systemctl restart ingestd`)
	expect(t, "the inodes after a restart", run(inodes), before)
	pid = property("MainPID")
	run("kill -KILL " + pid)
	testkit.Eventually(t, "a restart", func() bool { return property("MainPID") != pid && property("SubState") == "running" })
	expect(t, "the inodes after a kill", run(inodes), before)
	expect(t, "the descriptors", property("NFileDescriptorStore"), "2")
	p.expectExact(p.send(1)...)
	stop()
	says("for data in /dev/shm/mxl/*/data; do flock -n $data echo unlocked; done", 0, "unlocked")
	run("rm -r /run/systemd/system/ingestd.service.d; systemctl daemon-reload; systemctl start ingestd")

	t.Log("a removed ring, from inside the sandbox")
	run("rm -r /dev/shm/mxl/" + p.Status(t).Flows[1].ID + ".mxl-flow")
	testkit.Eventually(t, "the ring", func() bool { return run("ls /dev/shm/mxl | wc -l") == "2" })
	run("systemctl reload ingestd") // which waits for that to finish
	expect(t, "the descriptors", property("NFileDescriptorStore"), "2")
	p.expectExact(p.send(1)...)

	t.Log("replicating from inside the sandbox")
	run(`systemd-run --uid=ingestd ingestd fabric receive --domain /dev/shm/copy --listen 127.0.0.1:7000 --target-info /dev/shm/target.json \
		--flow-def /dev/shm/mxl/` + p.Status(t).Flows[0].ID + `.mxl-flow/flow_def.json`)
	p.flows[0].options = []string{"replicate: [/dev/shm/target.json]"}
	install()
	run("systemctl reload ingestd")
	p.Await(t, "the target", func(d *status.Document) bool {
		return d.Flows[0].Replication.Targets[0].State == status.TargetConnected
	})
	p.send(1)
	p.Await(t, "a copy", func(d *status.Document) bool { return d.Flows[0].Replication.Targets[0].Grains.Complete > 0 })
	t.Log("\n", run("ingestd status; ingestd top"))

	t.Log("with hugepages")
	stop()
	run("echo 3 >/proc/sys/vm/drop_caches; echo 150 >/proc/sys/vm/nr_hugepages; systemctl start ingestd")
	says("grep -c memfd:nohuge /proc/"+property("MainPID")+"/maps", 1, "0")
	p.expectExact(p.send(1)...)

	t.Log("on kernel interfaces")
	stop()
	run("echo 0 >/proc/sys/vm/nr_hugepages; systemctl disable ingestd-bind@" + p.Red.Address + ".service")
	says("ingestd-bind kernel "+p.Red.Address, 0, "virtio-pci")
	run("udevadm settle; ip link set " + red + " up")
	run(`printf 'domain: /dev/shm/mxl\nports: [{name: red, interface: ` + red + `}]\nflows: [{name: cam2, sdp: cam2.sdp}]\n' >/etc/ingestd/ingestd.yaml
		mkdir /etc/systemd/system/ingestd.service.d`)
	for _, c := range [][2]string{{"", "net_af_packet"}, {`s/^#\(\w\)/\1/`, "net_af_xdp"}} {
		run("sed '" + c[0] + "' /usr/share/doc/ingestd/examples/kernel-nic.conf >/etc/systemd/system/ingestd.service.d/kernel-nic.conf; systemctl daemon-reload; systemctl restart ingestd")
		expect(t, "the driver", p.Status(t).Ports[0].Driver, c[1])
	}

	t.Log("removing the package")
	says("dpkg --purge ingestd; ls /dev/shm/mxl; systemctl is-active ingestd || true", 0, "inactive")
}
