package ptp

import (
	"net/netip"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/network/ipstack"
	"github.com/ingestd/ingestd/internal/network/ipv4"
	"github.com/ingestd/ingestd/st2110"
)

// mailboxSlots is ample for 20 ms of the multicast answers to a thousand followers.
const mailboxSlots = 512

// Mailbox carries what a leader sends from one polling thread to a goroutine.
type Mailbox struct {
	ring *ipstack.Ring
	// group and own are the destinations that are taken.
	group, own   uint32
	takesAnswers bool
}

// NewMailbox returns an empty mailbox for a port, which may have no address. Only a relay needs Delay_Resp.
func NewMailbox(own netip.Addr, forRelay bool) *Mailbox {
	m := &Mailbox{ring: ipstack.NewRing(mailboxSlots), group: ipv4.Number(Group), takesAnswers: forRelay}
	m.own = m.group
	if own.IsValid() {
		m.own = ipv4.Number(own)
	}
	return m
}

// Offer copies a frame if it is wanted and there is room. It never waits.
// Management is not wanted: ptp4l would obey it, and answer SMPTE's with an error.
func (m *Mailbox) Offer(frame []byte, came rx.Gap) {
	var d st2110.Datagram
	if d.Parse(frame) != st2110.OK || len(d.Payload) == 0 || d.Destination != m.group && d.Destination != m.own {
		return
	}
	kind := kindOf(d.Payload)
	if kind == kindAnnounce || kind == kindSync || kind == kindFollowUp || kind == kindDelayResponse && m.takesAnswers {
		m.ring.Put(frame, came)
	}
}

// Datagram is PTP as it came from the network.
type Datagram struct {
	Source netip.Addr
	// Payload is valid only during the call that is given it.
	Payload []byte
	Came    rx.Gap
}

// Drain passes each waiting datagram to handle.
func (m *Mailbox) Drain(handle func(Datagram)) {
	m.ring.Drain(func(frame []byte, came rx.Gap) {
		var d st2110.Datagram
		d.Parse(frame) // Offer found it sound
		handle(Datagram{Source: ipv4.Address(d.Source), Payload: d.Payload, Came: came})
	})
}
