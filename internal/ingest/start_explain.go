package ingest

import (
	"strings"

	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/machine"
)

// explainPorts adds what the host lacks for ports that could not be opened, in the doctor's words.
// It looks only after a failure, so a wrong guess can never keep a host from starting.
func explainPorts(err error, start dpdk.Options, ports ...*port) error {
	installed := dpdk.Installation(start.Extra)
	for _, p := range ports {
		err = machine.Explain(err, p.lacks(installed, start.Hugepages)...)
	}
	return explainStart(err, start)
}

func (p *port) lacks(installed *machine.DPDK, onHugepages bool) []*machine.Lack {
	address := p.settings.PCIAddress()
	switch {
	case p.settings.Interface != "":
		return []*machine.Lack{installed.InterfaceLack(p.settings.Driver)}
	case address == "":
		return []*machine.Lack{installed.VirtualLack(p.settings.Device)}
	}
	device := machine.PCI(address)
	lacks := []*machine.Lack{installed.PCILack(device, p.settings.Device)}
	if !device.KeepsKernelDriver() {
		lacks = append(lacks, machine.GroupLack(device, device.GroupMates()))
	}
	if onHugepages {
		lacks = append(lacks, machine.ReadNodePages(device.Node).Lack(address, uint64(p.options.MemoryMiB())<<20))
	}
	return lacks
}

// socketBytes is the most memory that DPDK's socket for an interface locks.
func (p *port) socketBytes(device string) uint64 {
	if strings.HasPrefix(device, "net_af_packet") {
		return machine.PacketSocketBytes(p.options.FrameRoom())
	}
	return uint64(p.options.MemoryMiB()) << 20
}
