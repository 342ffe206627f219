package ingest

import (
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
		Memseg: h.budget(), Flows: []status.Flow{}, Alarms: h.alarms(),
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
		facts[i].GroupsMayFail = p.whyGroupsMayFail()
	}
	for _, f := range h.flows {
		if !f.onAir {
			document.Flows = append(document.Flows, f.describeOffAir())
			continue
		}
		known := alarm.Facts{
			Flow: &f.plan, Stats: alarm.NewCounters(f.plan.Carries(), &f.stats), Now: now, Stalled: document.Cores[f.core].Stalled,
			Settling: !h.options.Replay && time.Since(f.connected) < settling,
		}
		for _, p := range f.ports {
			known.Ports = append(known.Ports, facts[p.number])
		}
		document.Flows = append(document.Flows, f.describe(known, h.cores[f.core].cpu))
	}
	h.judgePTP(document)
	h.explainMismatches(document.Flows)
	h.addTiming(document)
	return document
}

func (h *Host) alarms() []status.Alarm {
	alarms := []status.Alarm{}
	if h.unfinished != nil {
		message := fmt.Sprintf("A change of flows was accepted and is not finished, so it is tried again each second: %s.", h.unfinished)
		alarms = append(alarms, status.Alarm{Code: "change_unfinished", Message: message})
	}
	if h.unreleased != nil {
		message := fmt.Sprintf("A flow that left could not give back its ring or its port: %s. Restart ingestd.", h.unreleased)
		alarms = append(alarms, status.Alarm{Code: "not_released", Message: message})
	}
	return alarms
}

func (h *Host) budget() status.Memseg {
	b, locked := memseg.Count(), machine.LockedMemory()
	report := status.Memseg{Limit: b.Limit, EAL: b.EAL, Flows: b.Flows, Free: b.Free, PerGrain: b.PerGrain}
	report.VFIOMaps.Limit, report.DMAEntries.Limit = machine.VFIOUserMaps, uint64(machine.DMAEntryLimit())
	for _, f := range h.flows {
		if f.onAir && slices.ContainsFunc(f.mapped, func(p *port) bool { return p.dmaKind == dma.IOMMU }) {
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
	own := slices.DeleteFunc(slices.Clone(h.flows), func(f *flow) bool { return !f.onAir || f.core != number })
	sampled := slices.DeleteFunc(slices.Clone(own), func(f *flow) bool { return f.unassigned })
	err := c.Do(func() {
		c.stats = c.Stats()
		for i, p := range h.ports {
			c.inputs[i] = inputSample{p.inputs[number].Stats(), p.receivers[number].Overflow()}
		}
		for _, f := range sampled {
			f.engine.Sample(&f.stats)
		}
	})
	return status.Core{
		CPU: c.cpu, Node: c.node, Flows: len(own), Stalled: err != nil, Unmanaged: h.permit.Err() == nil, Load: math.Round(c.load.update(c.stats)*1000) / 1000,
		BusySeconds: float64(c.stats.Busy) / 1e9, LongestGapUS: float64(c.stats.LongestGap) / 1e3,
	}
}

func addDrops(counts map[string]uint64, dropped *[rtp.NumReasons]rtp.Sighting) {
	for reason, s := range dropped {
		if s.Count > 0 {
			counts[rtp.Reason(reason).String()] += s.Count
		}
	}
}

// HasFailed reports whether the host has a flow of this name that is not admitted.
func (h *Host) HasFailed(name string) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	f := flowNamed(h.flows, name)
	return f != nil && f.failure != nil
}
