//go:build vfio

package guest

import (
	"fmt"
	"strings"
	"testing"
)

// DPDK's net_tap has several queues and takes rte_flow rules, which the kernel carries
// out as traffic filters. A bridge brings it the frames of the red NIC.
func TestRulesSteerEachFlowToItsCore(t *testing.T) {
	t.Parallel()
	g := Boot(t, Options{NoIOMMU: true, CPUs: 2})
	g.Run(t, `echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
		modprobe -a virtio_net tun bridge sch_multiq sch_ingress cls_flower act_skbedit
		echo >/sys/bus/pci/devices/`+g.Red.Address+`/driver_override; echo `+g.Red.Address+` >/sys/bus/pci/drivers_probe`)
	g.Red.Address = "net_tap0,iface=tap0"
	p := newPlant(t, g)
	p.settings, p.ports, p.rows = "cores: [0, 1]", on(g.Red), 16
	for i := range 4 {
		p.add(fmt.Sprint("cam", i), i, on(g.Red))
	}
	p.start("")
	g.Run(t, `brctl addbr br0; echo 0 >/sys/class/net/br0/bridge/multicast_snooping
		for link in eth0 tap0; do brctl addif br0 $link; ip link set $link up; done; ip link set br0 up
		for link in eth0 tap0; do until [ $(cat /sys/class/net/$link/brport/state) = 3 ]; do sleep 0.1; done; done`)
	expectSteered := func(placement string) {
		t.Helper()
		p.expectExact(p.send(2)...)
		d, got := p.Status(t), ""
		for _, f := range d.Flows {
			got += fmt.Sprint(f.Name, ":", f.Core, " ")
			expect(t, "dispatch", f.Legs[0].Dispatch, "rte_flow")
		}
		expect(t, "the flows' cores", strings.TrimSpace(got), placement)
		expect(t, "the frames that software had to hand on", d.Ports[0].HandedOn, 0)
		expect(t, "the kernel's filters", p.number("/usr/sbin/tc filter show dev tap0 | grep -c dst_ip"), len(d.Flows))
	}
	expectSteered("cam0:0 cam1:1 cam2:0 cam3:1")

	// The address of cam0 comes back on the other core, so its rule has to be replaced.
	p.remove(p.flows[0])
	p.remove(p.flows[0])
	p.add("cam4", 4, on(g.Red))
	p.add("again", 0, on(g.Red))
	p.reload()
	expectSteered("cam2:0 cam3:1 cam4:0 again:1")

	// If the device puts everything on one queue after all, the cores must make up for that.
	g.Run(t, "/usr/sbin/tc filter del dev tap0; /usr/sbin/tc filter add dev tap0 parent 1: flower action skbedit queue_mapping 0")
	p.expectExact(p.send(2)...)
	expect(t, "the frames handed on", int(p.Status(t).Ports[0].HandedOn), 2*2*p.flows[0].senders[0].Packets())
}
