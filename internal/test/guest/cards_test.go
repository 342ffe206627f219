//go:build vfio

package guest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const (
	cardVLAN = 100
	// A picture of so many rows fits any card's ring, because not every model holds frames back when that is full.
	cardRows = 120
)

var vlanTag = []byte{0x81, 0, 0, cardVLAN}

// DPDK's own drivers run here, on QEMU's models of real cards.
func TestRealDrivers(t *testing.T) {
	t.Parallel()
	e1000e := &NIC{Name: "e1000e", Model: "e1000e"}
	igb := &NIC{Name: "igb", Model: "igb"}
	vmxnet3 := &NIC{Name: "vmxnet3", Model: "vmxnet3"}
	vf := &NIC{Name: "vf", Model: "igb"}
	g := Boot(t, Options{Cards: on(e1000e, igb, vmxnet3, vf)})
	makeVF(t, g, vf)
	runAll(t, g, []scenario{
		{"each card through reloads", func(t *testing.T, p *plant) { testReloads(t, p, on(e1000e, igb, vmxnet3, vf, g.Red)) }},
		{"a VF through resets of its PF", func(t *testing.T, p *plant) { testResets(t, p, vf, e1000e) }},
		{"a VF with too many groups", func(t *testing.T, p *plant) { testGroupLimit(t, p, vf) }},
		{"the mlx5 stand-in on a VLAN of the kernel", func(t *testing.T, p *plant) { testKernelVLAN(t, p, vf) }},
		{"a VF that keeps its kernel driver", func(t *testing.T, p *plant) { testKernelVF(t, p, vf) }},
	})
}

const raisePF = `ip link set eth0 up; until [ "$(cat /sys/class/net/eth0/carrier)" = 1 ]; do sleep 0.1; done`

// makeVF gives a card to the kernel as eth0, and makes the NIC stand for its first virtual function.
func makeVF(t *testing.T, g *Guest, card *NIC) {
	card.Address = strings.TrimSpace(g.Run(t, `echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
		cd /sys/bus/pci/devices/`+card.Address+`
		echo `+card.Address+` >driver/unbind; echo >driver_override
		modprobe igb; ip link set eth0 up
		echo 0 >sriov_drivers_autoprobe; echo 1 >sriov_numvfs
		/usr/bin/ip link set eth0 vf 0 mac 02:00:00:00:00:10
		vf=$(basename $(readlink virtfn0))
		echo vfio-pci >virtfn0/driver_override; echo $vf >/sys/bus/pci/drivers/vfio-pci/bind
		`+raisePF+`
		echo $vf`))
}

func (p *plant) useCards(cards ...*NIC) {
	p.ports = cards
	p.rows = cardRows
	p.portKeys = fmt.Sprint(", vlan: ", cardVLAN)
}

func tagged(frames [][]byte) (result [][]byte) {
	for _, frame := range frames {
		result = append(result, slices.Concat(frame[:12], vlanTag, frame[12:]))
	}
	return result
}

func (p *plant) sendTagged() uint64 {
	p.t.Helper()
	return p.sendEdited(func(_ *NIC, frames [][]byte) [][]byte { return tagged(frames) })
}

func (p *plant) expectReception() {
	p.t.Helper()
	p.expectExact(p.sendTagged())
}

func (p *plant) awaitLinks() {
	p.t.Helper()
	p.Await(p.t, "every link to be up", func(d *status.Document) bool {
		return !slices.ContainsFunc(d.Ports, func(port status.Port) bool { return !port.Link })
	})
}

// awaitJoin waits for a tagged IGMP report of a flow's group, at the far end of its cable.
func (p *plant) awaitJoin(f *flow) {
	p.t.Helper()
	group := f.stream.Legs[0].Destination.Addr().AsSlice()
	testkit.Eventually(p.t, "the join of "+f.name, func() bool {
		return slices.ContainsFunc(f.nics[0].Heard(), func(frame []byte) bool {
			const protocolAt, igmp = 18 + 9, 2
			return bytes.Equal(frame[12:16], vlanTag) && frame[protocolAt] == igmp && bytes.Contains(frame, group)
		})
	})
}

