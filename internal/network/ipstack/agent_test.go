package ipstack

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

var (
	ourMAC, theirMAC = net.HardwareAddr{2, 0, 0, 0, 0, 10}, net.HardwareAddr{2, 0, 0, 0, 0, 1}
	us, them         = netip.MustParseAddr("192.0.2.10"), netip.MustParseAddr("192.0.2.1")
)

// port is an agent with a clock, and the frames that it has sent.
type port struct {
	*Agent
	now  time.Time
	sent [][]byte
}

func newPort(config Config) *port {
	p := &port{now: time.Unix(1_800_000_000, 0)}
	config.MAC, config.Send = ourMAC, func(frame []byte) { p.sent = append(p.sent, frame) }
	p.Agent = New(config)
	return p
}

func (p *port) wait(duration time.Duration) {
	for end := p.now.Add(duration); p.now.Before(end); p.now = p.now.Add(20 * time.Millisecond) {
		p.Tick(p.now)
	}
}

func (p *port) take() (frames [][]byte) {
	frames, p.sent = p.sent, nil
	return frames
}

func serialize(parts ...gopacket.SerializableLayer) []byte {
	buffer := gopacket.NewSerializeBuffer()
	if err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, parts...); err != nil {
		panic(err)
	}
	return buffer.Bytes()
}

func arp(operation uint16, from net.HardwareAddr, target netip.Addr) []byte {
	return serialize(&layers.Ethernet{SrcMAC: from, DstMAC: broadcast, EthernetType: layers.EthernetTypeARP}, &layers.ARP{
		AddrType: layers.LinkTypeEthernet, Protocol: layers.EthernetTypeIPv4, Operation: operation,
		SourceHwAddress: from, SourceProtAddress: them.AsSlice(), DstHwAddress: make([]byte, 6), DstProtAddress: target.AsSlice(),
	})
}

func ping(fromMAC net.HardwareAddr, from, to netip.Addr, flags layers.IPv4Flag) []byte {
	return serialize(&layers.Ethernet{SrcMAC: fromMAC, DstMAC: ourMAC, EthernetType: layers.EthernetTypeIPv4},
		&layers.IPv4{Version: 4, TTL: 64, Flags: flags, Protocol: layers.IPProtocolICMPv4, SrcIP: from.AsSlice(), DstIP: to.AsSlice()},
		&layers.ICMPv4{TypeCode: layers.CreateICMPv4TypeCode(layers.ICMPv4TypeEchoRequest, 0), Id: 21, Seq: 10}, gopacket.Payload("odd"))
}

func tag(frame []byte, vlan byte) []byte {
	return slices.Concat(frame[:12], []byte{0x81, 0, 0xa0, vlan}, frame[12:])
}

func flip(frame []byte, at int) []byte {
	frame[at] ^= 1
	return frame
}

func TestWhatIsAnswered(t *testing.T) {
	answering := Config{Address: us, Answer: true}
	for name, c := range map[string]struct {
		config   Config
		frame    []byte
		answered bool
	}{
		"ARP":                      {answering, arp(1, theirMAC, us), true},
		"ARP with a priority tag":  {answering, tag(arp(1, theirMAC, us), 0), true},
		"ARP for another":          {answering, arp(1, theirMAC, us.Next()), false},
		"an ARP reply":             {answering, arp(2, theirMAC, us), false},
		"our own ARP":              {answering, arp(1, ourMAC, us), false},
		"ARP from a group":         {answering, arp(1, broadcast, us), false},
		"ARP cut short":            {answering, arp(1, theirMAC, us)[:41], false},
		"ARP on a VLAN":            {answering, tag(arp(1, theirMAC, us), 7), false},
		"ARP on our VLAN":          {Config{Address: us, Answer: true, VLAN: 7}, tag(arp(1, theirMAC, us), 7), true},
		"ARP with the tag removed": {Config{Address: us, Answer: true, VLAN: 7}, arp(1, theirMAC, us), true},
		"ARP left to the kernel":   {Config{Address: us}, arp(1, theirMAC, us), false},
		"ARP with no address":      {Config{Answer: true}, arp(1, theirMAC, netip.IPv4Unspecified()), false},
		"ping":                     {answering, ping(theirMAC, them, us, 0), true},
		"ping for another":         {answering, ping(theirMAC, them, us.Next(), 0), false},
		"ping from a group":        {answering, ping(theirMAC, allHosts, us, 0), false},
		"ping from a group's MAC":  {answering, ping(broadcast, them, us, 0), false},
		"part of a ping":           {answering, ping(theirMAC, them, us, layers.IPv4MoreFragments), false},
		"a damaged IP header":      {answering, flip(ping(theirMAC, them, us, 0), 22), false},
		"a damaged ping":           {answering, flip(ping(theirMAC, them, us, 0), 43), false},
		"ping left to the kernel":  {Config{Address: us}, ping(theirMAC, them, us, 0), false},
	} {
		p := newPort(c.config)
		if p.Handle(c.frame, p.now); (len(p.sent) == 1) != c.answered {
			t.Errorf("%s: %d replies", name, len(p.sent))
		}
	}
}

