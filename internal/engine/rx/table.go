package rx

import (
	"math/bits"
	"net/netip"
	"unsafe"

	"github.com/ingestd/ingestd/internal/network/ipv4"
)

// Destination is an IPv4 address and a UDP port. Their bytes lie as in a packet.
type Destination uint64

// DestinationBits leaves out the source port, which lies between them.
const DestinationBits = 0xffff0000ffffffff

// NewDestination joins the two as a packet has them.
func NewDestination(address uint32, port uint16) Destination {
	return Destination(bits.ReverseBytes64(uint64(address)<<32 | uint64(port)))
}

// DestinationOf converts an address of a config or an SDP.
func DestinationOf(address netip.AddrPort) Destination {
	return NewDestination(ipv4.Number(address.Addr()), address.Port())
}

// Table finds what receives a destination. Unlike a map, it needs no runtime. It is never changed.
type Table[T any] struct {
	entries []entry[T]
	shift   uint8
}

type entry[T any] struct {
	destination Destination // 0 where the entry is free
	value       T
}

// The short path's assembly searches a table too.
const (
	// TableSpread is the golden ratio, which scatters addresses that differ little.
	TableSpread    = 0x9e3779b97f4a7c15
	TableEntriesAt = unsafe.Offsetof(Table[uintptr]{}.entries)
	TableLengthAt  = TableEntriesAt + unsafe.Sizeof(uintptr(0))
	TableShiftAt   = unsafe.Offsetof(Table[uintptr]{}.shift)
	EntryValueAt   = unsafe.Offsetof(entry[uintptr]{}.value)
)

// NewTable returns a table with the contents of a map.
func NewTable[T any](values map[Destination]T) Table[T] {
	// At most a quarter full, so that a search rarely takes a second step.
	size := bits.Len(uint(len(values))) + 2
	t := Table[T]{entries: make([]entry[T], 1<<size), shift: uint8(64 - size)}
	for destination, value := range values {
		*t.search(destination) = entry[T]{destination, value}
	}
	return t
}

// Find returns a destination's value, which is zero if it has none.
func (t *Table[T]) Find(destination Destination) T { return t.search(destination).value }

// search returns the entry of a destination, or the free one where it would go.
func (t *Table[T]) search(destination Destination) *entry[T] {
	for i := uint64(destination) * TableSpread >> (t.shift & 63); ; i++ {
		e := &t.entries[i&uint64(len(t.entries)-1)]
		if e.destination == destination || e.destination == 0 {
			return e
		}
	}
}
