package e2e

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// rtpPacket is a packet of a capture, read without the project's own parsers.
type rtpPacket struct {
	stamp   uint32
	marker  bool
	payload []byte
}

// readRTP returns a capture's packets, and its legs in the order of their addresses. No sample has a header extension.
func readRTP(t *testing.T, path string) (packets []rtpPacket, legs []sdp.Leg) {
	t.Helper()
	reader, err := capture.Open(path)
	testkit.Must(t, err)
	defer reader.Close()
	seen := map[netip.AddrPort]sdp.Leg{}
	for {
		frame, _, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		testkit.Must(t, err)
		decoded := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.Default)
		ip, udp := decoded.NetworkLayer().(*layers.IPv4), decoded.TransportLayer().(*layers.UDP)
		destination := netip.AddrPortFrom(netip.AddrFrom4([4]byte(ip.DstIP)), uint16(udp.DstPort))
		seen[destination] = sdp.Leg{Destination: destination, Sources: []netip.Addr{netip.AddrFrom4([4]byte(ip.SrcIP))}, PayloadType: udp.Payload[1] & 0x7f}
		packets = append(packets, rtpPacket{binary.BigEndian.Uint32(udp.Payload[4:]), udp.Payload[1]&0x80 != 0, udp.Payload[12:]})
	}
	for _, destination := range slices.SortedFunc(maps.Keys(seen), netip.AddrPort.Compare) {
		legs = append(legs, seen[destination])
	}
	return packets, legs
}

func TestCapturesOfSound(t *testing.T) {
	for name, c := range map[string]struct {
		encoding           st2110.Encoding
		channels           int
		received, silenced int
		// first is the index of the first sample, where the capture is on the sender's clock.
		first uint64
		lost  uint64
	}{
		"l16-2ch-1ms":       {st2110.L16, 2, 14400, 0, 0, 0},
		"l24-8ch-125us":     {st2110.L24, 8, 4800, 0, 0, 0},
		"l24-1ch-dup":       {st2110.L24, 1, 801 * 6, 0, 47154092476332, 0},
		"l24-1ch-dup-holes": {st2110.L24, 1, 195 * 6, 5 * 6, 47154092476338, 5},
	} {
		t.Run(name, func(t *testing.T) {
			path := testkit.Sample(t, "essence/"+name+".pcap")
			format := st2110.AudioFormat{Encoding: c.encoding, SampleRate: 48000, Channels: c.channels}
			packets, legs := readRTP(t, path)
			total := c.received + c.silenced
			wire := make([]byte, total*format.FrameBytes())
			start := slices.MinFunc(packets, func(a, b rtpPacket) int { return int(int32(a.stamp - b.stamp)) }).stamp
			for _, p := range slices.Backward(packets) { // the first copy counts
				copy(wire[int(p.stamp-start)*format.FrameBytes():], p.payload)
			}

			flows, domain := replayAny(t, path, []string{string(sender.SDP(&sdp.Stream{Media: sdp.Audio, Audio: format, Legs: legs}))})
			flow := flows[0]
			ring := readSoundFile(t, domain, flow)
			kept := min(total, int(ring.length))
			checkEqual(t, ring.last(kept), asFloats(t, format, wire[(total-kept)*format.FrameBytes():]))
			if s := flow.Samples; s.Received != uint64(c.received) || s.Silenced != uint64(c.silenced) || s.Slipped != 0 || flow.Packets.Lost != c.lost {
				t.Errorf("%+v, %+v", s, flow.Packets)
			}
			if onClock := c.first != 0; onClock && ring.head != c.first+uint64(total) || onClock != (flow.Clock.Source == "rtp") {
				t.Errorf("the head is %d, by the clock %+v", ring.head, flow.Clock)
			}
		})
	}
}

