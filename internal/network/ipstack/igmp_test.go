package ipstack

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

var (
	anyGroup = netip.IPv4Unspecified()
	group    = netip.MustParseAddr("233.252.0.1")
	other    = netip.MustParseAddr("233.252.0.2")
)

func hosts(numbers ...byte) (list []netip.Addr) {
	for _, n := range numbers {
		list = append(list, netip.AddrFrom4([4]byte{192, 0, 2, n}))
	}
	return list
}

// igmpFrame wraps a query as a Linux bridge does: from 0.0.0.0, with Router Alert.
func igmpFrame(message []byte) []byte {
	seal(message, 2)
	return serialize(&layers.Ethernet{SrcMAC: theirMAC, DstMAC: GroupMAC(allHosts), EthernetType: layers.EthernetTypeIPv4},
		&layers.IPv4{
			Version: 4, TTL: 1, Protocol: layers.IPProtocolIGMP, SrcIP: anyGroup.AsSlice(), DstIP: allHosts.AsSlice(),
			Options: []layers.IPv4Option{{OptionType: 0x94, OptionLength: 4, OptionData: []byte{0, 0}}},
		}, gopacket.Payload(message))
}

func oldQuery(tenths byte, group netip.Addr) []byte {
	return igmpFrame(append([]byte{0x11, tenths, 0, 0}, group.AsSlice()...))
}

func query(code byte, group netip.Addr, sources ...netip.Addr) []byte {
	message := slices.Concat([]byte{0x11, code, 0, 0}, group.AsSlice(), []byte{2, 125, 0, byte(len(sources))})
	for _, source := range sources {
		message = append(message, source.AsSlice()...)
	}
	return igmpFrame(message)
}

// reports has gopacket read what was sent since the last call. Addresses show as their last byte.
func (p *port) reports() (list []string) {
	for _, frame := range p.take() {
		switch m := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.Default).Layer(layers.LayerTypeIGMP).(type) {
		case *layers.IGMP:
			for _, r := range m.GroupRecords {
				text := fmt.Sprint(r.Type, " ", r.MulticastAddress[3])
				for _, source := range r.SourceAddresses {
					text += fmt.Sprint(" from ", source[3])
				}
				list = append(list, text)
			}
		case *layers.IGMPv1or2:
			list = append(list, fmt.Sprintf("%#x %d", byte(m.Type), m.GroupAddress[3]))
		}
	}
	return list
}

func (p *port) expect(t *testing.T, want ...string) {
	t.Helper()
	if got := p.reports(); !slices.Equal(got, want) {
		t.Errorf("sent %q, want %q", got, want)
	}
}

// member is a port that joined long ago, and sends nothing unasked for the next nine seconds.
func member(groups Groups) *port {
	p := newPort(Config{Address: us})
	p.SetGroups(groups, p.now)
	p.wait(25*time.Second + 500*time.Millisecond)
	p.take()
	return p
}

func TestChangesAreSentThreeTimes(t *testing.T) {
	for name, c := range map[string]struct {
		steps []Groups
		want  []string
	}{
		"join a source":       {[]Groups{nil, {group: hosts(1)}}, []string{"ALLOW_NEW_SOURCES 1 from 1"}},
		"leave a source":      {[]Groups{{group: hosts(1)}, nil}, []string{"BLOCK_OLD_SOURCES 1 from 1"}},
		"join any source":     {[]Groups{nil, {group: nil}}, []string{"CHANGE_TO_EXCLUDE_MODE 1"}},
		"leave any source":    {[]Groups{{group: nil}, nil}, []string{"CHANGE_TO_INCLUDE_MODE 1"}},
		"another source":      {[]Groups{{group: hosts(1)}, {group: hosts(2)}}, []string{"ALLOW_NEW_SOURCES 1 from 2", "BLOCK_OLD_SOURCES 1 from 1"}},
		"from any to one":     {[]Groups{{group: nil}, {group: hosts(1)}}, []string{"CHANGE_TO_INCLUDE_MODE 1 from 1"}},
		"one of two groups":   {[]Groups{{group: nil, other: nil}, {group: nil}}, []string{"CHANGE_TO_INCLUDE_MODE 2"}},
		"no change":           {[]Groups{{group: hosts(1)}, {group: hosts(1)}}, nil},
		"two quick moves":     {[]Groups{{group: hosts(1)}, {group: hosts(2)}, {group: hosts(3)}}, []string{"ALLOW_NEW_SOURCES 1 from 3", "BLOCK_OLD_SOURCES 1 from 2 from 1"}},
		"a quick way back":    {[]Groups{{group: hosts(1)}, nil, {group: hosts(1)}}, []string{"ALLOW_NEW_SOURCES 1 from 1"}},
		"any, one, then next": {[]Groups{{group: nil}, {group: hosts(1)}, {group: hosts(2)}}, []string{"CHANGE_TO_INCLUDE_MODE 1 from 2"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := member(c.steps[0])
			for _, step := range c.steps[1:] {
				p.take()
				p.SetGroups(step, p.now)
			}
			p.expect(t, c.want...)
			p.wait(time.Second)
			p.expect(t, slices.Repeat(c.want, 2)...)
			p.wait(2 * time.Second)
			p.expect(t)
		})
	}
}

