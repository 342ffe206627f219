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
	})
}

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
		until [ "$(cat /sys/class/net/eth0/carrier)" = 1 ]; do sleep 0.1; done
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
func (p *plant) reloadWithinAPicture(steady []*flow) uint64 {
	p.t.Helper()
	index := p.next
	p.next++
	p.configure()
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
	p.Await(p.t, "the reload", func(d *status.Document) bool { return groupsOf(d) == len(p.flows) })
	reloaded()
	testkit.Must(p.t, senders.Wait())
	p.Await(p.t, "the daemon to read a picture", func(d *status.Document) bool { return received(d) >= expected })
	return index
}

func groupsOf(d *status.Document) (count int) {
	for _, port := range d.Ports {
		count += port.Groups
	}
	return count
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
	indexes := []uint64{p.sendTagged()}
	for round := range 2 {
		for i, card := range cards {
			p.add(fmt.Sprint(card.Name, "-", round), 10+10*round+i, on(card))
		}
		indexes = append(indexes, p.reloadWithinAPicture(steady), p.sendTagged())
		p.expectExact(indexes[len(indexes)-1])
		p.flows = slices.Clone(steady)
		indexes = append(indexes, p.reloadWithinAPicture(steady))
	}
	p.expectExact(indexes...)
}

func (p *plant) logged(text string) int {
	p.t.Helper()
	return strings.Count(p.Run(p.t, "cat /tmp/log"), text)
}

func testResets(t *testing.T, p *plant, vf, other *NIC) {
	p.useCards(vf, other)
	before := p.add("before", 0, on(vf))
	bystander := p.add("bystander", 1, on(other))
	maps := p.start("").Memseg.DMAEntries.Used
	p.awaitLinks()
	p.expectExact(p.sendTagged())
	awaitReturn := func(resets uint64) {
		t.Helper()
		p.Await(t, "the port to be back", func(d *status.Document) bool { return d.Ports[0].Resets >= resets && d.Ports[0].Link })
		vf.Heard()
		p.awaitJoin(before)
	}

	// While the PF is down, the other port goes on, and a flow can be added.
	p.Run(t, "ip link set eth0 down")
	p.Await(t, "the link to go down", func(d *status.Document) bool { return d.Ports[0].Resets > 0 && !d.Ports[0].Link })
	p.flows = []*flow{bystander}
	p.expectExact(p.sendTagged())
	p.flows = append(p.flows, before)
	p.add("during", 2, on(vf))
	p.reload()
	expect(t, "the link while the PF is down", p.Status(t).Ports[0].Link, false)
	p.Run(t, "ip link set eth0 up")
	awaitReturn(1)
	p.expectExact(p.sendTagged())

	for _, reset := range []string{"ip link set eth0 down; ip link set eth0 up", "ip link set eth0 mtu 2000"} {
		resets := p.Status(t).Ports[0].Resets
		p.Run(t, reset)
		awaitReturn(resets + 1)
		p.expectExact(p.sendTagged())
	}
	d := p.Status(t)
	expect(t, "the DMA mappings", d.Memseg.DMAEntries.Used, maps+1)
	expect(t, "the returns that were logged", p.logged("the port is back"), int(d.Ports[0].Resets))

	// The daemon must stop cleanly in the middle of a recovery.
	p.Run(t, "ip link set eth0 down")
	p.Await(t, "the link to go down", func(d *status.Document) bool { return !d.Ports[0].Link })
}

func testGroupLimit(t *testing.T, p *plant, vf *NIC) {
	const limit = 29
	p.Run(t, `ip link set eth0 up; until [ "$(cat /sys/class/net/eth0/carrier)" = 1 ]; do sleep 0.1; done`)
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
	p.expectExact(p.sendTagged())

	p.flows[0] = extra
	p.reload()
	p.expectExact(p.sendTagged())
}
