package machine

import (
	"slices"
	"strings"
)

func (d driver) takes(device PCIDevice, arguments string) bool {
	const anyID = 0xffff
	if d.Name == "net_ice_dcf" && !strings.Contains(arguments, "cap=dcf") {
		return false // it lists the E810's VF, and leaves it to iavf
	}
	return slices.ContainsFunc(d.IDs, func(id [4]uint16) bool {
		return id[0] == device.Vendor && (id[1] == device.Model || id[1] == anyID)
	})
}

func (d *DPDK) has(name string) bool {
	return slices.ContainsFunc(d.drivers, func(found driver) bool { return found.Name == name })
}

// install says how to get a driver's library, such as "ice".
func (d *DPDK) install(library string) string {
	name := "librte-net-" + strings.ReplaceAll(library, "_", "-")
	if d.abi == "" {
		return "install the package that has librte_net_" + library + ".so"
	}
	if last := name[len(name)-1]; last >= '0' && last <= '9' {
		name += "-"
	}
	return "install the package " + name + d.abi
}

// PCILack says what DPDK lacks to drive a NIC. arguments is the port's device, with what follows the address.
func (d *DPDK) PCILack(device PCIDevice, arguments string) *Lack {
	if len(d.drivers) == 0 || !device.Exists {
		return nil
	}
	if device.NotNIC {
		return lack("see ingestd-bind list for the NICs' addresses", "%s is not a network device", device.Address)
	}
	library := libraryFor(device)
	switch at := slices.IndexFunc(d.drivers, func(found driver) bool { return found.takes(device, arguments) }); {
	case at >= 0 && d.drivers[at].Name == "net_ice":
		return d.ddpLack(device, arguments)
	case at >= 0:
		return nil
	case library != "" && !d.has("net_"+library) && !d.has(library+"_eth"):
		return lack(d.install(library), "%s needs DPDK's %s driver, which is not installed", device.Address, library)
	}
	return lack("install the NIC's librte-net package or a newer DPDK, or use the NIC through interface: in the config",
		"none of DPDK's installed drivers knows %s, whose id is %04x:%04x", device.Address, device.Vendor, device.Model)
}

// virtualLibraries gives the library of each usual virtual device.
var virtualLibraries = map[string]string{
	"net_af_packet": "af_packet", "net_af_xdp": "af_xdp", "net_bonding": "bond", "net_failsafe": "failsafe", "net_memif": "memif",
	"net_null": "null", "net_pcap": "pcap", "net_tap": "tap", "net_tun": "tap", "net_vhost": "vhost", "net_virtio_user": "virtio",
}

// VirtualLack says what DPDK lacks for a virtual device, such as "net_pcap0,rx_pcap=in.pcap".
func (d *DPDK) VirtualLack(device string) *Lack {
	name, _, _ := strings.Cut(device, ",")
	// DPDK also takes these older names.
	full := strings.NewReplacer("eth_bond", "net_bonding", "eth_", "net_").Replace(name)
	if strings.HasPrefix(full, "virtio_user") {
		full = "net_" + full
	}
	installed := slices.ContainsFunc(d.drivers, func(found driver) bool { return strings.HasPrefix(full, found.Name) })
	if len(d.drivers) == 0 || installed || !strings.HasPrefix(full, "net_") {
		return nil
	}
	for prefix, library := range virtualLibraries {
		if strings.HasPrefix(full, prefix) {
			return lack(d.install(library), "DPDK's %s driver is not installed", prefix)
		}
	}
	return lack("correct the name, or install its librte-net package", "none of DPDK's installed drivers makes a device called %s", name)
}

// InterfaceLack says what DPDK lacks to read a kernel NIC with a port's driver setting.
func (d *DPDK) InterfaceLack(driver string) *Lack {
	if driver == "af_xdp" {
		return d.VirtualLack("net_af_xdp")
	}
	return d.VirtualLack("net_af_packet") // which "auto" falls back to
}
