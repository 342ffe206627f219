package switchboard

import (
	"encoding/json"
	"net"
	"net/netip"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/st2110/sdp"
)

// Receiver is a flow of the config, as a controller sees it. What it points to is never changed.
type Receiver struct {
	Name string
	// Group and Role make the group hint, such as "cam1" and "Audio 1".
	Group, Role string
	Media       sdp.Media
	// Raw is true for video whose grains keep the pixel groups of the wire.
	Raw bool
	// Fixed is the only format that the flow takes, or nil if a source of another gets a new ring.
	Fixed *sdp.Stream
	// HasFormat is true if the option format fixes it, and not the id alone.
	HasFormat bool
	// Ports has the port of each leg: one or two.
	Ports []Port
	// Ring is nil until the flow has one.
	Ring   *Ring
	Active Connection
	// Revision rises with each take, also one that changes nothing, and with any other change to the above.
	Revision uint64
}

// Port is where a leg arrives.
type Port struct {
	Name string
	MAC  net.HardwareAddr
	// Address is unset for a port that has none.
	Address netip.Addr
}

// Ring is the MXL flow that a receiver writes.
type Ring struct {
	ID uuid.UUID
	// Definition is its flow_def.json.
	Definition []byte
	// Stopped is true while the ring is not written.
	Stopped bool
}

// Connection is a flow's source.
type Connection struct {
	// Enabled is false for a flow that is disconnected, whatever its legs say.
	Enabled bool `json:"enabled"`
	// SDP describes the media, and Legs say where it is. Without an SDP, the flow keeps its last format.
	SDP  string `json:"sdp,omitempty"`
	Legs []Leg  `json:"legs"`
	// SenderID, Mode and RequestedTime are kept for IS-05, and have no effect here.
	SenderID      string `json:"sender_id,omitempty"`
	Mode          string `json:"mode,omitempty"`
	RequestedTime string `json:"requested_time,omitempty"`
	// Details is whatever else the maker of the connection wants back. It is stored with it.
	Details json.RawMessage `json:"details,omitempty"`
	// By and Time say who made the connection and when. Take sets them. They are zero for the config's own.
	By   string    `json:"by"`
	Time time.Time `json:"time"`
}

// Leg is where one copy of a stream is.
type Leg struct {
	Enabled bool `json:"enabled"`
	// Destination is a multicast group, or the unicast address that the stream is sent to. Unset, it is the port's address.
	Destination netip.Addr `json:"destination,omitzero"`
	Port        uint16     `json:"port"`
	// Source is the sender's address. Unset, any sender is accepted.
	Source netip.Addr `json:"source,omitzero"`
}

// Request asks for a flow to have a connection.
type Request struct {
	Flow string
	Connection
}
