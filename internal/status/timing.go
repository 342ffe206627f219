package status

// Timing is how a leg's packets keep to ST 2110-21, as received.
type Timing struct {
	Declared      string  `json:"declared,omitempty"`
	Verdict       string  `json:"verdict"`
	Reason        string  `json:"reason,omitempty"`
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
	TSDFUS        *float64 `json:"ts_df_us,omitempty"`
}

// Range is the least and the greatest of some figures.
type Range struct {
	Min float64 `json:"min"`
	Max float64 `json:"max"`
}
