package rtp

// Reason is why a packet was dropped.
type Reason int

// The reasons. The first group is counted for a port, and the rest for a flow;
// a damaged packet is counted for its flow if its address can be read.
const (
	NotUDP Reason = iota
	NoFlow
	WrongVLAN

	BadChecksum
	Fragment
	Truncated
	Malformed
	NotVideo
	WrongSource
	WrongPayloadType
	Misfit
	Empty
	Stray
	OtherSender
	Late
	Surplus
	Conflict
	TooScattered
	Repeated
	WrongFormat
	NumReasons
)

var reasonNames = [NumReasons]string{
	NotUDP:           "not_udp",
	NoFlow:           "no_flow",
	WrongVLAN:        "wrong_vlan",
	BadChecksum:      "bad_checksum",
	Fragment:         "ip_fragment",
	Truncated:        "truncated",
	Malformed:        "malformed",
	NotVideo:         "not_video",
	WrongSource:      "wrong_source",
	WrongPayloadType: "wrong_payload_type",
	Misfit:           "out_of_picture",
	Empty:            "empty",
	Stray:            "stray_timestamp",
	OtherSender:      "other_sender",
	Late:             "late",
	Surplus:          "surplus_picture",
	Conflict:         "conflict",
	TooScattered:     "too_scattered",
	Repeated:         "repeated_timestamp",
	WrongFormat:      "wrong_format",
}

func (r Reason) String() string { return reasonNames[r] }

// Sighting counts something, and keeps the last case for a message to show.
type Sighting struct {
	Count uint64
	At    int64
	// Complete is the flow's count of whole grains at the time.
	Complete uint64
	Seen
}

// Seen is what a packet held. Each reason fills in the fields that explain it.
type Seen struct {
	Address     uint32 // the source of a packet that was refused, or the destination that no flow has
	Port, VLAN  uint16
	SSRC        uint32
	Reason      Reason // why a whole grain was thrown away
	Leg         uint8
	PayloadType uint8
	// Row, Pixel and Field are a place in a picture.
	Field      uint8
	Row, Pixel uint32
	// Length is the bytes that came, and StatedLength those that the headers promised.
	Length, StatedLength uint32
}
