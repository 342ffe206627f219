package ipstack

import (
	"sync/atomic"

	"github.com/ingestd/ingestd/internal/machine/vmem"
)

const mailboxSlots = 64

type letter struct {
	length int
	data   [1536]byte
}

// Mailbox carries ARP, IGMP and ICMP frames from one polling thread to one Agent's goroutine.
type Mailbox struct {
	letters       []letter
	written, read atomic.Uint32
}

// NewMailbox returns an empty mailbox.
func NewMailbox() *Mailbox { return &Mailbox{letters: vmem.Touched[letter](mailboxSlots)} }

// Offer copies a frame if it is of a kind that an Agent handles and there is room. It never waits.
func (m *Mailbox) Offer(frame []byte) bool {
	etherType, _, ip := untag(frame)
	wanted := etherType == etherARP || etherType == etherIPv4 && len(ip) >= 20 && (ip[9] == protocolICMP || ip[9] == protocolIGMP)
	written := m.written.Load()
	slot := &m.letters[written%mailboxSlots]
	if !wanted || len(frame) > len(slot.data) || written-m.read.Load() == mailboxSlots {
		return false
	}
	slot.length = copy(slot.data[:], frame)
	m.written.Store(written + 1)
	return true
}

// Drain passes each waiting frame to handle, which must not keep it.
func (m *Mailbox) Drain(handle func(frame []byte)) {
	for read, written := m.read.Load(), m.written.Load(); read != written; read++ {
		slot := &m.letters[read%mailboxSlots]
		handle(slot.data[:slot.length])
		m.read.Store(read + 1)
	}
}