// reloadWithinAPicture has the daemon read its config while the packets of some flows' next picture trickle in.
// Every packet must arrive, and the picture must be exact unless the reload outlasts it.
func (p *plant) reloadWithinAPicture(steady []*flow) {
	p.t.Helper()
	index := p.next
	p.next++
	p.configure()
	reloads := p.logged("reloaded")
	expected := received(p.Status(p.t))
	p.Run(p.t, fmt.Sprintf("date -s @%d", rate.Time(index)/1e9))
	reloading, reloaded := context.WithCancel(p.t.Context())
	var senders errgroup.Group
	for _, f := range steady {
		frames := tagged(f.picture(0, index))
		expected += uint64(len(frames))
		senders.Go(func() error {
			for ; len(frames) > 1 && reloading.Err() == nil; frames = frames[1:] {
				if err := f.nics[0].write(frames[0]); err != nil {
					return err
				}
				time.Sleep(10 * time.Millisecond)
			}
			<-reloading.Done()
			return f.nics[0].write(frames...)
		})
	}
	p.Run(p.t, "kill -HUP $(cat /tmp/pid)")
	p.awaitLogged("reloaded", uint64(reloads)+1)
	reloaded()
	testkit.Must(p.t, senders.Wait())
	p.Await(p.t, "the daemon to read a picture", func(d *status.Document) bool { return received(d) >= expected })
	if now := int64(p.number("date +%s")) * 1e9; now >= rate.Time(index+1)-1e9 {
		p.t.Log("the reload outlasted the picture, so only its packets were counted")
		p.next = rate.Index(now) + 1
		return
	}
	domain := p.copyOut()
	for _, f := range steady {
		if err := p.compare(domain, f, index)[0]; err != nil {
			p.t.Errorf("the picture of %s during a reload: %v", f.name, err)
		}
	}
}

func testReloads(t *testing.T, p *plant, cards []*NIC) {
	t.Cleanup(func() {
		for _, fault := range p.Faults(t) {
			// QEMU's vmxnet3 reads address 0 before the driver has given it any.
			if strings.Contains(fault, "fault addr") && !strings.Contains(fault, "[03:00.0] fault addr 0x0 ") {
				t.Error("the kernel logged a DMA fault:", fault)
			}
		}
	})
	p.useCards(cards...)
	for i, card := range cards {
		p.add(card.Name, i, on(card))
	}
	steady := slices.Clone(p.flows)
	var drivers []string
	for _, port := range p.start("").Ports {
		drivers = append(drivers, port.Driver)
	}
	expect(t, "the drivers", strings.Join(drivers, " "), "net_e1000_em net_e1000_igb net_vmxnet3 net_e1000_igb_vf net_virtio")
	p.awaitLinks()
	for _, f := range steady {
		p.awaitJoin(f)
	}
	p.expectReception()
	for i, card := range cards {
		p.add(card.Name+"-passing", 10+i, on(card))
	}
	p.reloadWithinAPicture(steady)
	p.expectReception()
	p.flows = steady
	p.reloadWithinAPicture(steady)
	p.expectReception()
}

func (p *plant) logged(text string) int {
	p.t.Helper()
	return strings.Count(p.Run(p.t, "cat /tmp/log"), text)
}

// awaitLogged has more patience than Await: a driver's wait for its PF is 2,000 naps, which are long on a busy host.
func (p *plant) awaitLogged(text string, times uint64) {
	p.t.Helper()
	p.Run(p.t, fmt.Sprintf("until [ $(grep -c '%s' /tmp/log) -ge %d ]; do sleep 0.2; done", text, times))
}

