package switchboard

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/usage"
)

const twoFlows = "[{name: a, sdp: one.sdp, ports: [red]}, {name: b, sdp: one.sdp, ports: [red]}]"

func TestTheLegsThatAFlowShows(t *testing.T) {
	r := newRig(t, `[{name: single, sdp: one.sdp, ports: [red]}, {name: pair, sdp: pair.sdp, ports: [red]},
  {name: twice, ports: [red, red]}, {name: both, sdp: one.sdp, ports: [red, blue]}]`)
	for i, want := range []int{1, 2, 2, 2} {
		if got := r.Receivers()[i]; len(got.Ports) != want || len(got.Active.Legs) != want {
			t.Errorf("want %d legs: %+v", want, got)
		}
	}
	r.take(r.request("single", videoSDP(25, 3, 4)))
	r.expectSource("single", "233.252.0.3:5004 on [red]")
	_, err := r.Connect(t.Context(), "a test", "single", videoSDP(25, 3, 4))
	testkit.Must(t, err)
	r.expectSource("single", "233.252.0.3:5004 and 233.252.0.4:5004 on [red red]")
	if legs := r.Receivers()[0].Active.Legs; len(legs) != 1 {
		t.Errorf("the count of legs changed: %+v", legs)
	}
}

func TestParametersOverrideTheSDP(t *testing.T) {
	r := newRig(t, "[{name: both, sdp: one.sdp, ports: [red, blue]}, {name: twice, sdp: pair.sdp, ports: [red]}]")
	request := r.request("both", videoSDP(25, 3, 4))
	request.Legs[0].Enabled = false
	request.Legs[1].Port = 6000
	request.Legs[1].Source = netip.MustParseAddr("198.51.100.1")
	r.take(request)
	r.expectSource("both", "233.252.0.4:6000 from 198.51.100.1 on [blue]")
	if stream := r.fake.takes[0][0].To.Stream; stream.MissingLeg != 1 || stream.Legs[0].PayloadType != 101 {
		t.Errorf("the second leg alone is %+v", stream)
	}

	// With no group, a leg is unicast to its port's address, if that has one.
	r.take(Request{"both", Connection{Enabled: true, Legs: []Leg{{Enabled: true, Port: 5004}, {Enabled: true, Port: 5004}}}})
	r.expectSource("both", "192.0.2.10:5004 on [red]")
	if got := r.fake.takes[1][0].To.Stream.Legs[0].PayloadType; got != 100 {
		t.Errorf("without an SDP, the payload type became %d", got)
	}
	same := Leg{Enabled: true, Destination: netip.MustParseAddr("233.252.0.9"), Port: 5004}
	r.take(Request{"twice", Connection{Enabled: true, Legs: []Leg{same, same}}})
	r.expectSource("twice", "233.252.0.9:5004 on [red]")
	r.take(Request{"twice", Connection{SDP: "nonsense", Legs: []Leg{{Enabled: true}}}})
	r.expectSource("twice", "nothing on []")
}

func TestARefusedTakeChangesNothing(t *testing.T) {
	r := newRig(t, twoFlows)
	r.take(r.request("a", videoSDP(25, 2)))
	before := r.Receivers()
	stored := testkit.Run(t, "cat", r.stateFile())
	good := r.request("a", videoSDP(25, 3))
	noPort := r.request("b", videoSDP(25, 3))
	noPort.Legs[0].Port = 0
	for want, bad := range map[string]Request{
		"UDP port":    noPort,
		"named twice": good,
		"no flow":     {Flow: "c"},
		"no m= line":  {"b", Connection{Enabled: true, SDP: "v=0"}},
	} {
		err := r.Take(t.Context(), "a test", 0, good, bad)
		if !errors.As(err, new(*usage.Error)) || !strings.Contains(err.Error(), want) {
			t.Errorf("want the user's error %q, got %v", want, err)
		}
	}
	full := errors.New("the domain is full")
	r.fake.whileApplying = func() error { return full }
	if err := r.Take(t.Context(), "a test", 0, good, r.request("b", videoSDP(50, 3))); !errors.Is(err, full) {
		t.Errorf("a ring that cannot be made gave %v", err)
	}
	if !reflect.DeepEqual(r.Receivers(), before) || len(r.fake.takes) != 1 || testkit.Run(t, "cat", r.stateFile()) != stored {
		t.Errorf("something changed: %+v", r.Receivers())
	}
}

