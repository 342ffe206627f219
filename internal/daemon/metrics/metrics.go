package metrics

import (
	"maps"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/status"
)

func (s scope) document(d *status.Document) {
	s.with("version", d.Version).with("kernel", d.Kernel).gauge("build_info", "The release, and the pixel kernel in use.", 1)
	s.gauge("status_time_seconds", "When these figures were taken, in Unix time.", float64(d.Time.UnixMilli())/1e3)
	s.gauge("alarms", "How many alarms of the host stand.", float64(len(d.Alarms)))
	for _, alarm := range d.Alarms {
		s.with("code", alarm.Code).gauge("alarm", "Present while an alarm of the host stands.", 1)
	}
	if last := d.LastReload; last != nil {
		s.gauge("last_reload_time_seconds", "When the last reload ended, in Unix time.", float64(last.Time.UnixMilli())/1e3)
		s.gauge("last_reload_ok", "1 if the last reload was applied, and 0 if it was rejected.", oneIf(last.OK))
	}
	if d.NMOS != nil {
		s.nmos(d.NMOS)
	}
	s.budget(d.Memseg)
	for _, core := range d.Cores {
		s.with("core", strconv.Itoa(core.CPU)).core(core)
	}
	for _, port := range d.Ports {
		s.with("port", port.Name).port(port)
	}
	for i := range d.Flows {
		s.with("flow", d.Flows[i].Name).flow(&d.Flows[i])
	}
}

func (s scope) budget(m status.Memseg) {
	s.gauge("memseg_lists_limit", "How many memseg lists DPDK has.", float64(m.Limit))
	for use, lists := range map[string]int{"eal": m.EAL, "flows": m.Flows, "free": m.Free} {
		s.with("use", use).gauge("memseg_lists", "Memseg lists, by who holds them.", float64(lists))
	}
	s.gauge("memseg_lists_per_grain_would_need", "The lists that one registration for each grain would take.", float64(m.PerGrain))
	s.usage("vfio_maps", "vfio_maps_limit", "DPDK's VFIO maps of rings", m.VFIOMaps)
	s.usage("dma_entries", "dma_entries_limit", "mappings in the kernel's VFIO container", m.DMAEntries)
	s.usage("locked_memory_bytes", "locked_memory_limit_bytes", "locked memory", m.LockedMemory)
}

func (s scope) usage(name, limitName, what string, u status.Usage) {
	s.gauge(name, "The use of "+what+".", float64(u.Used))
	if u.Limit > 0 {
		s.gauge(limitName, "The limit on "+what+".", float64(u.Limit))
	}
}

func (s scope) core(c status.Core) {
	s.gauge("core_flows", "The flows that a polling core serves.", float64(c.Flows))
	s.emit("core_busy_seconds_total", "Time spent on polls that brought packets.", prometheus.CounterValue, c.BusySeconds)
	s.gauge("core_longest_gap_seconds", "The longest time between two polls since the start.", c.LongestGapUS/1e6)
	s.gauge("core_stalled", "1 while the polling thread does not respond.", oneIf(c.Stalled))
	s.gauge("core_unmanaged", "1 while the thread polls outside Go's runtime, where its pauses do not reach.", oneIf(c.Unmanaged))
}

// drops starts a range of reasons at 0, so that increase() sees a first drop.
func (s scope) drops(name, help string, dropped map[string]uint64, first, last rtp.Reason) {
	counts := map[string]uint64{}
	for reason := first; reason <= last; reason++ {
		counts[reason.String()] = 0
	}
	maps.Copy(counts, dropped)
	s.counters(name, help, "reason", counts)
}

func (s scope) counters(name, help, label string, counts map[string]uint64) {
	for value, count := range counts {
		s.with(label, value).counter(name, help, count)
	}
}

