package plan_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/ingest/plan"
)

func TestEachProblemIsNamedOnceWithItsFix(t *testing.T) {
	type change = func(*config.Config)
	device := func(name string) change {
		return func(c *config.Config) { c.Ports[0].Device = name }
	}
	address := func(text string) change {
		return func(c *config.Config) { c.Ports[0].Address, _ = netip.ParsePrefix(text) }
	}
	sentTo := func(text string) change {
		return func(c *config.Config) {
			c.Flows[0].Stream.Legs[0].Destination = netip.MustParseAddrPort(text + ":5004")
		}
	}
	onBlue := func(c *config.Config) { c.Flows[0].Ports[0] = "blue" }
	anySource := func(c *config.Config) { c.Flows[0].Stream.Legs[0].Sources = nil }
	second := func(format string) change {
		return func(c *config.Config) { c.Flows = append(c.Flows, flow(t, format, 1)) }
	}
	for name, test := range map[string]struct {
		changes []change
		want    string
		stops   bool
	}{
		"nothing":                 {},
		"virtual device":          {changes: []change{device("net_pcap0,iface=eth2")}},
		"virtio":                  {changes: []change{device("virtio_user0,path=/s")}},
		"bus in front":            {changes: []change{device("vdev:net_null0")}},
		"VMBus":                   {changes: []change{device("0b7e4c1a-52d3-4f68-9a10-3c5d7e9f2b46")}},
		"kernel's name":           {[]change{device("eth2")}, "write interface: eth2", true},
		"predictable name":        {[]change{device("enp59s0f0,rxq=1")}, "write interface: enp59s0f0,", true},
		"no function":             {[]change{device("0000:3b:00")}, "lspci -D", true},
		"colon for dot":           {[]change{device("0000:3b:00:0")}, "lspci -D", true},
		"device as an interface":  {[]change{func(c *config.Config) { c.Ports[1].Interface = "net_null0" }}, "write device: net_null0", false},
		"jumbo frames on AF_XDP":  {[]change{func(c *config.Config) { c.Ports[1].Driver, c.Ports[1].MTU = "af_xdp", 9000 }}, "driver: af_packet", false},
		"one address twice":       {[]change{func(c *config.Config) { c.Ports[1].Address = netip.MustParsePrefix("192.0.2.10/32") }}, `"red" and "blue" have the same address`, false},
		"network's address":       {[]change{address("192.0.2.0/24")}, "a host's address", false},
		"broadcast address":       {[]change{address("192.0.2.255/24")}, "a host's address", false},
		"point to point":          {changes: []change{address("198.51.100.0/31")}},
		"sender's address":        {[]change{address("192.0.2.1/24")}, "that of the sender", false},
		"metrics on a DPDK port":  {[]change{func(c *config.Config) { c.Metrics = "192.0.2.10:9464" }}, "management NIC", false},
		"unicast to the port":     {changes: []change{sentTo("192.0.2.10")}},
		"unicast elsewhere":       {[]change{sentTo("192.0.2.11")}, `to 192.0.2.11, but port "red" has the address 192.0.2.10`, false},
		"unicast, no address":     {[]change{sentTo("192.0.2.11"), address("")}, "address: 192.0.2.11", false},
		"unicast to another port": {[]change{sentTo("192.0.2.10"), onBlue}, "correct the flow's ports", false},
		"unicast to the kernel":   {changes: []change{sentTo("192.0.2.11"), onBlue}},
		"unicast in a capture":    {changes: []change{sentTo("192.0.2.11"), device("net_pcap0,rx_pcap=in.pcap")}},
		"the other network's leg": {[]change{onBlue, func(c *config.Config) { c.Ports[1].Address = netip.MustParsePrefix("198.51.100.10/24") }}, `on the network of port "red"`, false},
		"a routed sender":         {changes: []change{address("203.0.113.10/24")}},
		"232/8 with a source":     {changes: []change{sentTo("232.0.0.1")}},
		"232/8 with none":         {[]change{sentTo("232.0.0.1"), anySource}, "a=source-filter", false},
		"one stream twice":        {changes: []change{second("1080p50")}},
		"one group, two formats":  {[]change{second("720p50")}, "different formats", false},
		"a flow that has no SDP":  {changes: []change{func(c *config.Config) { c.Flows[0].Stream = nil }}},
	} {
		c := &config.Config{
			Ports: []config.Port{
				{Name: "red", Device: "0000:3b:00.0", Address: netip.MustParsePrefix("192.0.2.10/24")},
				{Name: "blue", Interface: "eth2"},
			},
			Flows: []config.Flow{flow(t, "1080p50", 1)},
		}
		for _, change := range test.changes {
			change(c)
		}
		got := plan.Warnings(c)
		if len(got) != min(len(test.want), 1) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		} else if len(got) == 1 && (!strings.Contains(got[0], test.want) || plan.Problems(c)[0].StopsStart != test.stops) {
			t.Errorf("%s: got %+v, want %q", name, plan.Problems(c), test.want)
		}
	}
}
