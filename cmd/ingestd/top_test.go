package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/tools/screen"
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

func timedDocument() *status.Document {
	ptp := &status.PTP{
		State: status.PTPOffset, Grandmaster: "39-A7-94-FF-FE-07-CB-D0", Domain: 127, ClockClass: 6, OffsetUS: -37e6,
		Relay: &status.PTPRelay{TAP: "ptp0", Delivered: 9},
	}
	return &status.Document{
		Time: time.Now(), Memseg: status.Memseg{Limit: 128},
		Alarms: []status.Alarm{{Code: status.AlarmPTPOffset, Message: strings.Repeat("The clock is off. ", 9) + "Set it."}},
		Ports:  []status.Port{{Name: "red", PTP: ptp}, {Name: "blue", PTP: &status.PTP{State: status.PTPNone, Domain: 127}}},
		Flows: []status.Flow{{
			Name: "studio-camera-1", State: status.Receiving,
			Alarms: []status.Alarm{{Code: "sender_timing", Message: strings.Repeat("It is wide. ", 20) + "Tell its maker."}, {Code: "leg_down"}},
			Legs: []status.Leg{
				{Port: "red", Timing: &status.Timing{Verdict: status.Wide, Declared: status.Narrow, Cinst: new(9), Cmax: 6, VRX: new(40), VRXFull: 9}},
				{Port: "blue", Timing: &status.Timing{Verdict: status.TimingUnknown, Reason: "Packets were lost."}},
			},
		}},
	}
}

func TestTopFitsEightyColumnsAndLosesNothing(t *testing.T) {
	d := timedDocument()
	var out strings.Builder
	(&topView{before: d, now: d, width: 80}).print(&out)
	text := strings.Join(screen.Wrap(out.String(), 80), "\n")
	expectPatterns(t, text,
		`red +offset +39-A7-94-FF-FE-07-CB-D0 +127 +6 +-37.0 s +0\nblue +none +- +127 `, `HOST ALARM ptp_offset: The clock`, `Set\s+it\.`,
		`LEG LOST\nstudio-camera-1 .* red .*\n  ! sender_timing, leg_down\n +blue`, `Tell\s+its\s+maker\.`,
		`studio-camera-1 +red +wide +narrow +9 of 6 +40 of 9 +-\nstudio-camera-1 +blue +unknown `)
	if long := regexp.MustCompile(`.{81}`).FindString(text); long != "" {
		t.Errorf("too long: %s", long)
	}
}

func TestStatusGivesPTPAndTheReasonsForVerdicts(t *testing.T) {
	d := timedDocument()
	var out strings.Builder
	printHost(&out, d)
	printVerdictReasons(&out, d.Flows)
	expectPatterns(t, out.String(), `red +offset +39-A7`, `to ptp0: 9 delivered`, `on blue is unknown: Packets were lost.`)
}

func expectPatterns(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, want := range patterns {
		if !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("no %s in:\n%s", want, text)
		}
	}
}
