package status

import "slices"

// The verdicts on a sender's timing.
const (
	Narrow        = "narrow"
	NarrowLinear  = "narrow_linear"
	Wide          = "wide"
	NotCompliant  = "not_compliant"
	TimingUnknown = "unknown"
)

// Verdicts has the sure ones from best to worst, and then TimingUnknown.
var Verdicts = []string{Narrow, NarrowLinear, Wide, NotCompliant, TimingUnknown}

// Where the times of arrival come from.
const (
	ByCapture = "capture"
	ByNIC     = "nic"
	ByPolls   = "polls"
)

// Timing is how a leg's packets keep to ST 2110-21, as received.
type Timing struct {
	// Declared is the verdict that the SDP's TP promises.
	Declared      string  `json:"declared,omitempty"`
	Verdict       string  `json:"verdict"`
	Reason        string  `json:"reason,omitempty"`
	Arrivals      string  `json:"arrivals,omitempty"`
	UncertaintyUS float64 `json:"uncertainty_us"`

	// A figure that could not be measured is absent.
	Cinst   *int `json:"cinst,omitempty"`
	VRX     *int `json:"vrx,omitempty"`
	Cmax    int  `json:"cmax,omitempty"`
	VRXFull int  `json:"vrx_full,omitempty"`

	FirstPacketUS *Range   `json:"first_packet_us,omitempty"`
	RTPOffsetUS   *Range   `json:"rtp_offset_us,omitempty"`
	LatencyUS     *Range   `json:"latency_us,omitempty"`
	MarginUS      *Range   `json:"margin_us,omitempty"`
	GapUS         *Range   `json:"gap_us,omitempty"`
	TSDFUS        *float64 `json:"ts_df_us,omitempty"`

	// Pictures counts the whole frames or fields that were measured.
	Pictures          int `json:"pictures,omitempty"`
	PacketsPerPicture int `json:"packets_per_picture,omitempty"`
	// ReadOffsetUS and ReadSpacingUS are the standard's TRO and TRS.
	ReadOffsetUS  float64 `json:"read_offset_us,omitempty"`
	ReadSpacingUS float64 `json:"read_spacing_us,omitempty"`
	PacketTimeUS  float64 `json:"packet_time_us,omitempty"`
}

// IsWorseThanDeclared is never true of an unknown verdict, or where nothing is declared.
func (t *Timing) IsWorseThanDeclared() bool {
	if t.Declared == "" || t.Verdict == TimingUnknown {
		return false
	}
	return slices.Index(Verdicts, t.Verdict) > slices.Index(Verdicts, t.Declared)
}

// Range is the least and the greatest of some figures.
type Range struct {
	Min float64 `json:"min"`
	Max float64 `json:"max"`
}
