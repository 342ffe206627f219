package connection

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/netip"
	"slices"

	"github.com/ingestd/ingestd/internal/daemon/nmos/tai"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
)

// defaultPort is what IS-05 makes of auto.
const defaultPort = 5004

// The parameters of an RTP receiver.
const (
	sourceIP        = "source_ip"
	multicastIP     = "multicast_ip"
	interfaceIP     = "interface_ip"
	destinationPort = "destination_port"
	rtpEnabled      = "rtp_enabled"
)

var receiverForm = form{
	peerKey: "sender_id",
	hasFile: true,
	parameters: map[string]func(any) (any, error){
		sourceIP:        readSource,
		multicastIP:     readGroup,
		interfaceIP:     readInterface,
		destinationPort: readPort,
		rtpEnabled:      readSwitch,
	},
}

// address is unset for anything but an IPv4 address.
func address(value any) netip.Addr {
	text, _ := value.(string)
	if parsed, err := netip.ParseAddr(text); err == nil && parsed.Is4() {
		return parsed
	}
	return netip.Addr{}
}

// isUnset takes 0.0.0.0 as null, which is what a controller means by it.
func isUnset(value any) bool { return value == nil || address(value).IsUnspecified() }

func isUnicast(a netip.Addr) bool { return a.IsValid() && !a.IsMulticast() }

func readSource(value any) (any, error) {
	if isUnset(value) {
		return nil, nil
	}
	if !isUnicast(address(value)) {
		return nil, errors.New("must be the sender's IPv4 address, or null")
	}
	return value, nil
}

func readGroup(value any) (any, error) {
	if isUnset(value) {
		return nil, nil
	}
	if !address(value).IsMulticast() {
		return nil, errors.New("must be an IPv4 multicast group, or null for unicast")
	}
	return value, nil
}

func readInterface(value any) (any, error) {
	if value != auto && !isUnicast(address(value)) {
		return nil, errors.New("must be the port's IPv4 address, or auto")
	}
	return value, nil
}

func readPort(value any) (any, error) {
	if value == auto {
		return value, nil
	}
	port, _ := value.(float64)
	if port < 1 || port > math.MaxUint16 || port != math.Trunc(port) {
		return nil, errors.New("must be a number from 1 to 65535, or auto")
	}
	return int(port), nil
}

func readSwitch(value any) (any, error) {
	if _, ok := value.(bool); !ok {
		return nil, errors.New("must be true or false")
	}
	return value, nil
}

// receivers is the side of the API that switches the flows' sources.
type receivers struct{ board Board }

// details is stored with a connection.
type details struct {
	// Due is the time that a scheduled activation was promised for.
	Due tai.Time `json:"due"`
}

func (receivers) has(switchboard.Receiver) bool { return true }

// constraints leaves the interface free on a port with no address, where it names a unicast stream's destination.
func (receivers) constraints(flow switchboard.Receiver) []constraints {
	legs := make([]constraints, len(flow.Ports))
	for i, port := range flow.Ports {
		if port.Address.IsValid() {
			legs[i] = constraints{interfaceIP: port.Address.String()}
		}
	}
	return legs
}

func (receivers) active(flow switchboard.Receiver) settings {
	connection := flow.Active
	active := settings{peer: connection.SenderID, enabled: connection.Enabled, sdp: connection.SDP}
	for i, leg := range connection.Legs {
		resolved := describeLeg(leg)
		if resolved[interfaceIP] == auto {
			resolved[interfaceIP] = cmp.Or(flow.Ports[i].Address, netip.IPv4Unspecified()).String()
		}
		active.legs = append(active.legs, resolved)
	}
	if !connection.Time.IsZero() {
		var stored details
		_ = json.Unmarshal(connection.Details, &stored) // a command stores none
		active.activation = activation{
			mode:      cmp.Or(connection.Mode, immediate),
			requested: connection.RequestedTime,
			time:      max(tai.Of(connection.Time), stored.Due),
		}
	}
	return active
}

func describeLeg(leg switchboard.Leg) parameters {
	described := parameters{
		sourceIP:        nil,
		multicastIP:     nil,
		interfaceIP:     auto,
		destinationPort: int(cmp.Or(leg.Port, defaultPort)),
		rtpEnabled:      leg.Enabled,
	}
	if leg.Source.IsValid() {
		described[sourceIP] = leg.Source.String()
	}
	if leg.Destination.IsMulticast() {
		described[multicastIP] = leg.Destination.String()
	} else if leg.Destination.IsValid() {
		described[interfaceIP] = leg.Destination.String()
	}
	return described
}

func (r receivers) legsOf(flow switchboard.Receiver, sdp string) ([]parameters, error) {
	legs, err := r.board.Legs(flow.Name, sdp)
	if err != nil {
		return nil, err
	}
	if len(legs) != len(flow.Ports) {
		return nil, errReloaded
	}
	var described []parameters
	for _, leg := range legs {
		described = append(described, describeLeg(leg))
	}
	return described, nil
}

func (r receivers) check(c change) error { return r.board.Check(c.request()) }

func (r receivers) activate(ctx context.Context, by string, due tai.Time, changes []change) ([]change, error) {
	var requests []switchboard.Request
	for _, c := range changes {
		requests = append(requests, c.request())
	}
	var at int64
	if due > tai.Now() {
		at = due.Kernel()
	}
	err := r.board.Take(ctx, by, at, requests...)
	if err == nil {
		return nil, nil
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return r.isOnAir(c, by) }), err
}

// isOnAir tells the part of a failed take that went through all the same.
func (r receivers) isOnAir(c change, by string) bool {
	for _, flow := range r.board.Receivers() {
		if flow.Name == c.flow.Name {
			switched := flow.Active.By == by && !flow.Active.Time.Equal(c.flow.Active.Time)
			return switched && (!c.enabled || !r.board.HasFailed(flow.Name))
		}
	}
	return false
}

// request resolves a receiver's settings for the switchboard.
func (c change) request() switchboard.Request {
	connection := switchboard.Connection{
		Enabled:       c.enabled,
		SDP:           c.sdp,
		SenderID:      c.peer,
		Mode:          c.activation.mode,
		RequestedTime: c.activation.requested,
	}
	if c.activation.scheduled() {
		connection.Details, _ = json.Marshal(details{c.activation.time}) // a number always encodes
	}
	for i, leg := range c.legs {
		connection.Legs = append(connection.Legs, resolveLeg(leg, c.flow.Ports[i]))
	}
	return switchboard.Request{Flow: c.flow.Name, Connection: connection}
}

func resolveLeg(leg parameters, port switchboard.Port) switchboard.Leg {
	number, _ := leg[destinationPort].(int)
	resolved := switchboard.Leg{
		Enabled:     leg[rtpEnabled] == true,
		Destination: address(leg[multicastIP]),
		Port:        uint16(cmp.Or(number, defaultPort)),
		Source:      address(leg[sourceIP]),
	}
	unicast := address(leg[interfaceIP])
	if !resolved.Destination.IsValid() && unicast != port.Address && !unicast.IsUnspecified() {
		resolved.Destination = unicast
	}
	return resolved
}
