package ingest

import (
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/network/ptp"
	"github.com/ingestd/ingestd/internal/status"
)

// tunePTP takes the settings of a new config.
func (h *Host) tunePTP(settings *config.PTP) {
	for _, p := range h.ports {
		if p.ptp != nil && settings != nil {
			p.ptp.watcher.Tune(*settings)
		}
	}
}

// judgePTP adds the alarms, and each flow's reference clock, to a status that has the ports and flows.
func (h *Host) judgePTP(document *status.Document) {
	var reports []ptp.Report
	for _, p := range h.ports {
		if p.ptp != nil {
			reports = append(reports, p.ptp.report)
		}
	}
	document.Alarms = append(document.Alarms, h.ptpJudge.Alarms(reports, time.Now())...)
	for i, f := range h.flows {
		if !f.onAir || len(f.ports) == 0 {
			continue
		}
		var heard []*status.PTP
		for _, p := range f.ports {
			heard = append(heard, document.Ports[p.number].PTP)
		}
		clock := &document.Flows[i].Clock
		clock.Reference, clock.ReferenceMatches = ptp.Compare(f.plan.Stream.Clocks, heard)
	}
}
