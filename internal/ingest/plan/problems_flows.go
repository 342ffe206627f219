package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// sourceSpecific is the range in which routers forward a group only for a join that names its source (RFC 4607).
var sourceSpecific = netip.MustParsePrefix("232.0.0.0/8")

// reception is one leg of a flow, on its port.
type reception struct {
	sdp.Leg
	flow *config.Flow
	port config.Port
}

func receptions(c *config.Config) (all []reception) {
	for i := range c.Flows {
		flow := &c.Flows[i]
		if flow.Stream == nil || len(flow.Ports) < len(flow.Stream.Legs) {
			continue
		}
		for leg, name := range flow.Ports[:len(flow.Stream.Legs)] {
			if at := slices.IndexFunc(c.Ports, func(p config.Port) bool { return p.Name == name }); at >= 0 {
				all = append(all, reception{flow.Stream.Legs[leg], flow, c.Ports[at]})
			}
		}
	}
	return all
}

func flowProblems(c *config.Config) (problems []Problem) {
	all := receptions(c)
	for i, r := range all {
		problems = slices.Concat(problems, r.destinationProblems(c.Ports), r.sourceProblems(c.Ports), r.clashes(all[:i]))
	}
	return slices.Compact(problems)
}

// onWire is false for a port that no sender has to reach, such as one that reads a capture.
func (r reception) onWire() bool {
	return !strings.Contains(r.port.Device, "rx_pcap=")
}

func (r reception) destinationProblems(ports []config.Port) []Problem {
	destination := r.Destination.Addr()
	own := r.port.Address.Addr()
	switch {
	case !r.onWire():
		return nil
	case sourceSpecific.Contains(destination) && len(r.Sources) == 0:
		return problem("add the sender's a=source-filter line to the SDP",
			"flow %q names no source for %s, and routers forward a group in 232/8 only from a named source", r.flow.Name, destination)
	case destination.IsMulticast() || destination == own:
		return nil
	}
	if owner := slices.IndexFunc(ports, func(p config.Port) bool { return p.Address.Addr() == destination }); owner >= 0 {
		return problem("correct the flow's ports",
			"flow %q is sent to %s, the address of port %q, but is received on port %q", r.flow.Name, destination, ports[owner].Name, r.port.Name)
	}
	switch {
	case own.IsValid():
		return problem(fmt.Sprintf("have the sender send to %s and use its new SDP, or change the port's address", own),
			"flow %q is sent by unicast to %s, but port %q has the address %s", r.flow.Name, destination, r.port.Name, own)
	case r.port.Device != "":
		return problem(fmt.Sprintf("give the port address: %s", destination),
			"flow %q is sent by unicast to %s, but port %q has no address, so it does not answer the sender's ARP", r.flow.Name, destination, r.port.Name)
	}
	return nil // an interface has the kernel's addresses, which the config does not show
}

func (r reception) sourceProblems(ports []config.Port) []Problem {
	own := r.port.Address
	if !r.onWire() || !own.IsValid() || own.Addr().IsLoopback() {
		return nil
	}
	if slices.Contains(r.Sources, own.Addr()) {
		return problem("give the port an address that no other host has",
			"port %q has the address %s, which is that of the sender of flow %q", r.port.Name, own.Addr(), r.flow.Name)
	}
	if len(r.Sources) != 1 || own.IsSingleIP() || own.Contains(r.Sources[0]) || !r.Destination.Addr().IsMulticast() {
		return nil
	}
	if near := slices.IndexFunc(ports, func(p config.Port) bool { return p.Address.Contains(r.Sources[0]) }); near >= 0 {
		return problem("unless a router joins the two networks, correct the flow's ports",
			"flow %q takes %s on port %q, but its sender, %s, is on the network of port %q",
			r.flow.Name, r.Destination.Addr(), r.port.Name, r.Sources[0], ports[near].Name)
	}
	return nil
}

// clashes finds an earlier flow that takes the same packets for another stream.
func (r reception) clashes(earlier []reception) []Problem {
	for _, other := range earlier {
		if other.flow == r.flow || other.port.Name != r.port.Name || !overlap(other.Leg, r.Leg) {
			continue
		}
		if describe(other.flow.Stream) != describe(r.flow.Stream) && other.PayloadType == r.PayloadType {
			return problem("use each sender's current SDP",
				"the flows %q and %q both take %s on port %q, but their SDPs give different formats", other.flow.Name, r.flow.Name, r.Destination, r.port.Name)
		}
	}
	return nil
}
