package trend

import (
	"slices"
	"time"

	"github.com/ingestd/ingestd/internal/status"
)

const (
	keptEvents = 50
	// An event that comes again within this time is counted, so that one that flaps does not push out the rest.
	repeatTime = 5 * time.Minute
)

// Event is a change between one status and the next.
type Event struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
	// Subjects are the flows or ports to which it happened at once. The host's own events have none.
	Subjects []string `json:"subjects"`
	Fault    bool     `json:"fault"`
	Count    int      `json:"count"`

	seen time.Time
}

// changes gathers the events of one status.
type changes []Event

func (c *changes) note(fault bool, text string, subjects ...string) {
	at := slices.IndexFunc(*c, func(e Event) bool { return e.Text == text })
	if at < 0 {
		at = len(*c)
		*c = append(*c, Event{Text: text, Subjects: []string{}, Fault: fault, Count: 1})
	}
	(*c)[at].Subjects = append((*c)[at].Subjects, subjects...)
}

// noteEvents makes a new list, because summaries share the old one.
func (r *Recorder) noteEvents(document *status.Document, now time.Time) {
	var found changes
	if r.before == nil {
		found.note(false, "ingestd started")
		found.compareAlarms(nil, document.Alarms)
	} else {
		found.compareHosts(r.before, document)
		found.comparePorts(r.before.Ports, document.Ports)
	}
	found.compareFlows(r, document.Flows)
	for _, event := range found {
		event.Time = document.Time
		event.seen = now
		events := []Event{event}
		for _, old := range r.events {
			if old.Text == event.Text && slices.Equal(old.Subjects, event.Subjects) && now.Sub(old.seen) < repeatTime {
				events[0].Count += old.Count
			} else if len(events) < keptEvents {
				events = append(events, old)
			}
		}
		r.events = events
	}
}

func (c *changes) compareHosts(before, now *status.Document) {
	if reload := now.LastReload; reload != nil && (before.LastReload == nil || !before.LastReload.Time.Equal(reload.Time)) {
		if reload.OK {
			c.note(false, "config reloaded")
		} else {
			c.note(true, "reload rejected")
		}
	}
	c.compareAlarms(before.Alarms, now.Alarms)
}

func (c *changes) comparePorts(before, now []status.Port) {
	for i, port := range now[:min(len(now), len(before))] { // only a restart changes the list
		old := before[i]
		if port.Link && !old.Link {
			c.note(false, "link up", port.Name)
		} else if !port.Link && old.Link {
			c.note(true, "link down", port.Name)
		}
		if port.Resets > old.Resets {
			c.note(true, "the device was reset", port.Name)
		}
		if port.PTP != nil && old.PTP != nil && port.PTP.Grandmaster != old.PTP.Grandmaster && port.PTP.Grandmaster != "" {
			c.note(false, "grandmaster "+port.PTP.Grandmaster, port.Name)
		}
	}
}

func (c *changes) compareFlows(r *Recorder, flows []status.Flow) {
	present := make(map[string]bool, len(flows))
	for i := range flows {
		flow := &flows[i]
		present[flow.Name] = true
		before := &status.Flow{State: status.Waiting, Connection: flow.Connection}
		if record := r.flows[flow.Name]; record != nil {
			before = record.last
		} else if r.before != nil {
			c.note(false, "added", flow.Name)
		}
		c.compareFlow(before, flow)
	}
	if r.before == nil {
		return
	}
	for i := range r.before.Flows {
		if name := r.before.Flows[i].Name; !present[name] {
			c.note(false, "removed", name)
		}
	}
}

func (c *changes) compareFlow(before, now *status.Flow) {
	if by := now.Connection; by != nil && (before.Connection == nil || !before.Connection.Time.Equal(by.Time)) {
		c.note(false, "switched by "+by.By, now.Name)
	}
	if now.State != before.State && now.State != status.Waiting {
		c.note(now.State == status.Lost || now.State == status.Failed, now.State, now.Name)
	}
	c.compareAlarms(before.Alarms, now.Alarms, now.Name)
}

func (c *changes) compareAlarms(before, now []status.Alarm, subjects ...string) {
	lacks := func(alarms []status.Alarm, code string) bool {
		return !slices.ContainsFunc(alarms, func(a status.Alarm) bool { return a.Code == code })
	}
	for _, alarm := range before {
		if lacks(now, alarm.Code) {
			c.note(false, alarm.Code+" cleared", subjects...)
		}
	}
	for _, alarm := range now {
		if lacks(before, alarm.Code) {
			c.note(true, alarm.Code, subjects...)
		}
	}
}
