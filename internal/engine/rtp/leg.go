// Package rtp has what every essence shares: the legs of a flow, their sequence numbers
// and loss, which sender is followed, why a packet was dropped, and the timeline that turns
// timestamps into grain indexes. It knows no payload, and it runs on the polling thread.
package rtp

import (
	"slices"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/network/ipv4"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// PlainStart is the first byte of a header of version 2, with no padding, extension or CSRC.
const PlainStart = 0x80

// Leg is one network's copy of a flow.
type Leg struct {
	ID          int // 0 or 1
	Destination rx.Destination
	PayloadType uint8
	// ClockOffset is taken off each timestamp.
	ClockOffset uint32
	sources     []uint32

	// Once Synced, these are the sequence number that comes next, and the
	// number that stands for it in the flow, which never wraps.
	Synced       bool
	NextSequence uint16
	NextNumber   int64
	Loss         LossCounter
}

// NewLeg claims the memory of a leg.
func NewLeg(id int, described sdp.Leg) Leg {
	l := Leg{
		ID:          id,
		Destination: rx.DestinationOf(described.Destination),
		PayloadType: described.PayloadType,
		ClockOffset: described.ClockOffset,
		Loss:        NewLossCounter(),
	}
	for _, source := range described.Sources {
		l.sources = append(l.sources, ipv4.Number(source))
	}
	return l
}

// AcceptsSource applies the SDP's source filter.
func (l *Leg) AcceptsSource(source uint32) bool {
	return len(l.sources) == 0 || slices.Contains(l.sources, source)
}

// InSequence reports whether a packet follows the leg's last.
func (l *Leg) InSequence(sequence uint32) bool {
	return uint16(sequence) == l.NextSequence && l.Synced
}
