package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gopacket/gopacket/layers"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func etherType(frame []byte) (kind layers.EthernetType, payload []byte) {
	if kind = layers.EthernetType(binary.BigEndian.Uint16(frame[12:])); kind == layers.EthernetTypeDot1Q {
		return etherType(frame[4:])
	}
	return kind, frame[14:]
}

func (s *studio) mac(t *testing.T, link string) net.HardwareAddr {
	t.Helper()
	mac, err := net.ParseMAC(strings.Fields(s.host.IP(t, "-brief", "link", "show", link))[2])
	testkit.Must(t, err)
	return mac
}

// tapDuties records the ARP, IGMP and ICMP that come from one of the host's interfaces.
func (s *studio) tapDuties(t *testing.T, link string) *tap {
	t.Helper()
	mac := s.mac(t, link)
	return newTap(t, s.outside, link, func(frame []byte) bool {
		kind, _ := etherType(frame)
		return bytes.Equal(frame[6:12], mac) && (kind == layers.EthernetTypeARP || kind == layers.EthernetTypeIPv4)
	})
}

// arpRequest asks who has 192.0.2.host.
func arpRequest(t *testing.T, host byte) []byte {
	return serialize(t, &layers.Ethernet{SrcMAC: outsideMAC, DstMAC: layers.EthernetBroadcast, EthernetType: layers.EthernetTypeARP}, &layers.ARP{
		AddrType: layers.LinkTypeEthernet, Protocol: layers.EthernetTypeIPv4, Operation: layers.ARPRequest,
		SourceHwAddress: outsideMAC, SourceProtAddress: []byte{192, 0, 2, 1}, DstHwAddress: make([]byte, 6), DstProtAddress: []byte{192, 0, 2, host},
	})
}

func arpReplies(records []record) (count int) {
	for _, r := range records {
		if kind, arp := etherType(r.frame); kind == layers.EthernetTypeARP && arp[7] == layers.ARPReply {
			count++
		}
	}
	return count
}

// judge fails if tshark faults a frame, or if none matches one of the filters.
func judge(t *testing.T, records []record, filters ...string) {
	t.Helper()
	var frames [][]byte
	for _, r := range records {
		frames = append(frames, r.frame)
	}
	for i, count := range testkit.Dissect(t, frames, filters...) {
		if count == 0 {
			t.Errorf("none of the %d frames matches %s", len(frames), filters[i])
		}
	}
}

const (
	announcement = "arp.isgratuitous && arp.src.proto_ipv4 == 192.0.2.10"
	v3Record     = "igmp.type == 0x22 && igmp.maddr == 233.252.0.1 && igmp.saddr == 192.0.2.1 && igmp.record_type == "
	v3Join       = v3Record + "5"
	v3State      = v3Record + "1"
	v3Leave      = v3Record + "6"
)

func TestKernelPingsThePort(t *testing.T) {
	testkit.Need(t, "ping")
	forEachDriver(t, func(t *testing.T, driver string) {
		for owner, port := range map[string]string{"daemon": redPort, "kernel": "name: red, interface: red"} {
			t.Run("the "+owner+"'s address", func(t *testing.T) {
				s := newStudio(t)
				if s.outside.IP(t, "address", "add", "192.0.2.1/24", "dev", "red"); owner == "kernel" {
					s.host.IP(t, "address", "add", "192.0.2.10/24", "dev", "red")
				}
				s.configure(t, []string{port + ", driver: " + driver}, s.flow(t, "steady", liveStream(t, 0, 1)))
				wire := s.tapDuties(t, "red")
				d := s.start(t)
				for _, size := range []string{"57", "1472"} {
					out := testkit.Run(t, s.outside.Command("ping", "-c", "3", "-i", "0.05", "-W", "30", "-s", size, "192.0.2.10")...)
					if !strings.Contains(out, "3 received, 0%") || strings.Contains(out, "wrong") || strings.Contains(out, "BAD") {
						t.Errorf("want each ping answered once, with its own bytes:\n%s", out)
					}
				}
				d.Stop(syscall.SIGTERM)
				awaitFrame(t, wire, "the leave", isV3(6))
				if owner == "daemon" {
					judge(t, wire.seen(), announcement, "arp.opcode == 2", "icmp.type == 0", v3Join+" && ip.src == 192.0.2.10", v3Leave)
				} else if reports := slices.DeleteFunc(wire.seen(), func(r record) bool { return !isV3(5)(r.frame) }); !bytes.Equal(reports[0].frame[26:30], []byte{192, 0, 2, 10}) {
					t.Errorf("the join comes from %v, not from the kernel's address", reports[0].frame[26:30])
				}
			})
		}
	})
}

