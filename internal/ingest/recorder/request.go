// Package recorder copies a port's frames off the polling threads. It drops
// and counts its own copies before they can cost a flow a packet.
package recorder

import (
	"errors"
	"fmt"
	"net/netip"
	"time"
)

// The limits of a Request.
const (
	MaxDuration = time.Hour
	// MinSnapLength holds the headers up to RTP's, with two VLAN tags.
	MinSnapLength = 64
	MaxSnapLength = 1<<16 - 1
	maxListed     = 64
)

// Request says what to record.
type Request struct {
	Port string `json:"port"`
	// Flows and Destinations narrow the recording. With neither, it has every frame of the port.
	Flows        []string         `json:"flows,omitempty"`
	Destinations []netip.AddrPort `json:"destinations,omitempty"`
	// Join has the port ask for the Destinations until the recording ends, from Sources or else from any.
	Join    bool         `json:"join,omitempty"`
	Sources []netip.Addr `json:"sources,omitempty"`
	// SnapLength, unless 0, is the most bytes to keep of a frame.
	SnapLength int           `json:"snap_length,omitempty"`
	Duration   time.Duration `json:"duration"`
	// MaxBytes, unless 0, ends the recording before it has more bytes of frames.
	MaxBytes int64 `json:"max_bytes,omitempty"`
}

// Check refuses a request that no host could carry out.
func (r Request) Check() error {
	switch {
	case r.Duration <= 0 || r.Duration > MaxDuration:
		return fmt.Errorf("a capture cannot last %s: give a duration above 0, and of at most %s", r.Duration, MaxDuration)
	case r.SnapLength != 0 && (r.SnapLength < MinSnapLength || r.SnapLength > MaxSnapLength):
		return fmt.Errorf("give a snap length from %d to %d, or 0 for whole frames", MinSnapLength, MaxSnapLength)
	case r.MaxBytes < 0:
		return errors.New("a capture's size cannot be negative")
	case max(len(r.Flows), len(r.Destinations), len(r.Sources)) > maxListed:
		return fmt.Errorf("a capture takes at most %d flows, addresses or sources", maxListed)
	}
	for _, destination := range r.Destinations {
		if !destination.Addr().Is4() || destination.Port() == 0 {
			return fmt.Errorf("%s is not an IPv4 address with a UDP port, like 233.252.0.1:5004", destination)
		}
	}
	for _, source := range r.Sources {
		if !source.Is4() || source.IsMulticast() || source.IsUnspecified() {
			return fmt.Errorf("%s is not the IPv4 address of a sender", source)
		}
	}
	return nil
}

// Packet is a recorded frame.
type Packet struct {
	// Data is shorter than Length if the snap length cut it, or if the NIC put its pixels into a ring.
	Data   []byte
	Length int
	// Time is that of the poll which took the frame.
	Time time.Time
	// DroppedBefore counts the frames that the recorder dropped since the last from the same core.
	DroppedBefore uint64
}

// The ways in which a recording ends cleanly.
const (
	EndDuration = "duration"
	EndSize     = "size"
	EndStopped  = "stopped"
)

// Summary is the account of a recording that has ended.
type Summary struct {
	Packets uint64 `json:"packets"`
	Bytes   uint64 `json:"bytes"`
	// Dropped is the sum of the next two. The flows got these frames.
	Dropped           uint64 `json:"dropped"`
	DroppedSlowReader uint64 `json:"dropped_slow_reader"`
	DroppedBusyCore   uint64 `json:"dropped_busy_core"`
	// HeadersOnly counts the packets whose pixels the NIC put into a ring.
	HeadersOnly uint64  `json:"headers_only"`
	Seconds     float64 `json:"seconds"`
	End         string  `json:"end,omitempty"`
}