func TestTsharkReadsEveryKindOfFrame(t *testing.T) {
	var frames [][]byte
	for _, vlan := range []int{0, 4094} {
		p := newPort(Config{Address: us, Answer: true, VLAN: vlan})
		p.SetGroups(Groups{group: {them}}, p.now)
		p.Handle(arp(1, theirMAC, us), p.now)
		p.Handle(ping(theirMAC, them, us, 0), p.now)
		p.Handle(query(1, anyGroup), p.now)
		p.wait(200 * time.Millisecond)
		p.Handle(oldQuery(1, anyGroup), p.now)
		p.wait(80 * time.Millisecond)
		p.SetGroups(nil, p.now)
		p.Handle(oldQuery(0, anyGroup), p.now)
		p.SetGroups(Groups{group: nil}, p.now)
		frames = append(frames, p.sent...)
	}
	const from, toThem = "eth.src == 02:00:00:00:00:0a && ", " && eth.dst == 02:00:00:00:00:01"
	const report = from + "ip.src == 192.0.2.10 && igmp.maddr == 233.252.0.1 && "
	filters := []string{
		from + "arp.isannouncement && arp.src.proto_ipv4 == 192.0.2.10 && eth.dst == ff:ff:ff:ff:ff:ff",
		from + "arp.opcode == 2 && arp.src.hw_mac == eth.src && arp.src.proto_ipv4 == 192.0.2.10 && arp.dst.proto_ipv4 == 192.0.2.1" + toThem,
		from + `icmp.type == 0 && icmp.ident == 21 && icmp.seq == 10 && data.data == "odd" && ip.dst == 192.0.2.1` + toThem,
		report + "igmp.record_type == 5 && igmp.saddr == 192.0.2.1 && eth.dst == 01:00:5e:00:00:16",
		report + "igmp.record_type == 1 && igmp.saddr == 192.0.2.1",
		report + "igmp.type == 0x16 && ip.dst == 233.252.0.1 && eth.dst == 01:00:5e:7c:00:01",
		report + "igmp.type == 0x17 && ip.dst == 224.0.0.2 && eth.dst == 01:00:5e:00:00:02",
		report + "igmp.type == 0x12 && ip.dst == 233.252.0.1",
	}
	counts := testkit.Dissect(t, frames, append(filters, "vlan.id == 4094")...)
	if want := append(slices.Repeat([]int{2}, len(filters)), len(filters)); !slices.Equal(counts, want) {
		t.Errorf("the filters match %v frames, want %v", counts, want)
	}
}

func TestMailboxKeepsOrderAndNeverWaits(t *testing.T) {
	m := NewMailbox()
	udp := ping(theirMAC, them, us, 0)
	udp[23] = 17
	for _, frame := range [][]byte{nil, udp, append(arp(1, theirMAC, us), make([]byte, 1500)...)} {
		if m.Offer(frame) {
			t.Errorf("it took % x", frame)
		}
	}
	numbered := func(n int) []byte { return fmt.Append(arp(1, theirMAC, us), n) }
	taken := 0
	for m.Offer(numbered(taken)) {
		taken++
	}
	if taken != mailboxSlots {
		t.Fatalf("it held %d frames", taken)
	}
	const total = 5000
	go func() {
		for n := taken; n < total; n++ {
			for !m.Offer(numbered(n)) {
				time.Sleep(time.Microsecond)
			}
		}
	}()
	for n := 0; n < total; time.Sleep(time.Microsecond) {
		m.Drain(func(frame []byte) {
			if !bytes.Equal(frame, numbered(n)) {
				t.Errorf("frame %d is %q", n, frame)
			}
			n++
		})
	}
}

// mend makes a frame's checksums right, so that the fuzzer gets past them.
func mend(frame []byte) []byte {
	frame = slices.Clone(frame)
	if _, _, ip := untag(frame); len(ip) >= 20 {
		if header, total := int(ip[0]&15)*4, int(ip[2])<<8|int(ip[3]); header >= 20 && header+4 <= total && total <= len(ip) {
			seal(ip[:header], 10)
			seal(ip[header:total], 2)
		}
	}
	return frame
}

func seal(data []byte, at int) {
	data[at], data[at+1] = 0, 0
	sum := Checksum(data)
	data[at], data[at+1] = byte(sum>>8), byte(sum)
}

func FuzzFrames(f *testing.F) {
	f.Add(arp(1, theirMAC, us), tag(ping(theirMAC, them, us, 0), 7))
	f.Add(query(1, group, them, us), query(200, anyGroup))
	f.Add(oldQuery(1, group), oldQuery(0, anyGroup))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		p, m := newPort(Config{Address: us, Answer: true, VLAN: 7}), &Mailbox{&Ring{letters: make([]letter, mailboxSlots)}}
		p.SetGroups(Groups{group: {them}, group.Next(): nil}, p.now)
		for _, frame := range [][]byte{first, mend(first), mend(second)} {
			m.Offer(frame)
		}
		m.Drain(func(frame []byte) { p.Handle(frame, p.now) })
		p.Tick(p.now.Add(time.Second))
		p.Tick(p.now.Add(time.Hour))
		for _, frame := range p.sent {
			packet := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.Default)
			if packet.ErrorLayer() != nil || len(frame) < minFrame || !bytes.Equal(frame[6:12], ourMAC) {
				t.Fatalf("the agent sent %v", packet)
			}
		}
		if len(p.sent) > 16 {
			t.Fatalf("three frames drew %d", len(p.sent))
		}
	})
}
