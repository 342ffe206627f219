package ptp

import (
	"bytes"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/network/ipstack"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

var (
	portMAC     = net.HardwareAddr{2, 0, 0, 0, 0, 10}
	portAddress = netip.MustParseAddr("192.0.2.10")
)

func frameOf(port layers.UDPPort, payload []byte) []byte {
	ip := &layers.IPv4{Version: 4, TTL: 1, Protocol: layers.IPProtocolUDP, SrcIP: net.IP{192, 0, 2, 1}, DstIP: Group.AsSlice()}
	udp := &layers.UDP{SrcPort: port, DstPort: port}
	_ = udp.SetNetworkLayerForChecksum(ip) // it takes IPv4
	return serialize(&layers.Ethernet{SrcMAC: relayMAC, DstMAC: ipstack.GroupMAC(Group), EthernetType: layers.EthernetTypeIPv4}, ip, udp, gopacket.Payload(payload))
}

// delivered returns what the TAP gets of a frame that came some time ago.
func delivered(t *testing.T, frame []byte, ago time.Duration) []byte {
	tap, err := os.CreateTemp(t.TempDir(), "")
	testkit.Must(t, err)
	relay, mailbox := NewRelay("ptp0"), NewMailbox(portAddress, true)
	relay.tap = tap
	came := grainpool.Now() - int64(ago)
	mailbox.Offer(frame, rx.Gap{From: came, To: came})
	mailbox.Drain(relay.Deliver)
	testkit.Must(t, relay.Close())
	written, err := os.ReadFile(tap.Name())
	testkit.Must(t, err)
	return written
}

func TestASyncIsCorrectedByItsStay(t *testing.T) {
	const earlier, stay = 3 * time.Microsecond, 15 * time.Millisecond
	sync := house.message(0, 44, 1, time.Now(), earlier)
	began := time.Now()
	got := message(decode(delivered(t, frameOf(eventPort, sync), stay)).TransportLayer().LayerPayload())
	if extra := time.Duration(got.correction()) - earlier - stay; extra < 0 || extra > time.Since(began) {
		t.Errorf("the correction is %v too long", extra)
	}
	if !bytes.Equal(got[:8], sync[:8]) || !bytes.Equal(got[16:], sync[16:]) {
		t.Errorf("% x became % x", sync, got)
	}
	for _, step := range []time.Duration{-time.Minute, time.Minute} {
		if len(delivered(t, frameOf(eventPort, sync), step)) > 0 {
			t.Errorf("a Sync passes though the clock has stepped by %v", step)
		}
	}
}

func TestOnlyALeadersMessagesReachTheTAP(t *testing.T) {
	for kind := range byte(16) {
		got := len(delivered(t, frameOf(generalPort, house.message(kind, 64, 1, time.Now(), 0)), 0)) > 0
		if want := slices.Contains([]byte{0x0, 0x8, 0x9, 0xb}, kind); got != want {
			t.Errorf("a message of kind %#x passes: %t", kind, got)
		}
	}
}

func FuzzWhatGetsOut(f *testing.F) {
	for kind := range byte(16) {
		f.Add(frameOf(eventPort, house.message(kind, 64, 1, time.Unix(1, 0), 0)))
	}
	f.Add(serialize(&layers.Ethernet{SrcMAC: relayMAC, DstMAC: layers.EthernetBroadcast, EthernetType: layers.EthernetTypeARP}, &layers.ARP{
		AddrType: layers.LinkTypeEthernet, Protocol: layers.EthernetTypeIPv4, Operation: layers.ARPRequest,
		SourceHwAddress: relayMAC, SourceProtAddress: []byte{169, 254, 1, 129}, DstHwAddress: make([]byte, 6), DstProtAddress: []byte{192, 0, 2, 1},
	}))
	mailbox := NewMailbox(portAddress, true)
	f.Fuzz(func(t *testing.T, frame []byte) {
		agent := ipstack.New(ipstack.Config{MAC: portMAC, Address: portAddress, Send: func(out []byte) {
			isARPRequest := bytes.Equal(out[12:14], []byte{8, 6}) && out[21] == 1 && bytes.Equal(out[28:32], portAddress.AsSlice())
			isDelayRequest := bytes.Equal(out[12:15], []byte{8, 0, 0x45}) && bytes.Equal(out[26:30], portAddress.AsSlice()) &&
				bytes.Equal(out[36:38], []byte{1, 0x3f}) && out[42]&0xf == 1
			if !bytes.Equal(out[6:12], portMAC) || !isARPRequest && !isDelayRequest {
				t.Errorf("this got out: % x", out)
			}
		}})
		relay := NewRelay("ptp0")
		relay.forward(slices.Clone(frame), grainpool.Now(), func(use func(*ipstack.Agent)) { use(agent) })
		relay.DeliverARP(frame)
		mailbox.Offer(frame, rx.Gap{})
		mailbox.Drain(relay.Deliver)
	})
}
