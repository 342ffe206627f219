package ingest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ingestd/ingestd/dma"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/ingest/alarm"
	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/version"
	"github.com/ingestd/ingestd/memseg"
)

// settling is how long a new flow may be silent before that is an alarm: a join takes time.
const settling = time.Second

type inputSample struct {
	engine.InputStats
	overflow uint64
}

// Status returns the host's present state. It costs each core one copy of its counters.
func (h *Host) Status() *status.Document {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	document := &status.Document{
		Version: version.String(), Domain: h.domainDir, Kernel: h.options.Kernel.Name,
		Memseg: h.budget(), Flows: []status.Flow{},
	}
	for i := range h.cores {
		document.Cores = append(document.Cores, h.sampleCore(i))
	}
	now := grainpool.Now()
	if document.Time = time.Now().UTC(); h.options.Replay {
		now = h.cores[0].stats.Now
		document.Time = time.Unix(0, now).UTC()
	}
	facts := make([]alarm.Port, len(h.ports))
	for i, p := range h.ports {
		document.Ports = append(document.Ports, h.describePort(p, now, &facts[i]))
	}
	for _, f := range h.flows {
		known := alarm.Facts{
			Flow: &f.plan, Stats: &f.stats, Now: now, Stalled: document.Cores[f.core].Stalled,
			Settling: !h.options.Replay && time.Since(f.admitted) < settling,
		}
		for _, p := range f.ports {
			known.Ports = append(known.Ports, facts[p.number])
		}
		document.Flows = append(document.Flows, f.describe(known, h.cores[f.core].cpu))
	}
	return document
}

func (h *Host) budget() status.Memseg {
	b, locked := memseg.Count(), machine.LockedMemory()
	report := status.Memseg{Limit: b.Limit, EAL: b.EAL, Flows: b.Flows, Free: b.Free, PerGrain: b.PerGrain}
	report.VFIOMaps.Limit, report.DMAEntries.Limit = machine.VFIOUserMaps, uint64(machine.DMAEntryLimit())
	for _, f := range h.flows {
		if slices.ContainsFunc(f.ports, func(p *port) bool { return p.dmaKind == dma.IOMMU }) {
			report.VFIOMaps.Used++
		}
	}
	if available, known := h.dmaEntriesAvailable(); known && available <= report.DMAEntries.Limit {
		report.DMAEntries.Used = report.DMAEntries.Limit - available
	}
	if report.LockedMemory.Used = locked.Used; !locked.Unlimited {
		report.LockedMemory.Limit = locked.Limit
	}
	return report
}

func (h *Host) dmaEntriesAvailable() (uint64, bool) {
	if !slices.ContainsFunc(h.ports, func(p *port) bool { return p.dmaKind == dma.IOMMU }) {
		return 0, false
	}
	return machine.DMAEntriesAvailable()
}

func (h *Host) sampleCore(number int) status.Core {
	c := h.cores[number]
	own := slices.DeleteFunc(slices.Clone(h.flows), func(f *flow) bool { return f.core != number })
	err := c.Do(func() {
		c.stats = c.Stats()
		for i, p := range h.ports {
			c.inputs[i] = inputSample{p.inputs[number].Stats(), p.receivers[number].Overflow()}
		}
		for _, f := range own {
			f.stats = f.engine.Stats()
		}
	})
	return status.Core{
		CPU: c.cpu, Node: c.node, Flows: len(own), Stalled: err != nil, Unmanaged: h.permit.Err() == nil, Load: math.Round(c.load.update(c.stats)*1000) / 1000,
		BusySeconds: float64(c.stats.Busy) / 1e9, LongestGapUS: float64(c.stats.LongestGap) / 1e3,
	}
}

