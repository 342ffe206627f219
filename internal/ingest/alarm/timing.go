package alarm

import (
	"fmt"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/timing"
)

// SenderTiming returns an alarm for the first leg whose sure verdict is worse than its SDP declares, if there is one.
func SenderTiming(legs []status.Leg) []status.Alarm {
	for _, leg := range legs {
		if t := leg.Timing; t != nil && t.IsWorseThanDeclared() {
			message := fmt.Sprintf("The SDP declares a %s sender, and %s:%d arrives on port %s as %s. %s %s",
				timing.Words(t.Declared), leg.Group, leg.UDPPort, leg.Port, timing.Words(t.Verdict), t.Reason, whereToLook(legs))
			return []status.Alarm{{Code: "sender_timing", Message: message}}
		}
	}
	return nil
}

func whereToLook(legs []status.Leg) string {
	for _, leg := range legs {
		if t := leg.Timing; t != nil && t.Verdict != status.TimingUnknown && !t.IsWorseThanDeclared() {
			return "The other leg arrives as declared, so look at this leg's path first."
		}
	}
	return "The network adds bursts and delay, so capture beside the sender before you tell its maker."
}
