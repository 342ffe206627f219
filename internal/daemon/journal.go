package daemon

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/time/rate"

	"github.com/ingestd/ingestd/internal/ingest/alarm"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
)

const (
	// A subject may log this many changes at once, and then one in each interval.
	burstOfChanges = 6
	changeInterval = 10 * time.Second
)

// subject is one thing whose changes of state are logged, such as one alarm of one flow.
type subject struct{ kind, name, code string }

type subjectState struct {
	logged    string
	allowance *rate.Limiter
}

// journal logs the differences between one status and the next. A change that
// is held back is logged later if it still holds, so the last word is always true.
type journal struct {
	log      *zap.Logger
	subjects map[subject]*subjectState
	// quietUntil holds back a flow's changes while its link is down, and until it has had time to recover.
	quietUntil map[string]time.Time
	// before is each flow as the last status had it.
	before map[string]*status.Flow
}

func newJournal(log *zap.Logger) *journal {
	return &journal{log: log, subjects: map[subject]*subjectState{}, quietUntil: map[string]time.Time{}}
}

// changed reports whether to log that s is now in a state. A subject starts in "".
func (j *journal) changed(s subject, state string, now time.Time) bool {
	known := j.subjects[s]
	if known == nil {
		known = &subjectState{allowance: rate.NewLimiter(rate.Every(changeInterval), burstOfChanges)}
		j.subjects[s] = known
	}
	if known.logged == state || !known.allowance.AllowN(now, 1) {
		return false
	}
	known.logged = state
	return true
}

func (j *journal) record(document *status.Document, publishErr error, fromDPDK []string) {
	now := document.Time
	if publishErr == nil {
		j.changed(subject{kind: "status"}, "", now)
	} else if j.changed(subject{kind: "status"}, "failing", now) {
		j.log.Error("status.json cannot be written", zap.Error(publishErr))
	}
	for _, message := range fromDPDK {
		if j.changed(subject{kind: "dpdk"}, message, now) {
			j.log.Warn("DPDK: " + textfile.Printable(message))
		}
	}
	for _, core := range document.Cores {
		j.recordCore(core, now)
	}
	for _, port := range document.Ports {
		j.recordPort(port, document.Flows, now)
		j.recordGrandmaster(port, now)
	}
	for _, code := range timedAlarms {
		j.recordHostAlarm(code, document.Alarms, now)
	}
	present := map[string]*status.Flow{}
	for i, flow := range document.Flows {
		present[flow.Name] = &document.Flows[i]
		j.recordFlow(flow, now)
	}
	j.before = present
	maps.DeleteFunc(j.subjects, func(s subject, _ *subjectState) bool { return s.kind == "flow" && present[s.name] == nil })
	maps.DeleteFunc(j.quietUntil, func(_ string, until time.Time) bool { return until.Before(now) })
}

func (j *journal) recordCore(core status.Core, now time.Time) {
	s, name := subject{kind: "core", name: strconv.Itoa(core.CPU)}, zap.Int("core", core.CPU)
	if core.Stalled && j.changed(s, "stalled", now) {
		j.log.Error("the polling thread does not respond, so the watchdog is not fed", name)
	} else if !core.Stalled && j.changed(s, "", now) {
		j.log.Info("the polling thread responds again", name)
	}
}

// timedAlarms are the host's alarms that time alone raises. The others are logged where they arise.
var timedAlarms = append([]string{status.AlarmNMOSUnregistered}, status.PTPAlarms...)

func (j *journal) recordHostAlarm(name string, alarms []status.Alarm, now time.Time) {
	s := subject{kind: "host", code: name}
	code := zap.String("alarm", s.code)
	at := slices.IndexFunc(alarms, func(a status.Alarm) bool { return a.Code == s.code })
	if at >= 0 && j.changed(s, "raised", now) {
		j.log.Warn(textfile.Printable(alarms[at].Message), code)
	} else if at < 0 && j.changed(s, "", now) {
		j.log.Info("alarm cleared", code)
	}
}

// recordPort logs a link's loss once, with its flows, in place of a line for each.
func (j *journal) recordPort(port status.Port, flows []status.Flow, now time.Time) {
	var names []string
	for _, flow := range flows {
		if slices.ContainsFunc(flow.Legs, func(leg status.Leg) bool { return leg.Port == port.Name }) {
			if names = append(names, flow.Name); !port.Link {
				j.quietUntil[flow.Name] = now.Add(3 * time.Second)
			}
		}
	}
	state, level, message := "", zapcore.InfoLevel, "link up"
	if !port.Link {
		state, level, message = "down", zapcore.ErrorLevel, "link down"
	}
	if j.changed(subject{kind: "port", name: port.Name}, state, now) {
		j.log.Log(level, message, zap.String("port", port.Name), zap.Strings("flows", names))
	}
}

func (j *journal) recordGrandmaster(port status.Port, now time.Time) {
	if port.PTP == nil || port.PTP.State == status.PTPNone {
		return
	}
	if j.changed(subject{kind: "grandmaster", name: port.Name}, port.PTP.Grandmaster, now) {
		j.log.Info("the port hears a new PTP grandmaster", zap.String("port", port.Name), zap.String("grandmaster", port.PTP.Grandmaster))
	}
}

// stoodBefore lets an alarm wait for one status: a flow misses its packets sooner than a NIC reports its link down.
func (j *journal) stoodBefore(flow, code string) bool {
	before := j.before[flow]
	return before != nil && slices.ContainsFunc(before.Alarms, func(a status.Alarm) bool { return a.Code == code })
}

func (j *journal) recordFlow(flow status.Flow, now time.Time) {
	name, quiet := zap.String("flow", flow.Name), j.quietUntil[flow.Name].After(now)
	if flow.State != status.Waiting && !quiet && j.changed(subject{"flow", flow.Name, ""}, flow.State, now) {
		// The host logs a disconnection, and a failed flow has its alarm.
		switch flow.State {
		case status.Lost:
			j.log.Warn("flow lost", name)
		case status.Receiving:
			j.log.Info("flow receiving", name)
		}
	}
	standing := map[string]bool{}
	for _, a := range flow.Alarms {
		standing[a.Code] = true
		if alarm.FollowsLinkLoss(a.Code) && (quiet || !j.stoodBefore(flow.Name, a.Code)) {
			continue
		}
		if j.changed(subject{"flow", flow.Name, a.Code}, "raised", now) {
			j.log.Warn(textfile.Printable(a.Message), name, zap.String("alarm", a.Code))
		}
	}
	for s := range j.subjects {
		if s.kind == "flow" && s.name == flow.Name && s.code != "" && !standing[s.code] && !quiet && j.changed(s, "", now) {
			j.log.Info("alarm cleared", name, zap.String("alarm", s.code))
		}
	}
}
