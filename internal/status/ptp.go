package status

// The states of PTP on a port.
const (
	PTPNone   = "none"
	PTPOffset = "offset"
	PTPLocked = "locked"
)

// The alarms of the host that concern PTP.
const (
	AlarmPTPLost      = "ptp_lost"
	AlarmPTPOffset    = "ptp_offset"
	AlarmPTPSplit     = "ptp_split"
	AlarmPTPRelayDown = "ptp_relay_down"
)

// PTPAlarms lists them all.
var PTPAlarms = []string{AlarmPTPLost, AlarmPTPOffset, AlarmPTPSplit, AlarmPTPRelayDown}

// The timescales of PTP. An arbitrary one need not be TAI.
const (
	TimescalePTP       = "ptp"
	TimescaleArbitrary = "arb"
)

// PTP is what a port hears of PTP, and how the host's clock compares.
type PTP struct {
	State string `json:"state"`
	// Grandmaster is spelled as in an SDP, with no domain.
	Grandmaster string `json:"grandmaster"`
	Domain      int    `json:"domain"`
	ClockClass  int    `json:"clock_class"`
	Timescale   string `json:"timescale"`
	Traceable   bool   `json:"traceable"`
	UTCOffset   int    `json:"utc_offset"`
	// OffsetUS is the host's TAI less PTP's time. It includes the path's delay.
	OffsetUS     float64 `json:"offset_us"`
	Changes      uint64  `json:"changes"`
	OtherDomains []int   `json:"other_domains"`
	// Relay is absent unless the port has a ptp_tap.
	Relay *PTPRelay `json:"relay,omitempty"`
}

// PTPRelay counts the PTP messages that a port has relayed.
type PTPRelay struct {
	TAP string `json:"tap"`
	// Delivered went to the TAP, and Sent to the network. Blocked came from the TAP, and were kept off the network.
	Delivered uint64 `json:"delivered"`
	Sent      uint64 `json:"sent"`
	Blocked   uint64 `json:"blocked"`
}