func testResets(t *testing.T, p *plant, vf, other *NIC) {
	p.useCards(vf, other)
	before := p.add("before", 0, on(vf))
	bystander := p.add("bystander", 1, on(other))
	maps := p.start("").Memseg.DMAEntries.Used
	p.awaitLinks()
	p.expectReception()
	awaitReturn := func(resets uint64) {
		t.Helper()
		p.awaitLogged("the port is back", resets)
		p.awaitLinks()
		vf.Heard()
		p.awaitJoin(before)
	}

	// While the PF is down, the other port goes on, and a flow can be added.
	p.Run(t, "ip link set eth0 down")
	p.awaitLogged("its physical function does not answer", 1)
	p.flows = []*flow{bystander}
	p.expectReception()
	p.flows = append(p.flows, before)
	p.add("during", 2, on(vf))
	p.reload()
	expect(t, "the link while the PF is down", p.Status(t).Ports[0].Link, false)
	p.Run(t, "ip link set eth0 up")
	awaitReturn(1)
	p.expectReception()

	for _, reset := range []string{"ip link set eth0 down; ip link set eth0 up", "ip link set eth0 mtu 2000"} {
		resets := p.Status(t).Ports[0].Resets
		p.Run(t, reset)
		awaitReturn(resets + 1)
		p.expectReception()
	}
	d := p.Status(t)
	expect(t, "the DMA mappings", d.Memseg.DMAEntries.Used, maps+1)
	expect(t, "the returns that were logged", p.logged("the port is back"), int(d.Ports[0].Resets))

	// The daemon must stop cleanly in the middle of a recovery.
	p.Run(t, "ip link set eth0 down")
	p.awaitLogged("the device was reset", d.Ports[0].Resets+1)
}

func testGroupLimit(t *testing.T, p *plant, vf *NIC) {
	const limit = 29
	p.Run(t, raisePF)
	p.useCards(vf)
	p.rows = 16
	for i := range limit {
		p.add(fmt.Sprint("cam", i), 1+i, on(vf))
	}
	p.start("")
	p.awaitLinks()
	expect(t, "the warnings at the limit", p.logged("virtual function"), 0)

	// The new group sorts first, and must not take the place of one that is on air.
	extra := p.add("extra", 0, on(vf))
	p.reload()
	expect(t, "the warnings", p.logged("room for 29 groups, and has joined 30, so 233.252.0.1 may get nothing"), 1)
	p.remove(extra)
	p.expectReception()

	p.flows[0] = extra
	p.reload()
	p.expectReception()
}

// The card's PF plays the kernel's side of an mlx5 port. Only the join is checked, since a VLAN interface needs this guest's kernel.
func testKernelVLAN(t *testing.T, p *plant, card *NIC) {
	p.Put(t, testkit.StandIn(t, "standin"), "standin.so")
	p.Run(t, raisePF+`; modprobe 8021q
		for id in 99 100; do /usr/bin/ip link add link eth0 name vlan$id up type vlan id $id; done`)
	defer func(address string) { card.Address = address }(card.Address)
	card.Address = "net_null0,no-rx=1"
	p.useCards(card)
	f := p.add("cam", 40, on(card))
	p.start("env LD_PRELOAD=/share/standin.so STANDIN_DRIVER=mlx5_pci STANDIN_INTERFACE=eth0 STANDIN_RESET=/tmp/reset")
	p.awaitJoin(f)
	expect(t, "the kernel's joins on the VLAN", p.number("/usr/bin/ip maddr show vlan100 | grep -c 'inet  233'"), 1)
	expect(t, "the harm done", p.logged("harm: "), 0)
}

func testKernelVF(t *testing.T, p *plant, vf *NIC) {
	p.Run(t, raisePF+`; modprobe igbvf; cd /sys/bus/pci/devices/`+vf.Address+`
		echo `+vf.Address+` >driver/unbind; echo igbvf >driver_override; echo `+vf.Address+` >/sys/bus/pci/drivers/igbvf/bind
		ip link set eth1 up`)
	p.rows = 2
	var flows []string
	for i := range 30 {
		flows = append(flows, fmt.Sprintf("{name: %s, sdp: %[1]s.sdp, grains: 4}", p.add(fmt.Sprint("cam", i), i, on(vf)).name))
	}
	p.Configure(t, fmt.Sprintf("domain: %s\nports: [{name: vf, interface: eth1, driver: af_packet}]\nflows: [%s]\n", Domain, strings.Join(flows, ", ")))
	p.StartDaemon(t, "")
	// The kernel has one group of its own for each IP version.
	expect(t, "the warnings", p.logged("room for 28 groups, and has joined 30"), 1)
}
