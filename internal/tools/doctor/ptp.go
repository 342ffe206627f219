package doctor

import (
	"slices"
	"time"

	"github.com/ingestd/ingestd/internal/network/ptp"
	"github.com/ingestd/ingestd/internal/status"
)

// staleAfter is the age at which a daemon's status says nothing of the present.
const staleAfter = 5 * time.Second

var ptpFixes = map[string]string{
	status.AlarmPTPLost:      "bring PTP to the port, or correct ptp.domain; meanwhile the clock drifts, whatever its daemons say",
	status.AlarmPTPOffset:    "set up ptp4l and chronyd as time.md shows",
	status.AlarmPTPSplit:     "let both networks elect one grandmaster",
	status.AlarmPTPRelayDown: "mend the TAP; the daemon then takes it up by itself",
}

// ptp goes by what a running daemon hears. The kernel and the time daemons say that all is well long after a grandmaster has gone.
func (f *facts) ptp() (findings []Finding) {
	if f.daemon == nil || !slices.ContainsFunc(f.daemon.Ports, func(p status.Port) bool { return p.PTP != nil }) {
		return f.unwatched()
	}
	if f.daemonAge > staleAfter {
		return warn("restart the daemon", "the daemon's status is %s old, so what it heard of PTP may no longer hold", f.daemonAge.Round(time.Second))
	}
	for _, alarm := range f.daemon.Alarms {
		if fix, found := ptpFixes[alarm.Code]; found {
			findings = append(findings, warn(fix, "%s", alarm.Message)...)
		}
	}
	isExplained := len(findings) > 0
	for _, port := range f.daemon.Ports {
		if port.PTP.State == status.PTPLocked || !isExplained {
			findings = append(findings, heardOn(port)...)
		}
	}
	for _, flow := range f.daemon.Flows {
		if matches := flow.Clock.ReferenceMatches; matches != nil && !*matches {
			findings = append(findings, warn("fetch the sender's SDP anew, and check that the sender follows the plant's grandmaster",
				"the SDP of flow %q names the clock %q, which its ports do not hear", flow.Name, flow.Clock.Reference)...)
		}
	}
	return findings
}

func (f *facts) unwatched() []Finding {
	switch {
	case f.config.PTP != nil:
		return warn("run the doctor again once the daemon runs with this config", "no daemon is watching PTP, so the clock cannot be compared with the grandmaster's")
	case f.configured || f.daemon != nil:
		return warn("add \"ptp: {domain: 127}\" to the config, with the plant's domain", "nothing compares the clock with the grandmaster's, so its loss would go unseen")
	}
	return nil
}

func heardOn(port status.Port) []Finding {
	const wait = "run the doctor again in ten seconds"
	heard := port.PTP
	switch {
	case heard.State == status.PTPNone:
		return warn(wait, "port %s has yet to hear a grandmaster in domain %d", port.Name, heard.Domain)
	case heard.State == status.PTPOffset:
		return warn(wait, "on port %s, the host's TAI is %+.1f µs from PTP's time, which is over max_offset", port.Name, heard.OffsetUS)
	case heard.Timescale == status.TimescaleArbitrary:
		return ok("on port %s, the host's TAI is %+.1f µs from grandmaster %s, whose timescale is arbitrary", port.Name, heard.OffsetUS, heard.Grandmaster)
	}
	return ok("on port %s, the host's TAI is %+.1f µs from grandmaster %s", port.Name, heard.OffsetUS, heard.Grandmaster)
}

// taps only warns: the unit's --keep-going lets the flows start without a relay.
func (f *facts) taps() (findings []Finding) {
	for _, p := range f.ports {
		if p.tapErr != nil {
			findings = append(findings, warn(ptp.MakeTAP(p.PTPTap), "port %s cannot relay PTP: %v", p.Name, p.tapErr)...)
		} else if p.PTPTap != "" {
			findings = append(findings, ok("port %s can relay PTP to the TAP %s", p.Name, p.PTPTap)...)
		}
	}
	return findings
}
