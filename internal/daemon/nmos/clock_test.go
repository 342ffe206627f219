package nmos

import (
	"fmt"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
)

func TestTheNodesClockFollowsPTP(t *testing.T) {
	r := newRig(t, plainNode)
	const internal = `[{"name": "clk0", "ref_type": "internal"}]`
	ptp := func(locked bool) string {
		return fmt.Sprintf(`[{"name": "clk0", "ref_type": "ptp", "version": "IEEE1588-2008", "gmid": "02-00-00-ff-fe-00-00-0a", "traceable": true, "locked": %t}]`, locked)
	}
	clocks, version := internal, r.get(nodeAPI+"self").text("version")
	for _, step := range []struct{ state, alarm, want string }{
		{status.PTPNone, "", internal},
		{status.PTPOffset, "", ptp(false)},
		{status.PTPLocked, "", ptp(true)},
		{status.PTPOffset, "", ptp(true)},
		{status.PTPOffset, status.AlarmPTPOffset, ptp(false)},
		{status.PTPLocked, "", ptp(true)},
		{status.PTPNone, status.AlarmPTPLost, ptp(false)},
	} {
		blue := &status.PTP{State: step.state, Grandmaster: "02-00-00-FF-FE-00-00-0A", Traceable: true}
		r.node.FollowClock(&status.Document{Ports: []status.Port{{PTP: &status.PTP{State: status.PTPNone}}, {PTP: blue}}, Alarms: []status.Alarm{{Code: step.alarm}}})
		next := r.get(nodeAPI+"self").has("clocks", step.want).text("version")
		if (next != version) != (step.want != clocks) {
			t.Errorf("at %v, the version went from %s to %s", step, version, next)
		}
		clocks, version = step.want, next
	}
}
