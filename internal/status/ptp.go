package status

// The states of PTP on a port.
const (
	PTPNone   = "none"
	PTPOffset = "offset"
	PTPLocked = "locked"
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
}
