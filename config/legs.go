package config

import (
	"fmt"
	"slices"
)

// assignPorts gives each of a flow's legs its port, out of those that the flow names.
// A leg whose twin is missing keeps the port that it would have had beside it.
func (c *Config) assignPorts(flow *Flow, named []string) error {
	const pair = 2
	stream := flow.Stream
	switch {
	case len(named) == 0 && len(c.Ports) > 1:
		return fmt.Errorf("there are several ports, so name one for each leg, like \"ports: [%s]\"", c.Ports[0].Name)
	case len(named) == 0:
		named = []string{c.Ports[0].Name}
	case len(named) > pair:
		return fmt.Errorf("it has %d ports, and a flow has at most %d legs: name one port for each leg", len(named), pair)
	}
	switch {
	case len(named) == 1:
		flow.Ports = slices.Repeat(named, len(stream.Legs))
	case len(stream.Legs) == pair:
		flow.Ports = named
	case stream.MissingLeg == 1:
		flow.Ports = named[1:]
	default:
		flow.Ports = named[:1]
		if stream.MissingLeg == 0 {
			stream.MissingLeg = pair
			stream.Warnings = append(stream.Warnings, fmt.Sprintf(
				"the SDP has one leg and the flow names two ports, so it is received on the first, %q, and is unprotected", named[0]))
		}
	}
	return nil
}
