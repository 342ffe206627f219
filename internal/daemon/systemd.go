package daemon

import (
	"fmt"
	"slices"
	"strings"
	"time"

	sd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/ingestd/ingestd/internal/status"
)

// supervisor tells systemd how the daemon is. Outside a unit it does nothing.
type supervisor struct {
	// feedEvery is 0 without a watchdog.
	feedEvery time.Duration
	fedAt     time.Time
	summary   string
}

func newSupervisor() *supervisor {
	limit, _ := sd.SdWatchdogEnabled(false) // a limit that cannot be read is none
	return &supervisor{feedEvery: min(limit/4, time.Second)}
}

// notify has no error to give: systemd acts on a message that does not come.
func notify(lines ...string) { _, _ = sd.SdNotify(false, strings.Join(lines, "\n")) }

// report feeds the watchdog if every polling thread answered, and keeps the line in "systemctl status" true.
func (s *supervisor) report(document *status.Document) {
	if s.feedEvery > 0 && time.Since(s.fedAt) >= s.feedEvery && !slices.ContainsFunc(document.Cores, func(c status.Core) bool { return c.Stalled }) {
		s.fedAt = time.Now()
		notify(sd.SdNotifyWatchdog)
	}
	receiving := 0
	alarms := len(document.Alarms)
	for _, flow := range document.Flows {
		if alarms += len(flow.Alarms); flow.State == status.Receiving {
			receiving++
		}
	}
	if summary := fmt.Sprintf("Flows receiving: %d of %d. Alarms: %d.", receiving, len(document.Flows), alarms); summary != s.summary {
		s.summary = summary
		notify("STATUS=" + summary)
	}
}
