package metrics

import (
	"strconv"

	"github.com/ingestd/ingestd/internal/status"
)

func (s scope) ptp(p *status.PTP) {
	s.state("ptp_state", "1 for the state that a port's PTP is in.", p.State, []string{status.PTPNone, status.PTPOffset, status.PTPLocked})
	s.counter("ptp_grandmaster_changes_total", "Times that another grandmaster has taken over.", p.Changes)
	s.gauge("ptp_other_domains", "How many other PTP domains are heard.", float64(len(p.OtherDomains)))
	if r := p.Relay; r != nil {
		s.counters("ptp_relayed_messages_total", "PTP messages that were delivered to the TAP, sent from it, or kept off the network.", "result",
			map[string]uint64{"delivered": r.Delivered, "sent": r.Sent, "blocked": r.Blocked})
	}
	if p.State == status.PTPNone {
		return // an offset of 0 would pass for a perfect clock
	}
	s.with("grandmaster", p.Grandmaster).with("domain", strconv.Itoa(p.Domain)).with("timescale", p.Timescale).gauge("ptp_info", "The grandmaster that a port hears.", 1)
	s.gauge("ptp_offset_seconds", "The host's TAI less PTP's time, with the path's delay.", p.OffsetUS/1e6)
	s.gauge("ptp_clock_class", "The grandmaster's clockClass.", float64(p.ClockClass))
	s.gauge("ptp_traceable", "1 while the grandmaster's time is traceable.", oneIf(p.Traceable))
}
