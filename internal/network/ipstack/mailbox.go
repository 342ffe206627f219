package ipstack

import "github.com/ingestd/ingestd/internal/engine/rx"

const mailboxSlots = 64

// Mailbox carries ARP, IGMP and ICMP frames from one polling thread to one Agent's goroutine.
type Mailbox struct{ ring *Ring }

// NewMailbox returns an empty mailbox.
func NewMailbox() *Mailbox { return &Mailbox{NewRing(mailboxSlots)} }

// Offer copies a frame if it is of a kind that an Agent handles and there is room. It never waits.
func (m *Mailbox) Offer(frame []byte) bool {
	etherType, _, ip := untag(frame)
	wanted := etherType == etherARP || etherType == etherIPv4 && len(ip) >= 20 && (ip[9] == protocolICMP || ip[9] == protocolIGMP)
	return wanted && m.ring.Put(frame, rx.Gap{})
}

// Drain passes each waiting frame to handle, which must not keep it.
func (m *Mailbox) Drain(handle func(frame []byte)) {
	m.ring.Drain(func(frame []byte, _ rx.Gap) { handle(frame) })
}
