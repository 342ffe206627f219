package ingest

import (
	"cmp"
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/ingest/alarm"
	"github.com/ingestd/ingestd/internal/status"
)

func (h *Host) describePort(p *port, now int64, facts *alarm.Port) status.Port {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	report := status.Port{
		Name: p.settings.Name, Device: cmp.Or(p.settings.Device, p.settings.Interface), Driver: p.Driver(), Link: p.link,
		DMAMap: string(p.dmaKind), Node: p.Node(), Dropped: map[string]uint64{}, Groups: len(p.groups), IGMP: 3,
	}
	p.readDeviceCounters()
	report.Resets = p.resets
	report.RxMissed = p.deviceMissed.sum
	report.RxErrors = p.deviceErrors.sum
	if p.kernel != nil {
		report.RxMissed = p.kernel.Missed()
	}
	if p.agent != nil {
		report.IGMP = p.agent.Version(time.Now())
	}
	if p.ptp != nil {
		report.PTP = p.ptp.describe(p.settings.Name)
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

func (p *port) readDeviceCounters() {
	if p.recovering {
		return
	}
	if missed, damaged, known := p.Missed(); known {
		p.deviceMissed.update(missed)
		p.deviceErrors.update(damaged)
	}
}

// total follows a counter of a device, which starts again when that is reset.
type total struct{ sum, last uint64 }

func (t *total) update(reading uint64) {
	if reading < t.last {
		t.last = 0
	}
	t.sum += reading - t.last
	t.last = reading
}

func latest(a, b rtp.Sighting) rtp.Sighting {
	if b.At > a.At {
		return b
	}
	return a
}
