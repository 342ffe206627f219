package plan

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/config"
)

// Problem is something in a config that is well formed, and yet cannot work as it is written.
type Problem struct {
	Cause, Fix string
	// StopsStart is true if the daemon would not start. With the others it runs, and may receive nothing.
	StopsStart bool
}

// Warnings says each of a config's Problems in one line, with its fix.
func Warnings(c *config.Config) []string {
	var lines []string
	for _, problem := range Problems(c) {
		lines = append(lines, problem.Cause+": "+problem.Fix)
	}
	return lines
}

// Problems looks at the config alone, so it gives the same answer on every host.
func Problems(c *config.Config) []Problem {
	var problems []Problem
	for i, port := range c.Ports {
		problems = append(problems, deviceProblems(port)...)
		problems = append(problems, addressProblems(port, c.Ports[:i])...)
	}
	problems = append(problems, listenerProblems("metrics", c.Metrics, c.Ports)...)
	problems = append(problems, listenerProblems("web", c.Web, c.Ports)...)
	if c.NMOS != nil {
		problems = append(problems, listenerProblems("nmos", c.NMOS.Listen, c.Ports)...)
	}
	return append(problems, flowProblems(c)...)
}

func problem(fix, cause string, args ...any) []Problem {
	return []Problem{{Cause: fmt.Sprintf(cause, args...), Fix: fix}}
}

func fatal(fix, cause string, args ...any) []Problem {
	return []Problem{{Cause: fmt.Sprintf(cause, args...), Fix: fix, StopsStart: true}}
}

var (
	// dpdkDevice matches a virtual device, a device with its bus named, a VMBus id and a PCI device's further ports.
	dpdkDevice = regexp.MustCompile(`^(net_|eth_|virtio_user|mlx5_core\.|(bus|class|driver)=|(vdev|pci|vmbus|auxiliary):|[[:xdigit:]]{8}-|[[:xdigit:]:.]+_)`)
	nearlyPCI  = regexp.MustCompile(`^[[:xdigit:]]+([:.-][[:xdigit:]]*)+$`)
)

// maxXDPMTU is what fits in the one page that AF_XDP gives a frame.
const maxXDPMTU = 3498

// KnowsDevice reports whether a port's device is written in a form that DPDK takes.
func KnowsDevice(port config.Port) bool {
	return port.PCIAddress() != "" || dpdkDevice.MatchString(port.Device)
}

func deviceProblems(port config.Port) []Problem {
	name, _, _ := strings.Cut(port.Device, ",")
	switch {
	case strings.HasPrefix(port.Interface, "net_"):
		return problem("unless the kernel has a NIC of that name, write device: "+port.Interface,
			"port %q has the interface %s, which looks like a DPDK device", port.Name, port.Interface)
	case port.Driver == "af_xdp" && port.MTU > maxXDPMTU:
		return problem("set driver: af_packet, or lower mtu",
			"port %q has mtu %d, and AF_XDP takes at most %d", port.Name, port.MTU, maxXDPMTU)
	case name == "" || KnowsDevice(port):
		return nil
	case nearlyPCI.MatchString(name):
		return fatal("write it as lspci -D does, like 0000:3b:00.0",
			"port %q has the device %s, which is not a whole PCI address", port.Name, name)
	}
	return fatal(fmt.Sprintf("for a kernel NIC write interface: %s, or else give a PCI address like 0000:3b:00.0", name),
		"port %q has the device %s, which is neither a PCI address nor a DPDK virtual device", port.Name, name)
}

func addressProblems(port config.Port, earlier []config.Port) []Problem {
	if !port.Address.IsValid() {
		return nil
	}
	address := port.Address.Addr()
	twin := slices.IndexFunc(earlier, func(other config.Port) bool { return other.Address.Addr() == address })
	if twin >= 0 {
		return problem("give each port its own address",
			"the ports %q and %q have the same address, %s, so on one network both would answer ARP for it", earlier[twin].Name, port.Name, address)
	}
	const smallestWithBroadcast = 30
	isNetwork := address == port.Address.Masked().Addr()
	isBroadcast := !port.Address.Contains(address.Next())
	if port.Address.Bits() <= smallestWithBroadcast && (isNetwork || isBroadcast) {
		return problem("give the port a host's address in that network",
			"port %q has the address %s, which is its network's own or its broadcast address", port.Name, port.Address)
	}
	return nil
}

func listenerProblems(key, address string, ports []config.Port) []Problem {
	listen, err := netip.ParseAddrPort(address)
	if err != nil || listen.Addr().IsLoopback() {
		return nil
	}
	for _, port := range ports {
		if port.Device != "" && port.Address.Addr() == listen.Addr() {
			return problem("use an address that the kernel has, such as that of the management NIC",
				"%s listens on %s, the address of port %q, where ingestd answers only ARP and ping", key, listen.Addr(), port.Name)
		}
	}
	return nil
}