func TestSeveralRequestsAreOneTakeAtTheirTime(t *testing.T) {
	r := newRig(t, twoFlows)
	changed := r.Changed()
	at := grainpool.Now() + int64(30*time.Millisecond)
	testkit.Must(t, r.Take(t.Context(), "a test", at, r.request("a", videoSDP(25, 2)), r.request("b", videoSDP(25, 1))))
	if grainpool.Now() < at || len(r.fake.takes) != 1 || len(r.fake.takes[0]) != 2 {
		t.Errorf("the host had the takes %+v", r.fake.takes)
	}
	select {
	case <-changed:
	default:
		t.Error("no change was signalled")
	}
	before := r.Receivers()
	r.take(r.request("b", videoSDP(25, 1)))
	if after := r.Receivers(); after[0].Revision != before[0].Revision || after[1].Revision <= before[1].Revision {
		t.Errorf("the revisions went from %+v to %+v", before, after)
	}
}

func TestATakeThatWaitsHoldsNothingAndCanBeCancelled(t *testing.T) {
	r := newRig(t, twoFlows)
	request := r.request("a", videoSDP(25, 2))
	ctx, cancel := context.WithCancel(t.Context())
	results := make(chan error)
	for _, ctx := range []context.Context{ctx, t.Context()} {
		go func() { results <- r.Take(ctx, "a test", grainpool.Now()+int64(time.Hour), request) }()
	}
	r.take(r.request("a", videoSDP(25, 3)))
	cancel()
	if err := <-results; !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled take gave %v", err)
	}
	testkit.Must(t, r.Close())
	if err := <-results; !errors.Is(err, errClosed) {
		t.Errorf("a take gave %v at the end", err)
	}
	r.restart(twoFlows)
	r.expectSource("a", "233.252.0.3:5004 on [red]")
}

// The host keeps a take's source only if a config has the same source as the last.
func TestATakeDuringAReloadNeitherWaitsNorIsUndone(t *testing.T) {
	r := newRig(t, twoFlows)
	r.take(r.request("a", videoSDP(25, 2)))
	started := r.fake.given("a")
	r.fake.whileApplying = func() error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		return r.Take(ctx, "a test", 0, r.request("a", videoSDP(25, 3)))
	}
	_, err := r.Reload(r.load(strings.Replace(twoFlows, "name: b", "name: c", 1)))
	testkit.Must(t, err)
	r.expectSource("a", "233.252.0.3:5004 on [red]")
	if given := r.fake.given("a"); !sameLegs(given, started) {
		t.Errorf("the reload gave the host %+v", given.Stream)
	}
	r.restart(twoFlows)
	r.expectSource("a", "233.252.0.3:5004 on [red]")
}

func TestDataFollowsItsVideoToANewRateAndKeepsItsSource(t *testing.T) {
	const flows = "[{name: anc, media: data, group: cam, ports: [red]}, {name: cam, ports: [red]}]"
	r := newRig(t, flows)
	if ring := r.Receivers()[0].Ring; ring != nil {
		t.Errorf("a flow with no format has the ring %+v", ring)
	}
	data := Request{"anc", Connection{Enabled: true, SDP: dataSDP(5), Legs: r.request("cam", videoSDP(25, 5)).Legs}}
	r.take(data, r.request("cam", videoSDP(25, 1)))
	r.take(r.request("anc", dataSDP(6)))
	slow := r.Receivers()[0].Ring.ID
	done, err := r.Connect(t.Context(), "a test", "cam", videoSDP(50, 1))
	if testkit.Must(t, err); !strings.Contains(fmt.Sprint(done.Warnings), r.Receivers()[0].Ring.ID.String()) {
		t.Errorf("the reply does not name the data's new ring: %q", done.Warnings)
	}
	for range 2 {
		given := r.fake.given("anc").Stream
		if given.Format.Rate.Num != 50 || given.Legs[0].Destination.String() != "233.252.0.6:5004" || r.Receivers()[0].Ring.ID == slow {
			t.Errorf("the host has %+v", given)
		}
		r.restart(flows)
	}
}

