package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/ingestd/ingestd/internal/status"
)

// printPTP prints what the ports hear after an empty line, or nothing if they do not watch PTP.
func printPTP(out io.Writer, ports []status.Port) {
	if !slices.ContainsFunc(ports, func(p status.Port) bool { return p.PTP != nil }) {
		return
	}
	rows := [][]any{{"PORT", "PTP", "GRANDMASTER", "DOMAIN", "CLASS", "OFFSET", "CHANGES"}}
	for _, p := range ports {
		switch heard := p.PTP; {
		case heard == nil:
		case heard.State == status.PTPNone:
			rows = append(rows, []any{p.Name, heard.State, "-", heard.Domain, "-", "-", heard.Changes})
		default:
			rows = append(rows, []any{p.Name, heard.State, heard.Grandmaster, heard.Domain, heard.ClockClass, describeClockOffset(heard.OffsetUS), heard.Changes})
		}
	}
	fmt.Fprintln(out)
	printTable(out, rows)
}

func describeClockOffset(microseconds float64) string {
	const perSecond = float64(time.Second / time.Microsecond)
	switch size := math.Abs(microseconds); {
	case size < 1000:
		return fmt.Sprintf("%+.1f µs", microseconds)
	case size < perSecond:
		return fmt.Sprintf("%+.1f ms", microseconds/1000)
	}
	return fmt.Sprintf("%+.1f s", microseconds/perSecond)
}

// printPTPDetails adds the relays' counters, and the flows whose SDP names another clock.
func printPTPDetails(out io.Writer, d *status.Document) {
	printPTP(out, d.Ports)
	for _, p := range d.Ports {
		if p.PTP != nil && p.PTP.Relay != nil {
			r := p.PTP.Relay
			say(out, "Port %s relays PTP to %s: %d delivered, %d sent, %d blocked.", p.Name, r.TAP, r.Delivered, r.Sent, r.Blocked)
		}
	}
	for _, f := range d.Flows {
		if matches := f.Clock.ReferenceMatches; matches != nil && !*matches {
			say(out, "NOTE the SDP of %s names the clock %s, which its ports do not hear.", f.Name, f.Clock.Reference)
		}
	}
}
