package resource

import (
	"slices"
	"strings"

	"github.com/ingestd/ingestd/internal/status"
)

// clock is the host's reference. With no grandmaster ever heard, it is internal.
type clock struct {
	grandmaster           string
	isTraceable, isLocked bool
}

// FollowClock takes the node's clock from a status.
func (c *Catalog) FollowClock(document *status.Document) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if next := c.clock.after(document); next != c.clock {
		c.clock = next
		c.current = nil
		c.refresh()
	}
}

// after keeps the lock through an offset that is too brief for its alarm, since each change is a new version for every controller.
func (c clock) after(document *status.Document) clock {
	for _, state := range []string{status.PTPLocked, status.PTPOffset} {
		i := slices.IndexFunc(document.Ports, func(p status.Port) bool { return p.PTP != nil && p.PTP.State == state })
		if i < 0 {
			continue
		}
		heard := document.Ports[i].PTP
		isOff := slices.ContainsFunc(document.Alarms, func(a status.Alarm) bool { return a.Code == status.AlarmPTPOffset })
		return clock{heard.Grandmaster, heard.Traceable, state == status.PTPLocked || c.isLocked && !isOff}
	}
	c.isLocked = false
	return c
}

func (c clock) describe() object {
	if c.grandmaster == "" {
		return object{"name": clockName, "ref_type": "internal"}
	}
	return object{
		"name":      clockName,
		"ref_type":  "ptp",
		"version":   "IEEE1588-2008",
		"gmid":      strings.ToLower(c.grandmaster),
		"traceable": c.isTraceable,
		"locked":    c.isLocked,
	}
}
