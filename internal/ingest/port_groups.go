package ingest

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/network/ipstack"
	"github.com/ingestd/ingestd/internal/network/ptp"
)

// setGroups opens the device's filter to some groups, then joins exactly those.
func (p *port) setGroups(groups ipstack.Groups) error {
	p.filtering.Lock()
	defer p.filtering.Unlock()
	before := p.whyGroupsMayFail()
	p.mutex.Lock()
	p.groups = p.withOwnGroups(groups)
	err := p.applyGroups()
	p.mutex.Unlock()
	if warning := p.whyGroupsMayFail(); warning != before && warning != "" {
		p.log.Warn(warning)
	}
	return err
}

// withOwnGroups adds what the port itself listens to.
func (p *port) withOwnGroups(groups ipstack.Groups) ipstack.Groups {
	if p.ptp == nil {
		return groups
	}
	all := ipstack.Groups{}
	maps.Copy(all, groups)
	all.Add(ptp.Group, nil)
	return all
}

func (p *port) applyGroups() error {
	if p.member != nil {
		return p.member.Set(p.groups)
	}
	err := p.applyFilter()
	if p.agent != nil {
		p.agent.SetGroups(p.groups, time.Now())
	}
	return err
}

func (p *port) applyFilter() error {
	if p.recovering {
		return nil
	}
	p.groupsWarning = ""
	if p.kernel != nil {
		if limit := p.groupLimitLocked(); limit > 0 && len(p.groups) > limit {
			p.groupsWarning = p.describeLimit(limit, "some")
		}
		return p.kernel.SetMulticast(p.groups.MACs())
	}
	doubtful, err := p.SetMulticast(p.groups.MACs())
	if left := groupsAt(doubtful, p.groups); len(left) > 0 {
		p.groupsWarning = p.describeLimit(len(p.groups)-len(left), nameSome(left))
	}
	return err
}

// groupsAt lists the groups that have one of some Ethernet addresses.
func groupsAt(addresses []net.HardwareAddr, groups ipstack.Groups) (names []string) {
	for _, group := range slices.SortedFunc(maps.Keys(groups), netip.Addr.Compare) {
		own := ipstack.GroupMAC(group)
		if slices.ContainsFunc(addresses, func(address net.HardwareAddr) bool { return slices.Equal(address, own) }) {
			names = append(names, group.String())
		}
	}
	return names
}

func nameSome(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func (p *port) describeLimit(limit int, which string) string {
	fix := `Run "ip link set PF vf NUMBER trust on" on its physical function, or move flows to another port.`
	if p.Driver() == "net_e1000_igb_vf" || p.kernel != nil && p.kernel.Driver == "igbvf" {
		fix = "Move flows to another virtual function, or use the physical one."
	}
	return fmt.Sprintf("The port %s is a virtual function with room for %d groups, and has joined %d, so %s may get nothing. %s",
		p.settings.Name, limit, len(p.groups), which, fix)
}

// whyGroupsMayFail says in whole sentences that the port has joined more groups than its NIC lets in, or is empty.
func (p *port) whyGroupsMayFail() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.groupsWarning
}

// rejoin tells the switch of every group again, since it forgets them when the link goes down.
func (p *port) rejoin(now time.Time) {
	p.agent.LinkUp(now)
	if p.member == nil {
		return
	}
	// The kernel would wait for the next query.
	if err := errors.Join(p.member.Set(nil), p.member.Set(p.groups)); err != nil {
		p.log.Error("the port's groups could not be joined again", zap.Error(err))
	}
}

// reportGroups tells the switch of every group again, without leaving any. The kernel offers no way to do that.
func (p *port) reportGroups() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.agent != nil && p.member == nil {
		p.agent.LinkUp(time.Now())
	}
}

// admitVLAN only warns, because a VF whose PF does the tagging is refused and still receives.
func (p *port) admitVLAN() {
	if err := p.SetVLANFilter(); err != nil {
		p.log.Warn("the NIC did not accept the port's VLAN, so tagged frames may not arrive; if the physical function gives this port a VLAN, remove vlan from the config", zap.Error(err))
	}
}
