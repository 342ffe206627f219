package switchboard

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	pair = 2
	// usualPayloadType is for a flow that has a format, and has never had an SDP.
	usualPayloadType = 96
)

// legPorts names the port of each leg that a flow shows.
func legPorts(f config.Flow) []string {
	isPair := f.Stream != nil && (len(f.Stream.Legs) == pair || f.Stream.MissingLeg != 0)
	if isPair && len(f.NamedPorts) == 1 {
		return slices.Repeat(f.NamedPorts, pair)
	}
	return f.NamedPorts
}

// legsOf lists a stream's legs, each in its place: a first leg that is missing is disabled.
func legsOf(stream *sdp.Stream) (legs []Leg) {
	if stream.MissingLeg == 1 {
		legs = append(legs, Leg{})
	}
	for _, described := range stream.Legs {
		leg := Leg{Enabled: true, Destination: described.Destination.Addr(), Port: described.Destination.Port()}
		if len(described.Sources) > 0 {
			leg.Source = described.Sources[0]
		}
		legs = append(legs, leg)
	}
	return legs
}

// fitLegs returns a count of legs. If that is one of a pair, it is the first that is enabled.
func fitLegs(legs []Leg, count int) []Leg {
	if len(legs) > count && !legs[0].Enabled && legs[1].Enabled {
		legs = legs[1:]
	}
	fitted := make([]Leg, count)
	copy(fitted, legs)
	return fitted
}

func (leg Leg) check() error {
	switch destination, source := leg.Destination, leg.Source; {
	case leg.Port == 0:
		return errors.New("its UDP port is 0: give one from 1 to 65535")
	case destination.IsValid() && (!destination.Is4() || destination.IsUnspecified()):
		return fmt.Errorf("its destination %q is no IPv4 group or address", destination)
	case source.IsValid() && (!source.Is4() || source.IsUnspecified() || source.IsMulticast()):
		return fmt.Errorf("its source %q is not a sender's IPv4 address", source)
	}
	return nil
}

// withLegs returns a flow with a connection's legs in place of those of its SDP.
func withLegs(f config.Flow, c Connection, ports []Port) (config.Flow, error) {
	if len(c.Legs) > pair {
		return f, fmt.Errorf("the connection has %d legs, and the limit is %d", len(c.Legs), pair)
	}
	described := f.Stream
	stream := *described
	stream.Legs = nil
	stream.MissingLeg = 0
	f.Stream = &stream
	f.Ports = nil
	for i, leg := range c.Legs {
		if !c.Enabled || !leg.Enabled {
			continue
		}
		if err := leg.check(); err != nil {
			return f, fmt.Errorf("leg %d: %w", i+1, err)
		}
		port := ports[min(i, len(ports)-1)]
		leg.Destination = cmp.Or(leg.Destination, port.Address)
		repeatsFirst := i > 0 && slices.Equal(f.Ports, []string{port.Name}) && c.Legs[0] == c.Legs[i]
		if !leg.Destination.IsValid() || repeatsFirst {
			continue
		}
		stream.Legs = append(stream.Legs, leg.over(describedLeg(described, i, leg)))
		f.Ports = append(f.Ports, port.Name)
		stream.MissingLeg = pair - i
	}
	if len(stream.Legs) != 1 || len(ports) != pair {
		stream.MissingLeg = 0
	}
	if len(stream.Legs) == 0 {
		stream.Warnings = nil
		stream.Skipped = nil
	}
	return f, nil
}

// describedLeg is the leg of an SDP that goes with the leg in some place, from 0.
func describedLeg(stream *sdp.Stream, place int, leg Leg) sdp.Leg {
	if len(stream.Legs) == 0 {
		return sdp.Leg{PayloadType: usualPayloadType}
	}
	inPlace := stream.Legs[min(place, len(stream.Legs)-1)]
	// A controller may have crossed the legs over.
	for _, described := range slices.Concat([]sdp.Leg{inPlace}, stream.Legs) {
		if described.Destination == netip.AddrPortFrom(leg.Destination, leg.Port) {
			return described
		}
	}
	return inPlace
}

// over returns an SDP's leg with the leg's addresses. A leg has room for one source, so the SDP's first stands for all of them.
func (leg Leg) over(described sdp.Leg) sdp.Leg {
	destination := netip.AddrPortFrom(leg.Destination, leg.Port)
	switch {
	case !leg.Source.IsValid():
		described.Sources = nil
	case destination != described.Destination || slices.Index(described.Sources, leg.Source) != 0:
		described.Sources = []netip.Addr{leg.Source}
	}
	described.Destination = destination
	return described
}
