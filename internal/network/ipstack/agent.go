// Package ipstack does for a DPDK port what the kernel does for its own: IGMP, ARP and ping.
package ipstack

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"time"
)

// Config describes a port to its Agent.
type Config struct {
	MAC net.HardwareAddr
	// Address is the source of reports. Without one, they come from 0.0.0.0, as RFC 3376 allows.
	Address netip.Addr
	// Answer makes the agent reply to ARP and ping. It is off where the kernel does that.
	Answer    bool
	VLAN, MTU int
	Send      func(frame []byte)
}

// Agent is a port's host stack. It is for one goroutine, which passes in the time.
type Agent struct {
	config Config
	igmp
}

// New returns an agent that is a member of no group. Its first tick announces its address.
func New(config Config) *Agent {
	if !config.Address.IsValid() {
		config.Address, config.Answer = netip.IPv4Unspecified(), false
	}
	if config.MTU == 0 {
		config.MTU = 1500
	}
	return &Agent{config: config, igmp: igmp{changes: map[netip.Addr]change{}, answers: map[netip.Addr]*answer{}}}
}

// announce tells the network where the port's address is.
func (a *Agent) announce() {
	if a.config.Answer {
		a.RequestARP(a.config.Address)
	}
}

// RequestARP asks the network who has an address.
func (a *Agent) RequestARP(target netip.Addr) {
	a.sendARP(1, broadcast, make(net.HardwareAddr, 6), target)
}

// SetMAC changes the port's Ethernet address. LinkUp makes it known.
func (a *Agent) SetMAC(mac net.HardwareAddr) { a.config.MAC = mac }

// LinkUp announces the port's address and all its groups again.
func (a *Agent) LinkUp(now time.Time) {
	wanted := a.groups
	a.groups, a.refreshAfter = nil, 0
	a.SetGroups(wanted, now)
}

// Handle takes a frame from the Mailbox.
func (a *Agent) Handle(frame []byte, now time.Time) {
	etherType, vlan, payload := untag(frame)
	if vlan != 0 && int(vlan) != a.config.VLAN {
		return
	}
	if etherType == etherARP {
		a.handleARP(payload)
		return
	}
	if etherType != etherIPv4 || len(payload) < 20 || payload[0]>>4 != 4 {
		return
	}
	header, total := int(payload[0]&15)*4, int(binary.BigEndian.Uint16(payload[2:]))
	fragmented := binary.BigEndian.Uint16(payload[6:])&0x3fff != 0
	if header < 20 || total < header+8 || total > len(payload) || fragmented || Checksum(payload[:header]) != 0 || Checksum(payload[header:total]) != 0 {
		return
	}
	const echoRequest, echoReply = 8, 0
	switch message := payload[header:total]; {
	case payload[9] == protocolIGMP && message[0] == typeQuery:
		a.handleQuery(message, now)
	case payload[9] == protocolICMP && message[0] == echoRequest && a.config.Answer && addressAt(payload, 16) == a.config.Address:
		if from := addressAt(payload, 12); !isUnicast(frame[6:12]) || !from.IsGlobalUnicast() && !from.IsLinkLocalUnicast() {
			return // a reply would go to many hosts, or to none
		}
		reply := slices.Clone(message)
		reply[0] = echoReply
		a.sendIP(frame[6:12], addressAt(payload, 12), protocolICMP, reply)
	}
}

var arpOverEthernet = []byte{0, 1, 8, 0, 6, 4}

func (a *Agent) handleARP(arp []byte) {
	if !a.config.Answer || len(arp) < 28 || !slices.Equal(arp[:6], arpOverEthernet) || binary.BigEndian.Uint16(arp[6:]) != 1 {
		return
	}
	if asker := arp[8:14]; addressAt(arp, 24) == a.config.Address && isUnicast(asker) && !slices.Equal(asker, a.config.MAC) {
		a.sendARP(2, asker, asker, addressAt(arp, 14))
	}
}

func (a *Agent) sendARP(operation byte, to, targetMAC net.HardwareAddr, target netip.Addr) {
	a.sendFrame(to, etherARP, slices.Concat(arpOverEthernet, []byte{0, operation}, a.config.MAC, a.config.Address.AsSlice(), targetMAC, target.AsSlice()))
}
