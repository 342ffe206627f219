package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// PCIDevice is what sysfs says of a PCI function.
type PCIDevice struct {
	Address string
	Exists  bool
	// Driver is the kernel's driver, or "" if none is bound.
	Driver string
	// Group is the IOMMU group, or "" without one.
	Group   string
	NoIOMMU bool // VFIO's unsafe mode
	// Mellanox is true for that vendor's devices, whatever their driver is now.
	Mellanox bool
	Node     int // -1 if unknown
	// Vendor and Model are its PCI id.
	Vendor, Model uint16
	NotNIC        bool
}

const networkClass = "0x02"

func readID(path string) uint16 {
	id, _ := strconv.ParseUint(readText(path), 0, 16) // an absent device has none
	return uint16(id)
}

func linkName(path string) string {
	target, err := os.Readlink(path)
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}

// PCI describes the device at a full address such as 0000:3b:00.0.
func PCI(address string) PCIDevice {
	dir := filepath.Join("/sys/bus/pci/devices", address)
	_, err := os.Stat(dir)
	class := readText(dir + "/class")
	return PCIDevice{
		Vendor: readID(dir + "/vendor"), Model: readID(dir + "/device"),
		NotNIC:  class != "" && !strings.HasPrefix(class, networkClass),
		Address: address, Exists: err == nil,
		Driver: linkName(dir + "/driver"), Group: linkName(dir + "/iommu_group"),
		Mellanox: readText(dir+"/vendor") == "0x15b3",
		NoIOMMU:  readText(dir+"/iommu_group/name") == "vfio-noiommu", Node: readNumber(dir+"/numa_node", -1),
	}
}

// KeepsKernelDriver is true for devices that DPDK drives beside the kernel.
func (d PCIDevice) KeepsKernelDriver() bool { return strings.HasPrefix(d.Driver, "mlx") }

// Usable says why DPDK could not receive from the device into a ring.
func (d PCIDevice) Usable() error {
	const bind = "bind it with ingestd-bind vfio "
	switch {
	case !d.Exists:
		return fmt.Errorf("this host has no PCI device %s: see lspci -D for its addresses", d.Address)
	case d.KeepsKernelDriver():
		return nil
	case d.Mellanox:
		return fmt.Errorf("%s is a Mellanox NIC, which DPDK drives through its kernel driver: give it back with ingestd-bind kernel %[1]s", d.Address)
	case d.NoIOMMU:
		return fmt.Errorf("%s is on VFIO in no-IOMMU mode, which needs physical addresses (IOVA as PA) and is not supported: enable the IOMMU (intel_iommu=on), or use the NIC through interface: in the config", d.Address)
	case d.Group == "":
		return fmt.Errorf("%s is behind no IOMMU, and physical addresses (IOVA as PA) are not supported: enable the IOMMU in the firmware and the kernel (intel_iommu=on), or use the NIC through interface: in the config", d.Address)
	case strings.Contains(d.Driver, "uio"):
		return fmt.Errorf("%s is bound to %s, which needs physical addresses (IOVA as PA) and is not supported: %s%s", d.Address, d.Driver, bind, d.Address)
	case d.Driver == "":
		return fmt.Errorf("%s has no driver: %s%s", d.Address, bind, d.Address)
	case d.Driver != "vfio-pci":
		return fmt.Errorf("%s is bound to the kernel's %s: %s%s, or use it through interface: in the config", d.Address, d.Driver, bind, d.Address)
	}
	return nil
}
