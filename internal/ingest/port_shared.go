package ingest

import (
	"cmp"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/network/kernelnic"
)

// shareWithKernel prepares a device, such as mlx5, whose kernel interface keeps all traffic but the flows.
func (p *port) shareWithKernel() error {
	const unheard = "so the port cannot answer the switch's IGMP queries, and only repeats its joins"
	p.member = nil
	if p.InterfaceIndex() == 0 {
		p.log.Warn("the driver names no kernel interface, " + unheard)
		return nil
	}
	shared, err := kernelnic.ReadShared(p.InterfaceIndex(), p.settings.VLAN)
	if err != nil {
		return err
	}
	// The driver gives the interface whatever MTU it is configured with.
	p.options.MTU = cmp.Or(p.settings.MTU, shared.MTU)
	if p.options.MTU < shared.MTU {
		p.log.Warn("mtu lowers the MTU of the kernel's interface; remove it from the config to leave that alone",
			zap.String("interface", shared.Name), zap.Int("from", shared.MTU), zap.Int("to", p.options.MTU))
	}
	if shared.Host == nil {
		p.log.Warn(fmt.Sprintf("the kernel has no interface for VLAN %d, %s; run \"ip link add link %s name vlan%[1]d up type vlan id %[1]d\", and restart ingestd",
			p.settings.VLAN, unheard, shared.Name))
		return nil
	}
	if address := p.settings.Address; address.IsValid() && !slices.Contains(shared.Addresses, address.Addr()) {
		p.log.Warn(fmt.Sprintf("the kernel answers ARP and ping on this NIC, and lacks the port's address; run \"ip address add %s dev %s\"",
			address, shared.Host.Name))
	}
	p.member = kernelnic.NewMember(shared.Host)
	return nil
}
