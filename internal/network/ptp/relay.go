package ptp

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/network/ipstack"
	"github.com/ingestd/ingestd/internal/status"
)

// longestStay is the most that a message may have waited. A longer time, like a negative one, may be a step of the clock.
const longestStay = int64(time.Second)

// relayMAC is the sender of what the TAP gets. No follower looks at it.
var relayMAC = net.HardwareAddr{2, 0, 0, 0, 1, 129}

// Relay passes PTP between a port and a TAP, as a transparent clock does: it adds the time that a message has spent in it.
// Every frame is made anew, so the TAP's own addresses do not matter, and never reach the network.
type Relay struct {
	name      string
	allowance *rate.Limiter

	mutex sync.Mutex
	// tap is nil while it cannot be opened. trouble says why, or why it takes nothing.
	tap     *os.File
	trouble error
	// question is the last ARP request from the TAP, or nil.
	question *layers.ARP
	counts   status.PTPRelay
}

// NewRelay returns a relay that has yet to open its TAP.
func NewRelay(tap string) *Relay {
	return &Relay{name: tap, allowance: rate.NewLimiter(mostRequests, mostRequests), counts: status.PTPRelay{TAP: tap}}
}

// Open attaches to the TAP. If that fails, Forward goes on trying.
func (r *Relay) Open() error {
	_, err := r.attach()
	return err
}

func (r *Relay) attach() (*os.File, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.tap != nil {
		return r.tap, nil
	}
	r.tap, r.trouble = openTAP(r.name)
	return r.tap, r.trouble
}

// Close lets go of the TAP, which stays.
func (r *Relay) Close() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	tap := r.tap
	r.tap = nil
	if tap == nil {
		return nil
	}
	return tap.Close()
}

// Status returns the counters, and why the relay does not work, if it does not.
func (r *Relay) Status() (*status.PTPRelay, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return new(r.counts), r.trouble
}

// Deliver passes a datagram from a Mailbox to the TAP, as multicast. It changes the payload.
func (r *Relay) Deliver(d Datagram) {
	m, err := parse(d.Payload)
	if err != nil {
		return
	}
	port := layers.UDPPort(generalPort)
	if m.kind() == kindSync {
		port = eventPort
	}
	ip := &layers.IPv4{Version: 4, TTL: 1, Protocol: layers.IPProtocolUDP, SrcIP: d.Source.AsSlice(), DstIP: Group.AsSlice()}
	ethernet := &layers.Ethernet{SrcMAC: relayMAC, DstMAC: ipstack.GroupMAC(Group), EthernetType: layers.EthernetTypeIPv4}
	udp := &layers.UDP{SrcPort: port, DstPort: port}
	_ = udp.SetNetworkLayerForChecksum(ip) // it takes IPv4
	frame := serialize(ethernet, ip, udp, gopacket.Payload(m))

	r.mutex.Lock()
	defer r.mutex.Unlock()
	// The clock is read last, so that little of the stay goes uncounted.
	if m.kind() == kindSync && !correctInFrame(frame, d.Came.Middle()) {
		return
	}
	if r.write(frame) {
		r.counts.Delivered++
	}
}

// correctInFrame adds the time since an arrival to the message in a frame that Deliver has made.
func correctInFrame(frame []byte, arrival int64) (credible bool) {
	const atChecksum, atMessage = 40, 42
	clear(frame[atChecksum:atMessage])
	return addStay(message(frame[atMessage:]), arrival)
}

func addStay(m message, arrival int64) (credible bool) {
	stay := grainpool.Now() - arrival
	m.addCorrection(stay)
	return stay >= 0 && stay <= longestStay
}

// DeliverARP passes on a frame if it is the answer to the TAP's last question.
func (r *Relay) DeliverARP(frame []byte) {
	answer := arpIn(decode(frame), layers.ARPReply)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if answer == nil || r.question == nil || !net.IP(answer.SourceProtAddress).Equal(r.question.DstProtAddress) {
		return
	}
	answer.DstHwAddress = r.question.SourceHwAddress
	answer.DstProtAddress = r.question.SourceProtAddress
	r.write(serialize(&layers.Ethernet{SrcMAC: relayMAC, DstMAC: answer.DstHwAddress, EthernetType: layers.EthernetTypeARP}, answer))
}

// write needs the mutex.
func (r *Relay) write(frame []byte) (written bool) {
	if r.tap == nil {
		return false
	}
	_, r.trouble = r.tap.Write(frame)
	if errors.Is(r.trouble, unix.EIO) {
		r.trouble = fmt.Errorf("the TAP %s is down: run \"ip link set %[1]s up\"", r.name)
	}
	return r.trouble == nil
}

func decode(frame []byte) gopacket.Packet {
	return gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.Lazy)
}

func serialize(parts ...gopacket.SerializableLayer) []byte {
	buffer := gopacket.NewSerializeBuffer()
	_ = gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, parts...) // every address has its right length
	return buffer.Bytes()
}

// arpIn returns a packet's ARP, if it is about IPv4 on Ethernet and has an operation.
func arpIn(packet gopacket.Packet, operation uint16) *layers.ARP {
	arp, found := packet.Layer(layers.LayerTypeARP).(*layers.ARP)
	if !found || arp.Operation != operation || len(arp.SourceHwAddress) != 6 || len(arp.DstProtAddress) != 4 {
		return nil
	}
	return arp
}