func TestARingKeepsItsLengthWithFewerLegs(t *testing.T) {
	const flows = "[{name: cam, sdp: pair.sdp, ports: [red], max_skew: 500ms}]"
	r := newRig(t, flows)
	grains := r.lines[0].ring.Spec.Grains
	_, err := r.Disconnect(t.Context(), "a test", "cam")
	testkit.Must(t, err)
	r.restart(flows)
	if got := r.fake.given("cam").Grains; got != grains {
		t.Errorf("%d grains became %d, so the readers lost the ring", grains, got)
	}
}

func TestAStoppedRingStaysStopped(t *testing.T) {
	r := newRig(t, twoFlows)
	testkit.Must(t, r.SetWriting("a test", "a", false))
	r.take(r.request("a", videoSDP(25, 2)))
	testkit.Write(t, r.dir, "one.sdp", videoSDP(25, 7))
	for range 2 {
		if got := r.Receivers(); !got[0].Ring.Stopped || got[1].Ring.Stopped || !r.fake.stopped["a"] || r.fake.stopped["b"] {
			t.Errorf("the board has %+v, and the host %v", got, r.fake.stopped)
		}
		r.restart(twoFlows)
	}
}

func TestOnlyAFlowThatLeavesTheConfigIsForgotten(t *testing.T) {
	r := newRig(t, twoFlows)
	r.take(r.request("a", videoSDP(25, 2)), r.request("b", videoSDP(25, 3)))
	testkit.Must(t, os.Remove(r.dir+"/one.sdp"))
	r.restart("[{name: a, sdp: one.sdp, ports: [red]}]")
	if err := r.Check(Request{Flow: "a"}); err == nil || !strings.Contains(err.Error(), "one.sdp") {
		t.Errorf("a flow without its file gave %v", err)
	}
	testkit.Write(t, r.dir, "one.sdp", videoSDP(25, 1))
	_, err := r.Reload(r.load(twoFlows))
	testkit.Must(t, err)
	r.expectSource("a", "233.252.0.2:5004 on [red]")
	r.expectSource("b", "233.252.0.1:5004 on [red]")
}

func TestASalvoOfParallelTakesIsAllStored(t *testing.T) {
	const count = 40
	var flows string
	for i := range count {
		flows += fmt.Sprintf("\n- {name: f%d, sdp: one.sdp, ports: [red]}", i)
	}
	r := newRig(t, flows)
	var salvo sync.WaitGroup
	for i := range count {
		request := r.request(fmt.Sprint("f", i), videoSDP(25+i%2*25, 100+i))
		salvo.Go(func() {
			err := r.Take(t.Context(), "a test", 0, request)
			stored, _, readErr := newStore(r.site.config).read()
			if err != nil || readErr != nil || stored.Flows[request.Flow].Connection == nil {
				t.Errorf("%s was not stored when its take ended: %v, %v", request.Flow, err, readErr)
			}
		})
	}
	salvo.Wait()
	for i := 1; i < count; i += 2 {
		if got := r.fake.given(fmt.Sprint("f", i)).Stream.Format.Rate.Num; got != 50 {
			t.Errorf("the new ring of flow %d was undone by another's: it has %d frames a second", i, got)
		}
	}
}
