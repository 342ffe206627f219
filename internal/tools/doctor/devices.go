package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/machine"
)

func (p port) isPCI() bool { return p.pci.Address != "" }

func (p port) isAbsent() bool { return p.isPCI() && !p.pci.Exists }

func (p port) needsVFIO() bool { return p.pci.Exists && !p.pci.Mellanox }

func (p port) lacks(stopsStart bool, lack *machine.Lack) []Finding {
	return failIf(stopsStart, lack.Fix, "port %s: %s", p.Name, lack.Cause)
}

func (f *facts) iommu() []Finding {
	const fix = "enable VT-d or AMD-Vi in the firmware, add intel_iommu=on iommu=pt to the kernel's command line, and reboot"
	needed := f.configured && slices.ContainsFunc(f.ports, port.needsVFIO)
	switch {
	case f.groups > 0:
		return ok("the IOMMU is on, with %d groups", f.groups)
	case !needed && slices.ContainsFunc(f.ports, port.isAbsent):
		return warn(fix, "the IOMMU is off, and the PCI device that was not found will need it, unless that is a Mellanox NIC")
	case f.configured && !needed:
		return ok("the IOMMU is off, and no port of this config needs it")
	}
	return failIf(needed, fix, "the IOMMU is off, and a NIC on vfio-pci needs it")
}

func (f *facts) iommuGroups() (findings []Finding) {
	for _, p := range f.ports {
		if p.needsVFIO() && p.pci.Group != "" && !p.pci.NoIOMMU {
			findings = append(findings, f.iommuGroup(p)...)
		}
	}
	return findings
}

func (f *facts) iommuGroup(p port) []Finding {
	if lack := machine.GroupLack(p.pci, p.mates); lack != nil {
		return p.lacks(f.configured, lack)
	}
	if p.pci.Driver == "vfio-pci" && p.groupErr != nil {
		return failIf(f.configured, "run as root, or as the user ingestd, to whom 70-ingestd-vfio.rules gives the group",
			"port %s: this user cannot open /dev/vfio/%s: %v", p.Name, p.pci.Group, p.groupErr)
	}
	return ok("port %s: VFIO can take IOMMU group %s", p.Name, p.pci.Group)
}

func (f *facts) drivers() (findings []Finding) {
	if len(f.ports) == 0 {
		return warn("run ingestd-bind vfio ADDRESS; an mlx5 NIC keeps its kernel driver, and a port with interface: needs no binding", "no NIC is bound to vfio-pci")
	}
	for _, p := range f.ports {
		// This comes beside any other fault, so that one run names all that must be installed and bound.
		if p.driverLack != nil {
			findings = append(findings, p.lacks(f.configured, p.driverLack)...)
		}
		switch {
		case p.isPCI():
			findings = append(findings, f.pciDriver(p)...)
		case p.Interface != "":
			findings = append(findings, f.kernelNIC(p)...)
		case p.captureErr != nil:
			findings = append(findings, fail("correct rx_pcap; a relative path starts at the daemon's working directory", "port %s: %v", p.Name, p.captureErr)...)
		case p.driverLack == nil && plan.KnowsDevice(p.Port):
			findings = append(findings, ok("port %s is a virtual device, which needs no binding", p.Name)...)
		}
	}
	return findings
}

const needsNetRaw = "run as root, or give the unit the capabilities in kernel-nic.conf"

func (f *facts) pciDriver(p port) []Finding {
	switch err := p.pci.Usable(); {
	case err != nil:
		cause, fix, _ := strings.Cut(err.Error(), ": ")
		return failIf(f.configured, fix, "port %s: %s", p.Name, cause)
	case !p.pci.KeepsKernelDriver():
		return ok("port %s: %s is bound to vfio-pci", p.Name, p.pci.Address)
	case !f.mayReadInterfaces:
		return warn(needsNetRaw, "port %s: %s needs CAP_NET_RAW and CAP_NET_ADMIN, and this process lacks one or both", p.Name, p.pci.Driver)
	}
	return ok("port %s: %s keeps its kernel driver, %s, as it should", p.Name, p.pci.Address, p.pci.Driver)
}

func (f *facts) kernelNIC(p port) []Finding {
	switch {
	case !p.nic.Exists:
		return fail("see ip link for its names", "port %s: this host has no interface %s", p.Name, p.Interface)
	case p.MTU > p.nic.MTU:
		return fail(fmt.Sprintf("run ip link set %s mtu %d", p.Interface, p.MTU), "port %s: mtu is %d, and the kernel has %d on %s", p.Name, p.MTU, p.nic.MTU, p.Interface)
	case !p.nic.Up:
		return warn(fmt.Sprintf("run ip link set %s up, and check the cable", p.Interface), "port %s: %s is down", p.Name, p.Interface)
	case p.nic.Mbps > 0 && p.bitRate > float64(p.nic.Mbps)*1e6:
		return warn("move flows to another port", "port %s: its flows are %.1f Gb/s, and the link of %s is %.1f Gb/s", p.Name, p.bitRate/1e9, p.Interface, float64(p.nic.Mbps)/1e3)
	case !f.mayReadInterfaces:
		return warn(needsNetRaw, "port %s: reading %s needs CAP_NET_RAW and CAP_NET_ADMIN, and this process lacks one or both", p.Name, p.Interface)
	}
	return ok("port %s: the kernel's %s is up", p.Name, p.Interface)
}
