package switchboard

import (
	"fmt"
	"slices"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
)

// Annotate adds to the host's status the connections, the flows that have no ring yet, and trouble with the stored state.
func (b *Board) Annotate(document *status.Document) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	flows := map[string]status.Flow{}
	for _, flow := range document.Flows {
		flows[flow.Name] = flow
	}
	for _, l := range b.lines {
		flow, known := flows[l.name()]
		if !known && l.hasRing() {
			continue // a reload is taking it out
		} else if !known {
			flow = l.describeAwaiting()
		}
		if c := l.inForce().Connection; c != nil {
			flow.Connection = &status.Connection{By: textfile.Printable(c.By), Time: c.Time}
		}
		if l.misfit != nil {
			flow.Alarms = slices.Concat(flow.Alarms, []status.Alarm{{Code: "connection_not_restored", Message: l.explainMisfit()}})
		}
		flows[l.name()] = flow
	}
	document.Flows = inOrder(flows, b.site.order, document.Flows)
	if b.unusable != nil {
		message := fmt.Sprintf("The flows have the config's sources and cannot be switched, because %s.", b.unusable)
		document.Alarms = append(document.Alarms, status.Alarm{Code: "state_unusable", Message: message})
	}
	if b.unsaved != nil {
		message := fmt.Sprintf("The connections on air would not outlive a restart: %s.", b.unsaved)
		document.Alarms = append(document.Alarms, status.Alarm{Code: "state_not_stored", Message: message})
	}
}

// inOrder lists flows by the config's order. Those that a reload is adding come last, in the host's.
func inOrder(flows map[string]status.Flow, order []string, ofHost []status.Flow) []status.Flow {
	ordered := make([]status.Flow, 0, len(flows))
	take := func(name string) {
		if flow, found := flows[name]; found {
			ordered = append(ordered, flow)
			delete(flows, name)
		}
	}
	for _, name := range order {
		take(name)
	}
	for _, flow := range ofHost {
		take(flow.Name)
	}
	return ordered
}

func (l *line) describeAwaiting() status.Flow {
	const none = -1
	f := l.configured
	return status.Flow{
		Name: f.Name, Media: f.Carries().String(), Group: f.GroupName(), State: status.Disconnected, Core: none,
		Ring:    status.Ring{Node: none},
		Packets: status.Packets{Dropped: map[string]uint64{}},
		Clock:   status.Clock{Source: "none"},
		Legs:    []status.Leg{},
		Alarms:  []status.Alarm{},
	}
}
