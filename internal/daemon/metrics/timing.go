package metrics

import "github.com/ingestd/ingestd/internal/status"

// timing emits only the figures that were measured, so that no rule takes an unknown one for 0.
func (s scope) timing(t *status.Timing) {
	if t == nil {
		return
	}
	s.state("leg_timing_verdict", "1 for the verdict on a leg's last second.", t.Verdict, status.Verdicts)
	s.with("declared", t.Declared).with("arrivals", t.Arrivals).gauge("leg_timing_info", "What the SDP declares, and what times the packets.", 1)
	s.gauge("leg_timing_uncertainty_seconds", "How far a time of arrival may be out, either way.", t.UncertaintyUS/1e6)
	if t.Cinst != nil {
		s.gauge("leg_cinst_packets", "The peak of ST 2110-21's Cinst.", float64(*t.Cinst))
		s.gauge("leg_cmax_packets", "The limit on Cinst.", float64(t.Cmax))
	}
	if t.VRX != nil {
		s.gauge("leg_vrx_packets", "The peak of ST 2110-21's virtual receiver buffer.", float64(*t.VRX))
		s.gauge("leg_vrx_full_packets", "The limit on that buffer.", float64(t.VRXFull))
	}
	s.microseconds("leg_first_packet_seconds", "From a picture's time to its first packet.", t.FirstPacketUS)
	s.microseconds("leg_rtp_offset_seconds", "From a picture's time to its RTP time.", t.RTPOffsetUS)
	s.microseconds("leg_latency_seconds", "From RTP time to the arrival of a picture's first packet, or of sound.", t.LatencyUS)
	s.microseconds("leg_margin_seconds", "From a picture's first packet to its read.", t.MarginUS)
	if t.TSDFUS != nil {
		s.gauge("leg_ts_df_seconds", "Audio's time-stamped delay factor.", *t.TSDFUS/1e6)
	}
}

func (s scope) microseconds(name, help string, r *status.Range) {
	if r != nil {
		s.with("bound", "min").gauge(name, help, r.Min/1e6)
		s.with("bound", "max").gauge(name, help, r.Max/1e6)
	}
}