func (h *Host) describePort(p *port, now int64, facts *alarm.Port) status.Port {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	report := status.Port{
		Name: p.settings.Name, Device: cmp.Or(p.settings.Device, p.settings.Interface), Driver: p.Driver(), Link: p.link,
		DMAMap: string(p.dmaKind), Node: p.Node(), Dropped: map[string]uint64{}, Groups: len(p.groups), IGMP: 3,
	}
	if report.RxMissed, report.RxErrors = p.Missed(); p.kernel != nil {
		report.RxMissed = p.kernel.Missed()
	}
	if p.agent != nil {
		report.IGMP = p.agent.Version(time.Now())
	}
	for _, c := range h.cores {
		in := &c.inputs[p.number]
		report.Received += in.Received
		report.Received -= in.HandedOn
		report.HandedOn += in.HandedOn
		report.RxMissed += in.overflow
		addDrops(report.Dropped, &in.Dropped)
		facts.Unclaimed, facts.WrongVLAN = latest(facts.Unclaimed, in.Dropped[rtp.NoFlow]), latest(facts.WrongVLAN, in.Dropped[rtp.WrongVLAN])
	}
	if report.RxMissed != p.missed {
		p.missed, p.missedAt = report.RxMissed, now
	}
	facts.Link, facts.Missed, facts.MissedAt, facts.VLAN = p.link, p.missed, p.missedAt, p.settings.VLAN
	return report
}

func latest(a, b rtp.Sighting) rtp.Sighting {
	if b.At > a.At {
		return b
	}
	return a
}

func addDrops(counts map[string]uint64, dropped *[rtp.NumReasons]rtp.Sighting) {
	for reason, s := range dropped {
		if s.Count > 0 {
			counts[rtp.Reason(reason).String()] += s.Count
		}
	}
}

func milliseconds(ns int64) float64 { return float64(ns/1000) / 1000 }

func (f *flow) describe(facts alarm.Facts, cpu int) status.Flow {
	s, spec := &f.stats, f.plan.Spec
	report := status.Flow{
		Name: f.plan.Name, ID: spec.ID.String(), State: facts.State(), Format: f.plan.Stream.Format.String(), Payload: f.plan.Payload,
		Path: "direct", Registrations: 1, PageSize: f.pageSize, Core: cpu, Alarms: facts.Alarms(),
		Ring:    status.Ring{Layout: string(spec.Layout), Grains: spec.Grains, Bytes: spec.RingSize(), Head: s.Head, Node: f.node, History: spec.Grains - s.ClaimedAhead},
		Grains:  status.Grains{Complete: s.Complete, Damaged: s.Damaged, Missed: s.Missed, Concealed: s.Concealed},
		Packets: status.Packets{Placed: s.Placed, InPlace: s.InPlace, Duplicate: s.Duplicate, Lost: s.Lost, Dropped: map[string]uint64{}},
		Clock: status.Clock{
			Source: "none", OffsetMS: milliseconds(s.ClockOffset), ArrivalDelayMS: milliseconds(s.Delay),
			SkippedIndexes: s.Skipped, DroppedPictures: s.Surplus, Steps: s.ClockSteps.Count, SenderRestarts: max(s.Locks, 1) - 1,
		},
	}
	if report.PathReason = f.whyDirect; s.Unpredictable {
		report.PathReason = "the sender's packing cannot be predicted: it must cut every picture alike, and send it in order"
	} else if s.CutElsewhere {
		report.PathReason = fmt.Sprintf("the NIC splits off payloads of %d bytes behind one row header, and the sender packs otherwise; turn zero_copy off", splitPayload)
	} else if f.places() {
		report.Path = "dma"
	}
	addDrops(report.Packets.Dropped, &s.Dropped)
	if s.ClockAgrees {
		report.Clock.Source = "rtp"
	} else if s.Locks > 0 {
		report.Clock.Source = "host"
	}
	if s.SkewKnown {
		report.SkewMS = new(milliseconds(s.Skew))
	}
	for i, leg := range f.plan.Stream.Legs {
		report.Legs = append(report.Legs, status.Leg{
			Port: f.plan.Ports[i], Group: leg.Destination.Addr().String(), UDPPort: leg.Destination.Port(), Source: alarm.Sources(&f.plan, i),
			Dispatch: f.ports[i].dispatch(leg.Destination, f.core), Received: s.Legs[i].Received, Lost: s.Legs[i].Lost,
		})
	}
	return report
}
