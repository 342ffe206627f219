package e2e

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// membershipTimeout is how long the switches keep a group without a report. The daemon's
// own reports soon come further apart than that, so only its answers to queries keep it joined.
const membershipTimeout = 3 * time.Second

// addSwitch puts the outside end of one of the host's links in a Linux bridge that snoops and queries, and floods no multicast.
func (s *studio) addSwitch(t *testing.T, link string, igmpVersion int) (bridge string) {
	t.Helper()
	testkit.Need(t, "bridge")
	bridge = link + "-switch"
	s.outside.IP(t, strings.Fields(fmt.Sprintf( // the times are in hundredths of a second
		"link add %s type bridge mcast_snooping 1 mcast_querier 1 mcast_igmp_version %d mcast_query_interval 100 mcast_startup_query_interval 100"+
			" mcast_query_response_interval 30 mcast_last_member_interval 10 mcast_membership_interval %d", bridge, igmpVersion, membershipTimeout.Milliseconds()/10))...)
	s.outside.IP(t, "link", "set", link, "master", bridge)
	s.outside.IP(t, "link", "set", link, "type", "bridge_slave", "mcast_flood", "off", "mcast_router", "0")
	s.outside.IP(t, "link", "set", bridge, "up")
	return bridge
}

// memberships returns the switches' IPv4 groups on the host's links, as "link group" or "link group source".
func (s *studio) memberships(t *testing.T) (list []string) {
	t.Helper()
	for line := range strings.Lines(testkit.Run(t, "bridge", "-n", string(s.outside), "mdb", "show")) {
		if words := strings.Fields(line); strings.HasPrefix(words[5], "233.") {
			if list = append(list, words[3]+" "+words[5]); words[6] == "src" {
				list[len(list)-1] += " " + words[7]
			}
		}
	}
	return list
}

func (s *studio) awaitMembership(t *testing.T, membership string, held bool) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("the switch to have %q: %t", membership, held), func() bool { return slices.Contains(s.memberships(t), membership) == held })
}

func TestFallsBackToIGMPv2(t *testing.T) {
	s := newStudio(t)
	bridge, wire := s.addSwitch(t, "red", 2), s.tapDuties(t, "red")
	s.configure(t, []string{redPort}, s.flow(t, "steady", liveStream(t, 0, 1)))
	d := s.start(t)
	testkit.Eventually(t, "IGMPv2", func() bool { return d.Status().Ports[0].IGMP == 2 })
	awaitFrame(t, wire, "an IGMPv2 report", func(frame []byte) bool { return igmpMessage(frame)[0] == 0x16 })
	s.awaitMembership(t, "red 233.252.0.1", true)
	startCamera(t, s.outside, bridge, shot{stream: liveStream(t, 0, 1)})
	v := startViewer(t, s.domain, d.Status().Flows[0])
	v.await(t, 0)
	v.checkPictures(t)
	d.Stop(syscall.SIGTERM)
	awaitFrame(t, wire, "an IGMPv2 leave", func(frame []byte) bool { return igmpMessage(frame)[0] == 0x17 })
	judge(t, wire.seen(), "igmp.type == 0x16 && ip.dst == 233.252.0.1", "igmp.type == 0x17 && igmp.maddr == 233.252.0.1 && ip.dst == 224.0.0.2")
	if count := strings.Count(d.Output(), "older IGMP"); count != 1 {
		t.Errorf("the fallback was logged %d times", count)
	}
}

// startGStreamer sends the live pattern from picture 0 on, with the same packets on both of a stream's legs.
func startGStreamer(t *testing.T, n testkit.Namespace) *testkit.Process {
	t.Helper()
	testkit.Need(t, "gst-launch-1.0")
	var frames []byte
	for picture := range uint64(patternPeriod) {
		for row := range liveRows {
			frames = append(frames, livePattern.Row(picture, row)...)
		}
	}
	c := clip{encoding: yuv10, width: liveWidth, height: liveRows, rate: "25/1", packetSize: 1400}
	return testkit.Start(t, n.Command(append(c.payloader(writeTemp(t, frames)),
		"timestamp-offset=0", "!", "multiudpsink", "clients=233.252.0.1:5004,233.252.0.2:5004", "auto-multicast=false")...)...)
}

// sentInTime tells from a tap at GStreamer which pictures it sent in time, and not on the heels of a late one.
func sentInTime(records []record) []bool {
	var lateness []time.Duration
	for _, r := range records {
		picture := int(binary.BigEndian.Uint32(r.frame[46:])+1800) / 3600
		lateness = append(lateness, make([]time.Duration, picture+1-len(lateness))...)
		lateness[picture] = r.at.Sub(records[0].at) - time.Duration(liveRate.Time(uint64(picture)))
	}
	best, inTime := slices.Min(lateness), make([]bool, len(lateness))
	for picture := range inTime {
		inTime[picture] = slices.Max(lateness[max(picture-3, 0):picture+1])-best < punctual
	}
	return inTime
}

