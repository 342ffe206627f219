package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

// A macvlan on a veth says that it has 10 Gb/s, which holds one stream of 2160p50 and not two.
func TestANewSourceIsJoinedFirstWhereTheLinkHasRoom(t *testing.T) {
	for format, joinsFirst := range map[string]bool{"1080p50": true, "2160p50": false} {
		t.Run(format, func(t *testing.T) {
			s := newStudio(t)
			s.host.IP(t, "link", "add", "tenGig", "link", "red", "up", "type", "macvlan")
			wire := newTap(t, s.outside, "red", func(frame []byte) bool { return igmpMessage(frame) != nil })
			parsed, err := sender.ParseFormat(format)
			testkit.Must(t, err)
			// The new group sorts first, so that one report of both changes would not pass.
			s.flow(t, "cam", sender.Describe(parsed, 1, 1))
			s.configure(t, []string{"name: red, interface: tenGig, address: 192.0.2.10/24, driver: af_packet"}, "name: cam, sdp: cam.sdp, grains: 2, hugepages: off")
			d := s.start(t)
			s.flow(t, "cam", sender.Describe(parsed, 0, 1))
			s.mustReload(t, "changed cam\n0 unchanged\n")

			const allow, block = 5, 6
			first := func(kind, group byte) (at int) {
				testkit.Eventually(t, fmt.Sprint("a record of type ", kind), func() bool {
					at = slices.IndexFunc(wire.seen(), func(r record) bool {
						return bytes.Contains(igmpMessage(r.frame), []byte{kind, 0, 0, 1, 233, 252, 0, group})
					})
					return at >= 0
				})
				return at
			}
			join, leave := first(allow, 1), first(block, 3)
			logged := strings.Contains(d.Output(), "leaves the old sources before it joins")
			if join == leave || join < leave != joinsFirst || logged == joinsFirst {
				t.Errorf("the join is frame %d and the leave %d; logged: %v", join, leave, logged)
			}
		})
	}
}

func TestAReloadThatCannotJoinIsRejected(t *testing.T) {
	s := newStudio(t)
	cable(t, s.host, "blue", s.outside, "blue")
	ports := []string{redPort + ", driver: af_packet", "name: blue, interface: blue, driver: af_packet"}
	cam := s.flow(t, "cam", liveStream(t, 0, 1)) + ", ports: [red]"
	pair := s.flow(t, "pair", liveStream(t, 1, 2)) + ", ports: [red, blue]"
	s.configure(t, ports, cam)
	d := s.start(t)
	s.host.IP(t, "link", "delete", "blue")

	s.configure(t, ports, pair)
	if result := s.reload(t); result.Code != 1 || !strings.Contains(result.Stderr, `port "blue"`) {
		t.Errorf("%+v", result)
	}
	after := d.Status()
	folders := strings.Fields(testkit.Run(t, "ls", "-A", s.domain))
	if !slices.Equal(flowNames(after), []string{"cam"}) || !slices.Equal(folders, []string{after.Flows[0].ID + ".mxl-flow"}) ||
		after.Memseg.Flows != 1 || after.Ports[0].Groups != 1 || after.Ports[1].Groups != 0 {
		t.Errorf("the domain holds %v, and the status is %+v", folders, after)
	}

	// The port that is left can still be changed, and a second leg needs no new ring.
	s.flow(t, "cam", liveStream(t, 2, 2))
	s.configure(t, ports, cam)
	s.mustReload(t, "changed cam\n0 unchanged\n")
	if strings.Count(d.Output(), "flow admitted") != 1 || len(d.Status().Flows[0].Legs) != 2 {
		t.Errorf("%+v", d.Status())
	}
}
