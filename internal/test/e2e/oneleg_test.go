package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

func TestALoneLegIsReceivedOnItsOwnPort(t *testing.T) {
	s := newStudio(t)
	cable(t, s.host, "blue", s.outside, "blue")
	pair := liveStream(t, 0, 2)
	describe := func(old, replacement string) {
		testkit.Write(t, s.dir, "cam.sdp", strings.ReplaceAll(string(sender.SDP(pair)), old, replacement))
	}
	ports := []string{"name: red, interface: red, driver: af_packet", "name: blue, interface: blue, driver: af_packet"}
	s.configure(t, ports, s.flow(t, "cam", pair)+", ports: [red, blue]")
	describe(pair.Legs[0].Destination.Addr().String(), "0.0.0.0")
	d := s.start(t)
	for i, link := range []string{"red", "blue"} {
		alone := *pair
		alone.Legs = pair.Legs[i : i+1]
		startCamera(t, s.outside, link, shot{stream: &alone})
	}

	// One viewer stays throughout, so the ring does too.
	v := startViewer(t, s.domain, d.Status().Flows[0])
	expectLegsOn := func(want string) {
		t.Helper()
		testkit.Eventually(t, "packets on the ports "+want, func() bool {
			var on []string
			for _, leg := range d.Status().Flows[0].Legs {
				on = append(on, leg.Port)
				if leg.Received == 0 {
					return false
				}
			}
			return fmt.Sprint(on) == want
		})
		v.await(t, present()+5)
	}
	expectLegsOn("[blue]")
	if missing := d.Status().Flows[0].MissingLeg; missing != 1 {
		t.Errorf("the status says that leg %d is missing", missing)
	}
	if !strings.Contains(d.Output(), "unprotected") {
		t.Errorf("the log does not say that the flow is unprotected:\n%s", d.Output())
	}
	for _, step := range []struct{ old, replacement, ports string }{
		{"a=mid:leg2", "a=inactive\na=mid:leg2", "[red]"},
		{"", "", "[red blue]"},
		{"a=mid:leg1", "a=inactive\na=mid:leg1", "[blue]"},
	} {
		describe(step.old, step.replacement)
		if result := s.reload(t); result.Code != 0 {
			t.Fatalf("%+v", result)
		}
		expectLegsOn(step.ports)
	}
	v.checkWhole(t)
}
