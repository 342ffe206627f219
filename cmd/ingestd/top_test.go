package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
)

func TestTopShowsRatesAndPutsAlarmsFirst(t *testing.T) {
	start := time.Now()
	after := func(seconds uint64) *status.Document {
		return &status.Document{
			Time: start.Add(time.Duration(seconds) * time.Second), Memseg: status.Memseg{Limit: 128, Free: 64},
			Ports: []status.Port{{Name: "red", Link: true, Received: 432_000 * seconds}},
			Flows: []status.Flow{
				{Name: "restarted", ID: "1", Grains: status.Grains{Complete: 100 - seconds}, Legs: []status.Leg{{Port: "red"}}},
				{
					Name: "cam", ID: "2", State: status.Receiving, Grains: status.Grains{Complete: 50 * seconds, Damaged: 1, Missed: 2},
					Legs:        []status.Leg{{Port: "red", Received: 216_000 * seconds}, {Port: "blue", Received: 7, Lost: 9}},
					Alarms:      []status.Alarm{{Code: "leg_down", Message: "\x1b[2J"}},
					Replication: &status.Replication{Targets: []status.Target{{TargetInfo: "b.json", Provider: "tcp", State: status.TargetStalled, Lag: 4}}},
				},
			},
		}
	}
	var out strings.Builder
	(&topView{before: after(1), now: after(3)}).print(&out)
	for _, want := range []string{
		`\[#{10}\.{10}\] +64 of 128`, `red +up +432k`, `cam +b.json +tcp +stalled +4 `,
		`ALARMS\ncam +receiving +50.0 +3 +0 +red +216k +0 +leg_down\n +blue +0.0 +9 *\nrestarted +- `, `^[^\x1b]*$`,
	} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("no %s in:\n%s", want, out.String())
		}
	}
}
