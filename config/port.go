package config

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingestd/ingestd/internal/textfile"
)

var (
	pciAddress    = regexp.MustCompile(`^(?i)([0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
	interfaceName = regexp.MustCompile(`^[^/:,=\s]{1,15}$`)
)

// Port is a network attachment. It has either Device or Interface.
type Port struct {
	Name string
	// Device is a DPDK device string. A PCI address in it is in its full, lower-case form.
	Device string
	// Interface is a kernel NIC, and Driver how to read it: "auto", "af_xdp" or "af_packet".
	Interface, Driver string
	// Address is the source of IGMP reports, and of ARP and ping replies. It may be unset.
	Address   netip.Prefix
	VLAN, MTU int
	// PTPTap is an existing TAP device to relay PTP to, or "".
	PTPTap string
}

// PCIAddress returns the port's PCI address, or "" if it is not a PCI device.
func (p Port) PCIAddress() string {
	if name, _, _ := strings.Cut(p.Device, ","); pciAddress.MatchString(name) {
		return name
	}
	return ""
}

func (c *Config) readPort(node *yaml.Node) error {
	p := Port{Driver: "auto"}
	err := mapping(node, "a port", map[string]reader{
		"name":      scalar(name(&p.Name)),
		"device":    scalar(plainText(&p.Device)),
		"interface": scalar(plainText(&p.Interface)),
		"driver":    scalar(choice(&p.Driver, "auto", "af_xdp", "af_packet")),
		"address":   scalar(p.setAddress),
		"vlan":      scalar(number(&p.VLAN, 1, 4094)),
		"mtu":       scalar(number(&p.MTU, 576, 16000)),
		"ptp_tap":   scalar(p.setPTPTap),
	})
	switch {
	case err != nil:
		return err
	case p.Name == "":
		return errorAt(node, "a port needs a name")
	case (p.Device == "") == (p.Interface == ""):
		return errorAt(node, "port %q needs either device (a DPDK device) or interface (a kernel NIC), and not both", p.Name)
	case p.Interface != "" && !interfaceName.MatchString(p.Interface):
		return errorAt(node, "port %q: %s is not the name of an interface, like eth2", p.Name, textfile.Excerpt(p.Interface))
	case p.Device != "" && p.Driver != "auto":
		return errorAt(node, "port %q: driver goes with interface, not with device", p.Name)
	case p.PTPTap != "" && !p.Address.IsValid():
		return errorAt(node, "port %q: ptp_tap needs address, from which the delay requests are sent", p.Name)
	}
	if short := p.PCIAddress(); short != "" {
		full := strings.ToLower(short)
		if strings.Count(full, ":") == 1 {
			full = "0000:" + full
		}
		p.Device = full + p.Device[len(short):]
	}
	for _, other := range c.Ports {
		if other.Name == p.Name {
			return errorAt(node, "two ports have the name %q: give each its own", p.Name)
		}
		if other.hardware() == p.hardware() {
			return errorAt(node, "the ports %q and %q are both %s: describe it once, and let both legs use it", other.Name, p.Name, p.hardware())
		}
		if p.PTPTap != "" && other.PTPTap == p.PTPTap {
			return errorAt(node, "the ports %q and %q both have the ptp_tap %s: give each its own", other.Name, p.Name, p.PTPTap)
		}
	}
	c.Ports = append(c.Ports, p)
	return nil
}

func (p Port) hardware() string {
	name, _, _ := strings.Cut(p.Device+p.Interface, ",")
	return name
}

func (p *Port) setAddress(text string) (err error) {
	prefix := text
	if !strings.Contains(text, "/") {
		prefix += "/32"
	}
	p.Address, err = netip.ParsePrefix(prefix)
	if address := p.Address.Addr(); err != nil || !address.Is4() || address.IsMulticast() || address.IsUnspecified() {
		return fmt.Errorf("%s is not a host's IPv4 address like 192.0.2.10/24", textfile.Excerpt(text))
	}
	return nil
}