// joinPictures returns the grain of each timestamp of a capture that has no loss.
func joinPictures(packets []rtpPacket) (grains [][]byte) {
	for i, p := range packets {
		if i == 0 || p.stamp != packets[i-1].stamp {
			grains = append(grains, make([]byte, 4096))
		}
		grain := grains[len(grains)-1]
		used, length := binary.BigEndian.Uint16(grain), binary.BigEndian.Uint16(p.payload[2:])
		copy(grain[6+used:], p.payload[8:][:length])
		binary.BigEndian.PutUint16(grain, used+length)
		grain[2] += p.payload[4]
		grain[3] = p.payload[5]
	}
	return grains
}

func TestCapturesOfAncillaryData(t *testing.T) {
	const timeCode, captions = "60/60 time code", "61/01 captions"
	for name, c := range map[string]struct {
		format   string
		pictures int
		first    uint64 // the first picture's index, where the capture is on the sender's clock
		kinds    map[string]uint64
	}{
		"anc-i5994-timecode-cc":  {"1080i59.94", 31, 0, map[string]uint64{timeCode: 45, captions: 15}},
		"anc-i5994-afd-scte104":  {"1080i59.94", 50, 0, map[string]uint64{timeCode: 74, captions: 25, "41/05 AFD": 49, "41/07 SCTE 104": 1}},
		"anc-p5994-rtp-padding":  {"720p59.94", 18, 94867864374, map[string]uint64{timeCode: 33}},
		"anc-i50-empty":          {"1080i50", 50, 78311020804, nil},
		"anc-i50-op47":           {"1080i50", 200, 78269557810, map[string]uint64{timeCode: 300, "43/02 OP-47": 200, "53/02 ": 200}},
		"anc-p5994-cc":           {"720p59.94", 61, 0, map[string]uint64{captions: 60}},
		"anc-p5994-three-in-one": {"720p59.94", 60, 0, map[string]uint64{timeCode: 120, captions: 60}},
	} {
		t.Run(name, func(t *testing.T) {
			path := testkit.Sample(t, "essence/"+name+".pcap")
			packets, legs := readRTP(t, path)
			format, err := sender.ParseFormat(c.format)
			testkit.Must(t, err)
			text := sender.SDP(&sdp.Stream{Media: sdp.Data, Format: format, Legs: legs})
			flows, domain := replayAny(t, path, []string{string(text)}, "--format", c.format, "--grains", "256")
			flow := flows[0]

			// The first picture cannot be known whole, nor can the last if the capture ends before its marker.
			whole := c.pictures - 1
			if !packets[len(packets)-1].marker {
				whole--
			}
			grains, want := goodGrains(t, domain, flow), joinPictures(packets)[1:]
			if len(grains) != whole || flow.Grains != (status.Grains{Complete: uint64(whole), Damaged: uint64(c.pictures - whole)}) {
				t.Fatalf("the files hold %d good grains of %d pictures: %+v", len(grains), c.pictures, flow)
			}
			for i, grain := range grains {
				if !bytes.Equal(grain.payload, want[i]) || grain.index != grains[0].index+uint64(i) {
					t.Fatalf("picture %d is at %d, and is % x", i+1, grain.index, bytes.TrimRight(grain.payload, "\x00"))
				}
				if field := grain.payload[3] >> 6; field != 0 && uint64(field) != 2+grain.index%2 {
					t.Fatalf("grain %d has F = %d", grain.index, field)
				}
			}
			kinds := map[string]uint64{}
			for _, kind := range flow.ANC.Kinds {
				kinds[fmt.Sprintf("%02x/%02x %s", kind.DID, kind.SDID, kind.Name)] = kind.Packets
			}
			if !maps.Equal(kinds, c.kinds) || flow.ANC.BadChecksums+flow.Packets.Lost != 0 || flow.Packets.Placed != uint64(len(packets)) {
				t.Errorf("%+v, %+v", flow.ANC, flow.Packets)
			}
			onClock := c.first != 0
			others := slices.DeleteFunc(flow.Alarms, func(a status.Alarm) bool { return a.Code == "clock_offset" && !onClock })
			if onClock && grains[0].index != c.first+1 || len(others) > 0 {
				t.Errorf("the second picture is at %d, with the alarms %v", grains[0].index, others)
			}
		})
	}
}
