package testkit

import (
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// faulty is a display filter for frames that a host should not send.
const faulty = "_ws.malformed || _ws.expert.severity >= warning || !(arp || igmp || icmp) || " +
	"ip.checksum.status != 1 || igmp.checksum.status != 1 || icmp.checksum.status != 1 || frame.len < 60 || " +
	"(igmp && !(ip.ttl == 1 && ip.opt.ra == 0 && ip.dsfield == 0xc0 && eth.dst[0:3] == 01:00:5e)) || (igmp.type == 0x22 && ip.dst != 224.0.0.22)"

// Dissect has tshark read a host's ARP, IGMP and ICMP frames. It fails the test if
// any is faulty, and returns how many match each display filter.
func Dissect(t testing.TB, frames [][]byte, filters ...string) (counts []int) {
	t.Helper()
	Need(t, "tshark")
	pcap, _ := binary.Append(nil, binary.LittleEndian, []uint32{0xa1b2c3d4, 4<<16 | 2, 0, 0, 1 << 16, 1}) // numbers cannot fail
	for i, frame := range frames {
		pcap, _ = binary.Append(pcap, binary.LittleEndian, []uint32{1, uint32(i + 1), uint32(len(frame)), uint32(len(frame))})
		pcap = append(pcap, frame...)
	}
	tshark := []string{"tshark", "-n", "-o", "ip.check_checksum:TRUE", "-r", Write(t, t.TempDir(), "frames.pcap", string(pcap))}
	// tshark is slow to start, so one run counts them all.
	table := Run(t, append(tshark, "-q", "-z", strings.Join(append([]string{"io,stat,0,frame", faulty}, filters...), ","))...)
	row := regexp.MustCompile(`(?m)^\|.*<>.*$`).FindString(table)
	for i, cell := range strings.Split(row, "|") {
		if count, err := strconv.Atoi(strings.TrimSpace(cell)); err == nil && i%2 == 0 { // frames and bytes take turns
			counts = append(counts, count)
		}
	}
	if len(counts) != len(filters)+2 || counts[0] != len(frames) {
		t.Fatalf("tshark did not count the %d frames:\n%s", len(frames), table)
	}
	if counts[1] > 0 {
		t.Errorf("tshark faults these frames:\n%s", Run(t, append(tshark, "-V", "-Y", faulty)...))
	}
	return counts[2:]
}
