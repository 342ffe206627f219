package main

import (
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
)

func TestPTPIsPrintedOnlyWhereItIsWatched(t *testing.T) {
	const house = "02-00-00-FF-FE-00-00-0A"
	d := programme(1)
	d.Ports = []status.Port{{Name: "red"}, {Name: "blue"}, {Name: "far"}}
	var out strings.Builder
	printPTPDetails(&out, d)
	if out.Len() > 0 {
		t.Error(out.String())
	}

	relay := &status.PTPRelay{TAP: "ptp0", Delivered: 3, Sent: 2, Blocked: 1}
	d.Ports[0].PTP = &status.PTP{State: status.PTPLocked, Grandmaster: house, Domain: 127, ClockClass: 6, OffsetUS: 21.4, Relay: relay}
	d.Ports[1].PTP = &status.PTP{State: status.PTPNone, Domain: 127}
	d.Ports[2].PTP = &status.PTP{State: status.PTPOffset, Grandmaster: house, Domain: 127, ClockClass: 248, OffsetUS: -37e6, Changes: 2}
	d.Flows[0].Clock = status.Clock{Reference: "ptp=other", ReferenceMatches: new(false)}
	d.Flows[1].Clock = status.Clock{Reference: "ptp=house", ReferenceMatches: new(true)}
	const table = `
PORT  PTP     GRANDMASTER              DOMAIN  CLASS  OFFSET    CHANGES
red   locked  02-00-00-FF-FE-00-00-0A  127     6      +21.4 µs  0
blue  none    -                        127     -      -         0
far   offset  02-00-00-FF-FE-00-00-0A  127     248    -37.0 s   2
`
	printPTPDetails(&out, d)
	if out.String() != table+`Port red relays PTP to ptp0: 3 delivered, 2 sent, 1 blocked.
NOTE the SDP of cam names the clock ptp=other, which its ports do not hear.
` {
		t.Error(out.String())
	}
	out.Reset()
	(&topView{before: d, now: d}).print(&out)
	if !strings.Contains(out.String(), table) {
		t.Error(out.String())
	}
}
