package ingest

import (
	"net"
	"net/netip"
)

// PortAddress is how the network knows a port.
type PortAddress struct {
	Name string
	MAC  net.HardwareAddr
	// Address is the config's, or else the kernel's on the port's interface. It is unset if there is neither.
	Address netip.Addr
}

// Ports lists the ports' addresses. Call it before the ports start: one that recovers from a reset cannot be asked.
func (h *Host) Ports() (addresses []PortAddress) {
	for _, p := range h.ports {
		known := PortAddress{Name: p.settings.Name, MAC: p.MAC(), Address: p.settings.Address.Addr()}
		if p.kernel != nil && len(p.kernel.HardwareAddr) == len(known.MAC) {
			known.MAC = p.kernel.HardwareAddr
		}
		if p.kernel != nil && len(p.kernel.Addresses) > 0 && !known.Address.IsValid() {
			known.Address = p.kernel.Addresses[0]
		}
		addresses = append(addresses, known)
	}
	return addresses
}
