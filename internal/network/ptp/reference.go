package ptp

import (
	"slices"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Compare returns the reference clock to show for a stream, and whether its ports hear one that its SDP names.
// That is nil if no port hears PTP, or if the SDP asks nothing of it.
func Compare(clocks []sdp.ReferenceClock, ports []*status.PTP) (reference string, matches *bool) {
	if len(clocks) == 0 {
		return "", nil
	}
	reference = clocks[0].Text
	for _, clock := range clocks {
		asksNothing := !clock.PTP || !clock.Traceable && clock.Grandmaster == ""
		if asksNothing || !slices.ContainsFunc(ports, hearsGrandmaster) {
			continue
		}
		if slices.ContainsFunc(ports, func(heard *status.PTP) bool { return hearsGrandmaster(heard) && is(clock, heard) }) {
			return clock.Text, new(true)
		}
		if matches == nil {
			reference = clock.Text
			matches = new(false)
		}
	}
	return reference, matches
}

func hearsGrandmaster(heard *status.PTP) bool { return heard != nil && heard.State != status.PTPNone }

func is(clock sdp.ReferenceClock, heard *status.PTP) bool {
	if clock.Traceable {
		return heard.Traceable
	}
	return clock.Grandmaster == heard.Grandmaster && (clock.Domain < 0 || clock.Domain == heard.Domain)
}
