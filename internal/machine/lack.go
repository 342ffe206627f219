package machine

import (
	"fmt"
	"slices"
	"strings"
)

// Lack is something that a start needs, and the host does not have.
// The doctor and the start's errors both give it, so they name the same fix.
type Lack struct{ Cause, Fix string }

func (l *Lack) String() string { return l.Cause + ": " + l.Fix }

func lack(fix, cause string, args ...any) *Lack {
	return &Lack{Cause: fmt.Sprintf(cause, args...), Fix: fix}
}

// Explain adds to an error each lack that is not nil.
func Explain(err error, lacks ...*Lack) error {
	for _, l := range lacks {
		if err != nil && l != nil {
			err = fmt.Errorf("%w; %s", err, l)
		}
	}
	return err
}

// Size writes bytes in MiB, rounded up, or in KiB where that would hide a small limit.
func Size(bytes uint64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d KiB", bytes>>10)
	}
	return fmt.Sprintf("%d MiB", (bytes-1)>>20+1)
}

// GroupLack names every device that keeps VFIO from taking an IOMMU group.
func GroupLack(device PCIDevice, mates []PCIDevice) *Lack {
	var holders, commands []string
	bindable := true
	for _, mate := range mates {
		// VFIO takes a group only if no kernel driver could do DMA from within it.
		if mate.hasNoKernelDMA() {
			continue
		}
		holders = append(holders, fmt.Sprintf("%s (%s)", mate.Address, mate.Driver))
		commands = append(commands, "ingestd-bind vfio "+mate.Address)
		bindable = bindable && !mate.NotNIC && !mate.Mellanox
	}
	if len(holders) == 0 {
		return nil
	}
	fix := "move the NIC to a slot with a group of its own, or use it through interface: in the config"
	if bindable {
		fix = fmt.Sprintf("run %s; or %s", strings.Join(commands, " && "), fix)
	}
	return lack(fix, "%s shares IOMMU group %s with devices that the kernel drives, %s", device.Address, device.Group, strings.Join(holders, ", "))
}

// hasNoKernelDMA is true for a device that may share an IOMMU group with one on vfio-pci.
func (d PCIDevice) hasNoKernelDMA() bool {
	return slices.Contains([]string{"", "pci-stub", "pcieport"}, d.Driver) || strings.Contains(d.Driver, "vfio")
}
