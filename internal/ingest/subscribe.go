package ingest

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/ingestd/ingestd/internal/network/ipstack"
)

// subscribe asks the network and the NICs for the packets of the flows that are on the air.
func (h *Host) subscribe() error {
	if !h.running {
		return nil
	}
	var errs []error
	for _, p := range h.ports {
		groups, cores := ipstack.Groups{}, map[netip.AddrPort]int{}
		for _, f := range h.flows {
			for i, leg := range f.plan.Stream.Legs {
				if f.ports[i] != p {
					continue
				}
				if cores[leg.Destination] = f.core; leg.Destination.Addr().IsMulticast() {
					groups.Add(leg.Destination.Addr(), leg.Sources)
				}
			}
		}
		if err := errors.Join(p.steer(cores), p.setGroups(groups)); err != nil {
			errs = append(errs, fmt.Errorf("port %q: %w", p.settings.Name, err))
		}
	}
	return errors.Join(errs...)
}