func (s scope) flow(f *status.Flow) {
	s.with("id", f.ID).with("format", f.Format).with("payload", f.Payload).with("path", f.Path).with("core", strconv.Itoa(f.Core)).gauge("flow_info", "What a flow is.", 1)
	s.state("flow_state", "1 for the state that a flow is in.", f.State, status.FlowStates)
	s.gauge("flow_alarms", "How many alarms stand.", float64(len(f.Alarms)))
	for _, alarm := range f.Alarms {
		s.with("code", alarm.Code).gauge("flow_alarm", "Present while an alarm stands.", 1)
	}
	s.gauge("flow_registrations", "The ring's registrations with DPDK.", float64(f.Registrations))
	s.gauge("flow_ring_bytes", "The size of the ring.", float64(f.Ring.Bytes))
	s.gauge("flow_page_size_bytes", "The size of the ring's pages.", float64(f.PageSize))

	s.media(f)
	if c := f.Connection; c != nil {
		s.with("by", c.By).gauge("flow_connection_time_seconds", "When the flow was last switched, in Unix time.", float64(c.Time.UnixMilli())/1e3)
	}

	p := f.Packets
	s.counter("flow_placed_packets_total", "Packets that were taken for the ring.", p.Placed)
	s.counter("flow_in_place_packets_total", "Placed packets that the CPU did not copy.", p.InPlace)
	s.counter("flow_duplicate_packets_total", "Packets that had come already.", p.Duplicate)
	s.counter("flow_lost_packets_total", "Packets that no leg delivered.", p.Lost)
	s.drops("flow_dropped_packets_total", "Packets that were refused, by reason.", p.Dropped, rtp.BadChecksum, rtp.NumReasons-1)

	s.clock(f.Clock)
	for i, leg := range f.Legs {
		one := s.with("leg", strconv.Itoa(i+1)).with("port", leg.Port)
		one.counter("leg_received_packets_total", "Packets that a leg delivered.", leg.Received)
		one.counter("leg_lost_packets_total", "Packets that a leg did not deliver.", leg.Lost)
		one.timing(leg.Timing)
	}
	if f.MissingLeg != 0 {
		s.gauge("flow_missing_leg", "The leg that the flow should have and its SDP lacks.", float64(f.MissingLeg))
	}
	if f.SkewMS != nil {
		s.gauge("flow_skew_seconds", "How much later the second leg is than the first.", *f.SkewMS/1e3)
	}
	if f.Replication != nil {
		s.replication(f.Replication, isAudio(f))
	}
}

func (s scope) clock(c status.Clock) {
	s.gauge("flow_clock_follows_rtp", "1 while indexes come from RTP time.", oneIf(c.Source == "rtp"))
	s.gauge("flow_clock_offset_seconds", "The host's TAI less RTP time, at a picture's first packet.", c.OffsetMS/1e3)
	s.gauge("flow_arrival_delay_seconds", "From the time of a grain's index to its first packet.", c.ArrivalDelayMS/1e3)
	if c.ReferenceMatches != nil {
		s.gauge("flow_clock_reference_matches", "1 while a port of the flow hears the clock that its SDP names.", oneIf(*c.ReferenceMatches))
	}
	s.counter("flow_skipped_indexes_total", "Indexes given up to follow the host's clock.", c.SkippedIndexes)
	s.counter("flow_dropped_pictures_total", "Pictures given up to follow the host's clock.", c.DroppedPictures)
	s.counter("flow_clock_steps_total", "Times that a clock stepped back and the ring started anew.", c.Steps)
	s.counter("flow_sender_restarts_total", "Times that a new sender was followed.", c.SenderRestarts)
}

func (s scope) replication(r *status.Replication, audio bool) {
	s.gauge("replication_registrations", "The ring's registrations with libfabric.", float64(r.Registrations))
	for _, t := range r.Targets {
		one, g := s.with("target", t.TargetInfo), t.Grains
		one.state("replication_target_state", "1 for the state that a target is in.", t.State, status.TargetStates)
		one.counter("replication_bytes_total", "Bytes written to a target.", t.Bytes)
		one.counter("replication_connections_total", "Connections made to a target.", t.Connections)
		if audio {
			one.counters("replication_samples_total", "Samples, by whether they reached a target.", "result",
				map[string]uint64{"sent": t.Samples.Sent, "skipped": t.Samples.Skipped})
			continue
		}
		one.counters("replication_grains_total", "Indexes, by how they reached a target.", "result",
			map[string]uint64{"complete": g.Complete, "invalid": g.Invalid, "overwritten": g.Overwritten, "skipped": g.Skipped})
		one.gauge("replication_lag_grains", "How far a target is behind the ring's head.", float64(t.Lag))
	}
}
