package st2110

import (
	"bytes"
	"encoding/binary"
	"net"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

var (
	pixels = []byte("0123456789abcde")
	// 10 bytes at pixel 480 of row 539 in the second field, then 5 at the start of row 7.
	rowHeaders = []byte{0, 10, 0x82, 0x1b, 0x81, 0xe0, 0, 5, 0, 7, 0, 0}
	rows       = []RowHeader{{Length: 10, Field: 1, Row: 539, Offset: 480}, {Length: 5, Row: 7}}
	extended   = []byte{0x56, 0x57}
)

// rtp returns a marked packet of payload type 96, with the given first byte and body.
func rtp(flags byte, body ...[]byte) []byte {
	return append([]byte{flags, 0x80 | 96, 0xcf, 0xa0, 1, 2, 3, 4, 0, 0, 0, 9}, slices.Concat(body...)...)
}

var legalPackets = map[string][]byte{
	"plain":           rtp(0x80, extended, rowHeaders, pixels),
	"CSRCs":           rtp(0x82, make([]byte, 8), extended, rowHeaders, pixels),
	"extension":       rtp(0x90, []byte{0xbe, 0xde, 0, 2}, make([]byte, 8), extended, rowHeaders, pixels),
	"padding":         rtp(0xa0, extended, rowHeaders, pixels, []byte{0, 0, 3}),
	"all three":       rtp(0xb1, make([]byte, 4), []byte{0, 0, 0, 0}, extended, rowHeaders, pixels, []byte{1}),
	"block's filler":  rtp(0x80, extended, rowHeaders, pixels, make([]byte, 100)),
	"retransmit flag": rtp(0x80, extended, []byte{0x40}, rowHeaders[1:], pixels),
}

func rowsOf(p *Packet) (all []RowHeader) {
	for i := range p.NumRows() {
		all = append(all, p.Row(i))
	}
	return all
}

func TestLegalPackets(t *testing.T) {
	for name, data := range legalPackets {
		var p Packet
		if fault := p.Parse(data); fault != OK || p.Sequence != 0x5657cfa0 || p.Timestamp != 0x01020304 || p.SSRC != 9 ||
			p.PayloadType != 96 || !p.Marker || !bytes.Equal(p.Data, pixels) || !slices.Equal(rowsOf(&p), rows) {
			t.Errorf("%s: fault %d, %+v", name, fault, p)
		}
	}
}

func TestOddPackets(t *testing.T) {
	var p Packet
	for name, c := range map[string]struct {
		data []byte
		want Fault
	}{
		"one empty row":         {rtp(0x80, extended, make([]byte, 6)), OK},
		"a hundred rows":        {rtp(0x80, extended, bytes.Repeat(rowHeaders[:6], 99), rowHeaders[6:], make([]byte, 995)), OK},
		"RTCP":                  {[]byte{0x80, 200, 0, 1, 0, 0, 0, 9}, NotVideo},
		"sender's metadata":     {rtp(0x80, extended, []byte{0x80, 15, 0, 0, 0, 0}, pixels), NotVideo},
		"RTP version 1":         {rtp(0x40, extended, rowHeaders, pixels), Malformed},
		"rows reach to padding": {rtp(0xa0, extended, rowHeaders, pixels[:14], []byte{1}), Malformed},
		"too much padding":      {rtp(0xa0, extended, rowHeaders, pixels, []byte{255}), Malformed},
		"too long an extension": {rtp(0x90, []byte{0, 0, 255, 255}, extended, rowHeaders, pixels), Malformed},
		"headers with no end":   {rtp(0x80, extended, bytes.Repeat(rowHeaders[:6], 3)), Malformed},
	} {
		if got := p.Parse(c.data); got != c.want {
			t.Errorf("%s: fault %d, want %d", name, got, c.want)
		}
	}
	for whole, length := legalPackets["extension"], 0; length < len(whole); length++ {
		if p.Parse(whole[:length:length]) != Malformed {
			t.Errorf("a packet cut to %d bytes is not malformed", length)
		}
	}
}

// frame has gopacket build a frame from 192.0.2.1 to 233.252.0.1:5004, with a VLAN tag of each type.
func frame(t testing.TB, change func(*layers.IPv4), tags ...layers.EthernetType) []byte {
	tags = append(tags, layers.EthernetTypeIPv4)
	stack := []gopacket.SerializableLayer{&layers.Ethernet{SrcMAC: make([]byte, 6), DstMAC: make([]byte, 6), EthernetType: tags[0]}}
	for i, next := range tags[1:] {
		stack = append(stack, &layers.Dot1Q{Priority: 5, VLANIdentifier: uint16(100 + i), Type: next})
	}
	ip := &layers.IPv4{Version: 4, Flags: layers.IPv4DontFragment, Protocol: layers.IPProtocolUDP, SrcIP: net.IP{192, 0, 2, 1}, DstIP: net.IP{233, 252, 0, 1}}
	if change != nil {
		change(ip)
	}
	buffer := gopacket.NewSerializeBuffer()
	stack = append(stack, ip, &layers.UDP{SrcPort: 1, DstPort: 5004}, gopacket.Payload(legalPackets["plain"]))
	if err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true}, stack...); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