func TestQueriesAreAnsweredInTime(t *testing.T) {
	first, second := "MODE_IS_INCLUDE 1 from 1 from 2", "MODE_IS_EXCLUDE 2"
	for name, c := range map[string]struct {
		queries [][]byte
		want    []string
	}{
		"general":                   {[][]byte{query(10, anyGroup)}, []string{first, second}},
		"at once":                   {[][]byte{query(0, anyGroup)}, []string{first, second}},
		"a group":                   {[][]byte{query(10, other)}, []string{second}},
		"a group that is not ours":  {[][]byte{query(10, other.Next())}, nil},
		"our source":                {[][]byte{query(10, group, hosts(2, 3)...)}, []string{"MODE_IS_INCLUDE 1 from 2"}},
		"another source":            {[][]byte{query(10, group, hosts(3)...)}, nil},
		"a source, and we take any": {[][]byte{query(10, other, hosts(3)...)}, []string{"MODE_IS_INCLUDE 2 from 3"}},
		"two sources in turn":       {[][]byte{query(10, group, hosts(1)...), query(10, group, hosts(2)...)}, []string{first}},
		"slow, then quick":          {[][]byte{query(255, group), query(10, group)}, []string{first}},
		"damaged":                   {[][]byte{flip(query(10, anyGroup), 47)}, nil},
		"of no version":             {[][]byte{igmpFrame([]byte{0x11, 10, 0, 0, 0, 0, 0, 0, 0, 0})}, nil},
		"short of sources":          {[][]byte{igmpFrame([]byte{0x11, 10, 0, 0, 0, 0, 0, 0, 2, 125, 0, 1})}, nil},
		"version 2":                 {[][]byte{oldQuery(10, anyGroup)}, []string{"0x16 1", "0x16 2"}},
		"version 2, a group":        {[][]byte{oldQuery(10, other)}, []string{"0x16 2"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := member(Groups{group: hosts(1, 2), other: nil})
			for _, frame := range c.queries {
				p.Handle(frame, p.now)
			}
			p.wait(time.Second)
			p.expect(t, c.want...)
		})
	}
}

func TestOlderQuerierIsFollowedThenForgotten(t *testing.T) {
	p := member(Groups{group: hosts(1)})
	p.Handle(oldQuery(1, other), p.now)
	p.Handle(query(1, other), p.now)
	p.SetGroups(Groups{group: hosts(2), other: nil}, p.now)
	p.expect(t, "0x16 1", "0x16 2")
	p.wait(time.Second)
	p.take()
	p.SetGroups(Groups{group: hosts(2)}, p.now)
	p.expect(t, "0x17 2")
	p.wait(260 * time.Second)
	p.take()
	p.Leave(p.now)
	p.expect(t, "BLOCK_OLD_SOURCES 1 from 2", "BLOCK_OLD_SOURCES 1 from 2")
}

func TestNothingPutsOffTheUnaskedReports(t *testing.T) {
	p := member(Groups{group: hosts(1)})
	for range 30 {
		p.Handle(query(10, other), p.now)
		p.SetGroups(Groups{group: hosts(1)}, p.now)
		p.wait(time.Second)
	}
	p.expect(t, slices.Repeat([]string{"MODE_IS_INCLUDE 1 from 1"}, 3)...)
}

func TestLinkUpJoinsAgainAndSoonReports(t *testing.T) {
	p := member(Groups{group: hosts(1)})
	p.LinkUp(p.now)
	p.wait(8 * time.Second)
	p.expect(t, slices.Concat(slices.Repeat([]string{"ALLOW_NEW_SOURCES 1 from 1"}, 3), slices.Repeat([]string{"MODE_IS_INCLUDE 1 from 1"}, 3))...)
}

func TestLongReportsAreSplitAtTheMTU(t *testing.T) {
	p, groups, want := newPort(Config{MTU: 576}), Groups{}, map[string]int{}
	for n := range byte(200) {
		groups.Add(netip.AddrFrom4([4]byte{233, 252, 0, n}), hosts(n))
		groups.Add(group, hosts(n))
		want[fmt.Sprint(n)] = 1
	}
	want["1"] = 200
	p.SetGroups(groups, p.now)
	if longest := slices.MaxFunc(p.sent, func(a, b []byte) int { return len(a) - len(b) }); len(longest) > 14+576 || len(p.sent) > 8 {
		t.Errorf("%d reports, of up to %d bytes", len(p.sent), len(longest))
	}
	got := map[string]int{}
	for _, text := range p.reports() {
		got[strings.Fields(text)[1]] += strings.Count(text, "from")
	}
	if !maps.Equal(got, want) {
		t.Errorf("the groups have these numbers of sources: %v", got)
	}
}

func TestFlowsShareMembershipsAndFilters(t *testing.T) {
	groups, sameMAC := Groups{}, netip.MustParseAddr("239.124.0.1")
	groups.Add(group, hosts(2))
	groups.Add(group, hosts(1, 2))
	groups.Add(other, hosts(1))
	groups.Add(other, nil)
	groups.Add(other, hosts(2))
	groups.Add(sameMAC, nil)
	if want := (Groups{group: hosts(1, 2), other: nil, sameMAC: nil}); !maps.EqualFunc(groups, want, slices.Equal) {
		t.Errorf("got %v, want %v", groups, want)
	}
	if got := fmt.Sprint(groups.MACs()); got != "[01:00:5e:00:00:01 01:00:5e:7c:00:01 01:00:5e:7c:00:02]" {
		t.Errorf("the filters are %s", got)
	}
}
