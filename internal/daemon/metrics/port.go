package metrics

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/status"
)

func (s scope) port(p status.Port) {
	s.with("device", p.Device).with("driver", p.Driver).with("dma_map", p.DMAMap).gauge("port_info", "What a port is.", 1)
	s.gauge("port_link_up", "1 while the link is up.", oneIf(p.Link))
	s.gauge("port_groups", "The multicast groups that are joined.", float64(p.Groups))
	s.counter("port_received_packets_total", "Frames taken from the device.", p.Received)
	s.counter("port_handed_on_packets_total", "Frames that one core read and handed to another.", p.HandedOn)
	s.counter("port_missed_packets_total", "Frames dropped because a receive ring was full.", p.RxMissed)
	s.counter("port_error_packets_total", "Frames that the device found faulty.", p.RxErrors)
	s.counter("port_resets_total", "Times that the device asked to be reset.", p.Resets)
	s.drops("port_dropped_packets_total", "Frames that reached no flow, by reason.", p.Dropped, rtp.NotUDP, rtp.Malformed)
	if p.PTP != nil {
		s.ptp(p.PTP)
	}
}
