package engine

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"slices"
)

// route leads from a destination to one leg. Legs that share a destination are chained.
type route struct {
	destination uint64
	// streak is the leg's, unless it shares the destination.
	streak *streak
	flow   *Flow
	leg    *leg
	next   *route
	// handTo is rx.Frame.HandTo for a destination that another core receives.
	handTo uint16
}

// routes is a hash table that is never changed once a core has it.
type routes struct {
	table []route
	shift uint8
}

func addressValue(address netip.Addr) uint32 {
	bytes := address.As4()
	return binary.BigEndian.Uint32(bytes[:])
}

func destinationOf(address uint32, port uint16) uint64 { return uint64(address)<<16 | uint64(port) }

func newRoutes(all []route) routes {
	// At most a quarter full, so that a search rarely takes a second step.
	size := bits.Len(uint(len(all))) + 2
	r := routes{table: make([]route, 1<<size), shift: uint8(64 - size)}
	for _, entry := range all {
		if place := r.place(entry.destination); place.destination == 0 {
			*place = entry
		} else {
			entry.next = place.next
			place.next, place.streak = &entry, nil
		}
	}
	return r
}

// place returns the entry for a destination, or the free one where it would go.
func (r *routes) place(destination uint64) *route {
	for i := destination * 0x9e3779b97f4a7c15 >> (r.shift & 63); ; i = (i + 1) & uint64(len(r.table)-1) {
		if entry := &r.table[i]; entry.destination == destination || entry.destination == 0 {
			return entry
		}
	}
}

func (l *leg) acceptsSource(source uint32) bool {
	return len(l.sources) == 0 || slices.Contains(l.sources, source)
}