func withOption(ip *layers.IPv4) {
	ip.Options = []layers.IPv4Option{{OptionType: 0x94, OptionLength: 4, OptionData: []byte{0, 0}}}
}

func TestLegalFrames(t *testing.T) {
	for name, c := range map[string]struct {
		frame []byte
		vlans [2]uint16
	}{
		"plain":      {frame: frame(t, nil)},
		"trailer":    {frame: append(frame(t, nil), "timestamp"...)},
		"IP options": {frame: frame(t, withOption)},
		"VLAN":       {frame(t, nil, 0x8100), [2]uint16{100}},
		"QinQ":       {frame(t, nil, 0x88a8, 0x8100), [2]uint16{100, 101}},
		"old QinQ":   {frame(t, nil, 0x9100, 0x8100), [2]uint16{100, 101}},
	} {
		var d Datagram
		if fault := d.Parse(c.frame); fault != OK || d.Source != 0xc0000201 || d.Destination != 0xe9fc0001 || d.Port != 5004 ||
			d.VLANs != c.vlans || !bytes.Equal(d.Payload, legalPackets["plain"]) {
			t.Errorf("%s: fault %d, %+v", name, fault, d)
		}
	}
}

func TestOddFrames(t *testing.T) {
	longUDP := frame(t, nil)
	longUDP[39]++
	var d Datagram
	for name, c := range map[string]struct {
		frame []byte
		want  Fault
		port  uint16
	}{
		"IPv6":               {frame(t, nil, layers.EthernetTypeIPv6), NotUDP, 0},
		"three tags":         {frame(t, nil, 0x8100, 0x8100, 0x8100), NotUDP, 0},
		"IGMP":               {frame(t, func(ip *layers.IPv4) { ip.Protocol = layers.IPProtocolIGMP }), NotUDP, 0},
		"first fragment":     {frame(t, func(ip *layers.IPv4) { ip.Flags = layers.IPv4MoreFragments }), Fragment, 5004},
		"later fragment":     {frame(t, func(ip *layers.IPv4) { ip.FragOffset = 185 }), Fragment, 0},
		"wrong version":      {frame(t, func(ip *layers.IPv4) { ip.Version = 6 }), Malformed, 0},
		"UDP longer than IP": {append(longUDP, 0), Malformed, 5004},
	} {
		if got := d.Parse(c.frame); got != c.want || d.Port != c.port || d.Payload != nil {
			t.Errorf("%s: fault %d, want %d; %+v", name, got, c.want, d)
		}
	}
	const headers = 14 + 4 + 24 + 8
	for whole, length := frame(t, withOption, 0x8100), 0; length < len(whole); length++ {
		if d.Parse(whole[:length:length]) != Truncated || length >= headers && (d.Port != 5004 || d.Missing != len(whole)-length) {
			t.Errorf("a frame cut to %d bytes gives %+v", length, d)
		}
	}
}

func TestParsingDoesNotAllocate(t *testing.T) {
	data := frame(t, nil)
	allocations := testing.AllocsPerRun(100, func() {
		var d Datagram
		var p Packet
		if d.Parse(data) != OK || p.Parse(d.Payload) != OK || p.Row(1) != rows[1] {
			t.Fatal("not parsed")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzDatagram(f *testing.F) {
	f.Add(frame(f, nil))
	f.Add(frame(f, withOption, 0x88a8, 0x8100))
	f.Fuzz(func(t *testing.T, data []byte) {
		var d Datagram
		if d.Parse(slices.Clip(data)) != OK {
			return
		}
		// gopacket is stricter about IP options, so it judges only what it can read.
		judged := gopacket.NewPacket(data, layers.LayerTypeEthernet, gopacket.Lazy)
		ip, _ := judged.NetworkLayer().(*layers.IPv4)
		if udp, ok := judged.TransportLayer().(*layers.UDP); ok && (uint16(udp.DstPort) != d.Port || !bytes.Equal(udp.Payload, d.Payload) ||
			binary.BigEndian.Uint32(ip.SrcIP) != d.Source || binary.BigEndian.Uint32(ip.DstIP) != d.Destination) {
			t.Fatalf("got %+v, and gopacket %v", d, judged)
		}
	})
}

func FuzzPacket(f *testing.F) {
	for _, data := range legalPackets {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var p Packet
		if p.Parse(slices.Clip(data)) != OK {
			return
		}
		total := 0
		for _, row := range rowsOf(&p) {
			total += row.Length
		}
		if p.NumRows() == 0 || total != len(p.Data) {
			t.Fatalf("rows %v for %d bytes", rowsOf(&p), len(p.Data))
		}
	})
}
