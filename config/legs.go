package config

import (
	"fmt"
	"slices"

	"github.com/ingestd/ingestd/internal/textfile"
)

const pair = 2

func (c *Config) checkPortName(name string) error {
	var names []string
	for _, port := range c.Ports {
		names = append(names, port.Name)
	}
	if !slices.Contains(names, name) {
		return fmt.Errorf("there is no port %s: the ports are %q", textfile.Excerpt(name), names)
	}
	return nil
}

// namePorts gives a flow that names no port the only one.
func (c *Config) namePorts(flow *Flow) error {
	switch named := len(flow.NamedPorts); {
	case named == 0 && len(c.Ports) > 1:
		return fmt.Errorf("there are several ports, so name one for each leg, like \"ports: [%s]\"", c.Ports[0].Name)
	case named == 0:
		flow.NamedPorts = []string{c.Ports[0].Name}
	case named > pair:
		return fmt.Errorf("it has %d ports, and a flow has at most %d legs: name one port for each leg", named, pair)
	}
	return nil
}

// assignPorts gives each of a flow's legs its port, out of those that the flow names.
// A leg whose twin is missing keeps the port that it would have had beside it.
func (f *Flow) assignPorts() {
	stream := f.Stream
	named := slices.Clone(f.NamedPorts)
	switch {
	case len(stream.Legs) == 0 || len(named) == 0:
		f.Ports = nil
	case len(named) == 1:
		f.Ports = slices.Repeat(named, len(stream.Legs))
	case len(stream.Legs) == pair:
		f.Ports = named
	case stream.MissingLeg == 1:
		f.Ports = named[1:]
	default:
		f.Ports = named[:1]
		if stream.MissingLeg == 0 {
			stream.MissingLeg = pair
			stream.Warnings = append(stream.Warnings, fmt.Sprintf(
				"the SDP has one leg and the flow names two ports, so it is received on the first, %q, and is unprotected", named[0]))
		}
	}
}
