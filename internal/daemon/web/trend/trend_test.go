package trend

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
)

// story gives a recorder four documents a second, of one flow with two legs.
type story struct {
	Recorder
	now   time.Time
	flow  status.Flow
	ports []status.Port
	last  Summary
}

func newStory() *story {
	s := &story{
		now:   time.Unix(1000, 0),
		flow:  status.Flow{Name: "cam", State: status.Receiving, Legs: []status.Leg{{Port: "red"}, {Port: "blue"}}},
		ports: []status.Port{{Name: "red", Link: true}, {Name: "blue", Link: true}},
	}
	s.tell(1, func() {})
	return s
}

func (s *story) tell(documents int, step func()) {
	for range documents {
		s.now = s.now.Add(250 * time.Millisecond)
		s.flow.Legs = slices.Clone(s.flow.Legs)
		step()
		s.last = s.Record(&status.Document{Time: s.now, Ports: slices.Clone(s.ports), Flows: []status.Flow{s.flow}}, s.now)
	}
}

func (s *story) onRed() {
	s.flow.Grains.Complete += 10
	s.flow.Legs[0].Received += 100
}

func (s *story) onBoth() {
	s.onRed()
	s.flow.Legs[1].Received += 100
}

func (s *story) events() string {
	var lines []string
	for _, event := range s.last.Events {
		lines = append(lines, fmt.Sprint(event.Text, " ", event.Subjects, " ", event.Count))
	}
	return strings.Join(lines, "; ")
}

func TestTheStatesOfLegs(t *testing.T) {
	s := newStory()
	expect := func(want string) {
		t.Helper()
		if got := strings.Join(s.last.Flows[0].Legs, " "); got != want {
			t.Errorf("the legs are %s, and should be %s", got, want)
		}
	}
	expect("waiting waiting")
	s.tell(2, s.onBoth)
	expect("ok ok")
	s.flow.Legs = []status.Leg{{Port: "red", Received: 200, Lost: 1}, s.flow.Legs[1]}
	s.tell(1, s.onBoth)
	expect("losing ok")
	s.tell(5, s.onRed)
	expect("ok silent")
	s.flow.Alarms = []status.Alarm{{Code: "leg_down", Message: "The flow is unprotected, because none of the packets on leg 2, x, can be used."}}
	s.tell(1, s.onBoth)
	expect("ok unusable")
	s.ports[1].Link = false
	s.tell(1, s.onRed)
	expect("ok no_link")
	s.flow.State = status.Lost
	s.tell(1, func() {})
	expect("silent no_link")
}

func TestHistoryHasFiveMinutesOfRatesAndLosses(t *testing.T) {
	s := newStory()
	s.tell(4*400, s.onBoth)
	s.tell(4, func() {
		s.onRed()
		s.flow.Legs[1].Lost += 5
		s.flow.Packets.Lost += 2
		s.flow.Grains.Damaged++
	})
	points, _ := s.History("cam")
	want := Point{Time: 401000, Good: 40, Bad: 4, Packets: [2]float32{400, 0}, LegLost: [2]float32{0, 20}, Lost: 8}
	if len(points) != 300 || points[299] != want {
		t.Fatalf("of %d points, the last is %+v", len(points), points[len(points)-1])
	}
	s.tell(8, s.onBoth)
	if ago := s.last.Flows[0].LastDamage; ago == nil || *ago != 2 {
		t.Errorf("the last damage was %v s ago", ago)
	}

	s.flow.Grains = status.Grains{}
	s.tell(4, s.onBoth)
	if points, _ = s.History("cam"); points[299].Good != 30 || points[299].Bad != 0 {
		t.Errorf("after the counters started again: %+v", points[299])
	}
	s.Record(&status.Document{}, s.now)
	if _, known := s.History("cam"); known {
		t.Error("a flow that has left is remembered")
	}
}

func TestOnlyWholeGrainsOfThePresentSourceCount(t *testing.T) {
	s := newStory()
	s.tell(1, s.onBoth)
	whole := s.now
	s.tell(4, func() { s.flow.Grains.Concealed++ })
	if got := s.last.Flows[0].Whole; !got.Equal(whole) {
		t.Errorf("the last whole grain came at %s, not %s", whole, got)
	}
	s.tell(1, func() {
		s.onBoth()
		s.flow.Legs[0].Group = "233.252.0.9"
	})
	if got := s.last.Flows[0].Whole; !got.IsZero() {
		t.Errorf("a new source has a whole grain from %s", got)
	}
}

func TestAKindOfDataThatStopsIsNoticed(t *testing.T) {
	s := newStory()
	var packets uint64
	s.tell(20, func() {
		packets++
		s.flow.ANC = &status.ANC{Kinds: []status.ANCKind{{DID: 0x60, Packets: packets}, {DID: 0x61, Packets: min(packets, 4)}}}
	})
	if got := s.last.Flows[0].Kinds; !slices.Equal(got, []bool{true, false}) {
		t.Error(got)
	}
}

func TestEventsAreMergedAndBounded(t *testing.T) {
	s := newStory()
	for range 100 {
		s.tell(1, func() { s.flow.Alarms = []status.Alarm{{Code: "leg_loss"}} })
		s.tell(1, func() { s.flow.Alarms = nil })
	}
	s.tell(1, func() {
		s.ports[0].Link = false
		s.ports[1].Link = false
		s.flow.Name = "next"
	})
	const want = "removed [cam] 1; receiving [next] 1; added [next] 1; link down [red blue] 1; " +
		"leg_loss cleared [cam] 100; leg_loss [cam] 100; receiving [cam] 1; ingestd started [] 1"
	if got := s.events(); got != want {
		t.Errorf("the events are: %s", got)
	}
	s.tell(100, func() { s.flow.Name += "x" })
	if len(s.last.Events) != keptEvents {
		t.Errorf("%d events are kept", len(s.last.Events))
	}
}