func TestTwoNetworksEachCutInTurn(t *testing.T) {
	s, sender := newStudio(t), testkit.NewNamespace(t)
	cable(t, s.host, "blue", s.outside, "blue")
	links, wires := []string{"red", "blue"}, []*tap{}
	for i, link := range links {
		cable(t, sender, link, s.outside, link+"-sender")
		s.outside.IP(t, "link", "set", link+"-sender", "master", s.addSwitch(t, link, 3))
		sender.IP(t, "address", "add", fmt.Sprintf("192.0.2.%d/32", i+1), "dev", link)
		sender.IP(t, "route", "add", fmt.Sprintf("233.252.0.%d", i+1), "dev", link)
		wires = append(wires, s.tapDuties(t, link))
	}
	sent := newTap(t, sender, "blue", func(frame []byte) bool {
		kind, ip := etherType(frame)
		return kind == layers.EthernetTypeIPv4 && ip[9] == byte(layers.IPProtocolUDP)
	})
	s.configure(t, []string{redPort + ", driver: af_xdp", "name: blue, interface: blue, address: 192.0.2.11/24, driver: af_packet"},
		s.flow(t, "both", liveStream(t, 0, 2))+", ports: [red, blue]")
	d := s.start(t)
	joined := []string{"red 233.252.0.1 192.0.2.1", "blue 233.252.0.2 192.0.2.2"}
	for _, membership := range joined {
		s.awaitMembership(t, membership, true)
	}
	startGStreamer(t, sender)
	v := startViewer(t, s.domain, d.Status().Flows[0])
	flow := func() status.Flow { return d.Status().Flows[0] }

	// watch lets time pass, and then enough pictures to judge that time by.
	watch := func(duration time.Duration) {
		time.Sleep(duration)
		from := len(sentInTime(sent.seen()))
		testkit.Eventually(t, "ten more pictures sent in time", func() bool {
			return len(slices.DeleteFunc(sentInTime(sent.seen())[from:], func(inTime bool) bool { return !inTime })) >= 10
		})
	}
	awaitBothLegs := func() {
		before := flow().Legs
		testkit.Eventually(t, "both legs", func() bool {
			f := flow()
			return f.Legs[0].Received > before[0].Received+50 && f.Legs[1].Received > before[1].Received+50 && !hasAlarm(f, "leg_down")
		})
	}
	awaitBothLegs()
	first := v.await(t, present()).picture
	cuts := []struct {
		cut, mend string
		duration  time.Duration
	}{
		{"link set red down", "link set red up", membershipTimeout},
		// The daemon's own link stays up. This outlasts red's unasked reports, so only its answers keep the picture.
		{"link set blue-sender nomaster", "link set blue-sender master blue-switch", 8*time.Second + membershipTimeout},
	}
	for i, link := range links {
		s.outside.IP(t, strings.Fields(cuts[i].cut)...)
		testkit.Eventually(t, "leg_down for "+link, func() bool {
			return slices.ContainsFunc(flow().Alarms, func(a status.Alarm) bool { return a.Code == "leg_down" && strings.Contains(a.Message, "port "+link) })
		})
		watch(cuts[i].duration)
		s.outside.IP(t, strings.Fields(cuts[i].mend)...)
		awaitBothLegs()
	}

	inTime := sentInTime(sent.seen())
	v.await(t, present()+5)
	v.checkWhole(t)
	arrived, last, judged := map[int64]bool{}, int64(-1), 0
	for _, s := range v.seen() {
		if s.picture <= last {
			t.Errorf("grain %d holds picture %d, after %d", s.index, s.picture, last)
		}
		arrived[s.picture], last = true, s.picture
	}
	var lost []int64
	for picture := first; picture < int64(len(inTime)); picture++ {
		if !inTime[picture] {
			continue
		}
		if judged++; !arrived[picture] {
			lost = append(lost, picture)
		}
	}
	// A stall on either side looks like drift, for which the daemon drops whole pictures and counts them.
	excused := 0
	if slices.Contains(inTime, false) || d.Status().Cores[0].LongestGapUS > float64(punctual.Microseconds()) {
		excused = int(flow().Clock.DroppedPictures)
	}
	if len(lost) > excused {
		t.Errorf("the pictures %v were sent in time, and lost", lost)
	}
	t.Logf("GStreamer sent %d of %d pictures in time; %+v, %+v", judged, int64(len(inTime))-first, flow().Grains, flow().Clock)

	d.Stop(syscall.SIGTERM)
	for i, wire := range wires {
		awaitFrame(t, wire, "the leave", isV3(6))
		s.awaitMembership(t, joined[i], false)
	}
	judge(t, slices.Concat(wires[0].seen(), wires[1].seen()), announcement, v3Join, v3State, v3Leave,
		"arp.src.proto_ipv4 == 192.0.2.11", "ip.src == 192.0.2.11 && igmp.maddr == 233.252.0.2 && igmp.saddr == 192.0.2.2")
}