// igmpMessage returns the IGMP in a frame, or zeros.
func igmpMessage(frame []byte) []byte {
	if kind, ip := etherType(frame); kind == layers.EthernetTypeIPv4 && ip[9] == byte(layers.IPProtocolIGMP) {
		return ip[ip[0]&15*4:]
	}
	return make([]byte, 16)
}

// isV3 matches an IGMPv3 report by the type of its first record.
func isV3(recordType byte) func([]byte) bool {
	return func(frame []byte) bool { return igmpMessage(frame)[0] == 0x22 && igmpMessage(frame)[8] == recordType }
}

func awaitFrame(t *testing.T, wire *tap, what string, matches func(frame []byte) bool) {
	t.Helper()
	testkit.Eventually(t, what, func() bool { return slices.ContainsFunc(wire.seen(), func(r record) bool { return matches(r.frame) }) })
}

// Each frame that a port sends is in the next of its mbufs, so only a long run shows one that cannot be sent.
func TestPortKeepsSending(t *testing.T) {
	s := newStudio(t)
	s.configure(t, []string{redPort + ", driver: af_xdp"}, s.flow(t, "steady", liveStream(t, 0, 1)))
	s.start(t)
	wire, request := s.tapDuties(t, "red"), arpRequest(t, 10)
	for asked := 0; asked < 7000; {
		for range 60 { // the daemon holds only so many at once
			wire.send(t, request)
		}
		asked += 60
		testkit.Eventually(t, fmt.Sprint("ARP reply ", asked), func() bool { return arpReplies(wire.seen()) == asked })
	}
}

func TestVLAN(t *testing.T) {
	forEachDriver(t, func(t *testing.T, driver string) {
		s := newStudio(t)
		wire := s.tapDuties(t, "red")
		// Its packets would spoil the pictures: they have the same addresses, and the next picture's timestamp.
		startCamera(t, s.outside, "red", shot{stream: liveStream(t, 0, 1), vlan: 200, stampShift: 3600})
		a := s.goOnAir(t, "vlan: 100, driver: "+driver, shot{vlan: 100})
		wire.send(t, tagged(arpRequest(t, 10), 200))
		wire.send(t, tagged(arpRequest(t, 11), 100))
		wire.send(t, tagged(arpRequest(t, 10), 100))
		testkit.Eventually(t, "an ARP reply", func() bool { return arpReplies(wire.seen()) > 0 })
		a.checkSteady(t)
		testkit.Eventually(t, "the other VLAN to be counted", func() bool { return a.Status().Ports[0].Dropped["wrong_vlan"] > 0 })
		seen := wire.seen()
		if judge(t, seen, announcement, v3Join); arpReplies(seen) != 1 {
			t.Errorf("%d ARP replies, and only one request was for the port", arpReplies(seen))
		}
		if slices.ContainsFunc(seen, func(r record) bool { return !bytes.Equal(r.frame[12:16], []byte{0x81, 0, 0, 100}) }) {
			t.Error("a frame lacks the port's tag")
		}
	})
}

func TestJoinsAgainAfterLinkUp(t *testing.T) {
	forEachDriver(t, func(t *testing.T, driver string) {
		s := newStudio(t)
		s.configure(t, []string{redPort + ", driver: " + driver}, s.flow(t, "steady", liveStream(t, 0, 1)))
		s.host.IP(t, "link", "set", "red", "down")
		d := s.start(t)
		startCamera(t, s.outside, "red", shot{stream: liveStream(t, 0, 1)})
		v, wire := startViewer(t, s.domain, d.Status().Flows[0]), s.tapDuties(t, "red")
		link := func(side testkit.Namespace, state string) { side.IP(t, "link", "set", "red", state) }
		awaitLink := func(up bool) {
			testkit.Eventually(t, fmt.Sprint("link: ", up), func() bool { return d.Status().Ports[0].Link == up })
		}
		for _, flap := range []func(){
			func() { awaitLink(false); link(s.host, "up") },
			func() { link(s.outside, "down"); awaitLink(false); link(s.outside, "up") },
			func() { link(s.host, "down"); awaitLink(false); link(s.host, "up") },
			func() { // one that the daemon can only learn of afterwards
				whileStopped(t, d, func() { link(s.outside, "down"); link(s.outside, "up") })
			},
		} {
			before := len(wire.seen())
			flap()
			awaitLink(true)
			// A report of the state follows a join's last repeat, so the next flap starts in silence.
			testkit.Eventually(t, "a join, then a report", func() bool {
				seen := wire.seen()[before:]
				join := slices.IndexFunc(seen, func(r record) bool { return isV3(5)(r.frame) })
				return join >= 0 && slices.ContainsFunc(seen[join:], func(r record) bool { return isV3(1)(r.frame) })
			})
			v.await(t, present())
		}
		v.checkWhole(t)
	})
}
