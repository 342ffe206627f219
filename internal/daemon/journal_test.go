package daemon

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ingestd/ingestd/internal/status"
)

// plant is two flows on one port, and the journal of their status.
type plant struct {
	journal *journal
	logs    *observer.ObservedLogs
	now     time.Time
	link    bool
}

func newPlant() *plant {
	core, logs := observer.New(zap.InfoLevel)
	p := &plant{journal: newJournal(zap.New(core)), logs: logs, now: time.Unix(1e9, 0), link: true}
	p.run(time.Minute, status.Receiving)
	p.lines()
	return p
}

func (p *plant) run(span time.Duration, state string, codes ...string) {
	for end := p.now.Add(span); p.now.Before(end); p.now = p.now.Add(statusInterval) {
		document := &status.Document{Time: p.now, Ports: []status.Port{{Name: "red", Link: p.link}}}
		for _, name := range []string{"a", "b"} {
			flow := status.Flow{Name: name, State: state, Legs: []status.Leg{{Port: "red"}}}
			for _, code := range codes {
				flow.Alarms = append(flow.Alarms, status.Alarm{Code: code, Message: "raised"})
			}
			document.Flows = append(document.Flows, flow)
		}
		p.journal.record(document, nil, nil)
	}
}

func (p *plant) lines() (lines []string) {
	for _, entry := range p.logs.TakeAll() {
		lines = append(lines, fmt.Sprint(entry.Message, " ", entry.ContextMap()))
	}
	return lines
}

func (p *plant) expect(t *testing.T, want ...string) {
	t.Helper()
	if got := p.lines(); !slices.Equal(got, want) {
		t.Errorf("the log has %q, want %q", got, want)
	}
}

func TestALinkLossIsOneEvent(t *testing.T) {
	p := newPlant()
	p.run(statusInterval, status.Receiving, "packet_loss") // the flows notice first
	p.link = false
	p.run(time.Hour, status.Lost, "no_packets")
	p.link = true
	p.run(time.Second, status.Lost, "no_packets")
	p.run(time.Second, status.Receiving, "packet_loss")
	p.run(time.Minute, status.Receiving)
	p.expect(t, "link down map[flows:[a b] port:red]", "link up map[flows:[a b] port:red]")
}

func TestFlowsThatDoNotReturnWithTheLinkAreLogged(t *testing.T) {
	p := newPlant()
	p.link = false
	p.run(time.Second, status.Lost, "no_packets")
	p.link = true
	p.run(time.Second, status.Lost, "no_packets")
	p.lines()
	p.run(time.Minute, status.Lost, "no_packets")
	p.expect(t, "flow lost map[flow:a]", "raised map[alarm:no_packets flow:a]", "flow lost map[flow:b]", "raised map[alarm:no_packets flow:b]")
}

func TestAFlappingAlarmIsLimitedAndItsLastStateIsLogged(t *testing.T) {
	for _, standing := range [][]string{nil, {"wrong_source"}} {
		p := newPlant()
		for range 200 {
			p.run(statusInterval, status.Receiving, "wrong_source")
			p.run(statusInterval, status.Receiving)
		}
		if n := p.logs.FilterField(zap.String("flow", "a")).Len(); n < 6 || n > 16 {
			t.Errorf("400 changes in 100 s made %d lines, want 6 at once and 10 more", n)
		}
		p.run(changeInterval+time.Second, status.Receiving, standing...)
		lines := p.lines()
		want := map[int]string{0: "alarm cleared", 1: "raised"}[len(standing)] + " map[alarm:wrong_source flow:b]"
		if last := lines[len(lines)-1]; last != want {
			t.Errorf("the last word is %q, want %q", last, want)
		}
	}
}

func TestRemovedFlowsAreForgotten(t *testing.T) {
	p := newPlant()
	p.link = false
	p.run(time.Second, status.Lost, "wrong_source")
	p.journal.record(&status.Document{Time: p.now.Add(time.Minute)}, nil, nil)
	for s := range p.journal.subjects {
		if s.kind == "flow" {
			t.Errorf("%v is still kept", s)
		}
	}
	if n := len(p.journal.quietUntil) + len(p.journal.before); n > 0 {
		t.Errorf("%d entries are still kept", n)
	}
}

func TestAStalledCoreIsLoggedWithoutFlows(t *testing.T) {
	p := newPlant()
	for _, stalled := range []bool{false, true, true, false} {
		p.journal.record(&status.Document{Time: p.now, Cores: []status.Core{{CPU: 2, Stalled: stalled}}}, nil, nil)
	}
	p.expect(t, "the polling thread does not respond, so the watchdog is not fed map[core:2]", "the polling thread responds again map[core:2]")
}

func TestAFlowThatIsOffAirIsNotLoggedAsReceiving(t *testing.T) {
	for _, state := range []string{status.Failed, status.Disconnected} {
		p := newPlant()
		p.run(time.Minute, state)
		p.expect(t)
		p.run(time.Minute, status.Receiving)
		p.expect(t, "flow receiving map[flow:a]", "flow receiving map[flow:b]")
	}
}

func TestANodeThatNoRegistryHasIsLoggedOnce(t *testing.T) {
	p := newPlant()
	unregistered := []status.Alarm{{Code: "reload_rejected"}, {Code: status.AlarmNMOSUnregistered, Message: "no registry"}}
	for _, alarms := range [][]status.Alarm{unregistered, unregistered, nil, nil} {
		p.journal.record(&status.Document{Time: p.now, Alarms: alarms}, nil, nil)
	}
	p.expect(t, "no registry map[alarm:nmos_unregistered]", "alarm cleared map[alarm:nmos_unregistered]")
}
