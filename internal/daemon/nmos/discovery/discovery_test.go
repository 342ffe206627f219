package discovery

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// zone has a registry for each line of TXT attributes. The first is on port 8001.
func zone(t testing.TB, domain string, attributes ...string) []dns.RR {
	text := "$ORIGIN " + domain + ".\n$TTL 60\nhost A 192.0.2.5\n"
	for i, pairs := range attributes {
		text += fmt.Sprintf("_nmos-register._tcp PTR Registry\\ %d._nmos-register._tcp\n"+
			"Registry\\ %[1]d._nmos-register._tcp SRV 0 0 %d HOST\nRegistry\\ %[1]d._nmos-register._tcp TXT %[3]s\n", i, 8001+i, pairs)
	}
	var all []dns.RR
	parser := dns.NewZoneParser(strings.NewReader(text), "", "")
	for record, ok := parser.Next(); ok; record, ok = parser.Next() {
		all = append(all, record)
	}
	testkit.Must(t, parser.Err())
	return all
}

// serve answers just what is asked, on loopback. A long answer needs TCP.
func serve(t *testing.T, all []dns.RR) netip.AddrPort {
	handler := dns.HandlerFunc(func(out dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		for _, q := range query.Question {
			for _, record := range all {
				if strings.EqualFold(record.Header().Name, q.Name) && record.Header().Rrtype == q.Qtype {
					reply.Answer = append(reply.Answer, record)
				}
			}
		}
		if out.LocalAddr().Network() == "udp" {
			reply.Truncate(dns.MinMsgSize)
		}
		_ = out.WriteMsg(reply) // the client then reports the timeout
	})
	for {
		stream, err := net.Listen("tcp4", "127.0.0.1:0")
		testkit.Must(t, err)
		t.Cleanup(func() { stream.Close() })
		packets, err := net.ListenPacket("udp4", stream.Addr().String())
		if err != nil {
			continue // that port is taken for UDP
		}
		t.Cleanup(func() { _ = packets.Close() })
		accept := func(dns.Header) dns.MsgAcceptAction { return dns.MsgAccept }
		for _, server := range []*dns.Server{{Listener: stream, Handler: handler}, {PacketConn: packets, Handler: handler, MsgAcceptFunc: accept}} {
			go func() { _ = server.ActivateAndServe() }()
		}
		return netip.MustParseAddrPort(stream.Addr().String())
	}
}

func expect(t *testing.T, found []Registry, err error, want ...string) {
	t.Helper()
	var got []string
	for _, registry := range found {
		got = append(got, registry.URL)
	}
	if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("found %q, %v; want %q", got, err, want)
	}
}

const suitable = "api_ver=v1.3 api_proto=http api_auth=false "

func TestSuitableRegistriesComeByPriority(t *testing.T) {
	server := serve(t, zone(t, "studio.example",
		suitable+"pri=100",
		`"api_ver=v1.2, v1.3" API_PROTO=http pri=20`,
		suitable+"pri=3",
		suitable,
		"api_ver=v1.2 api_proto=http pri=0",
		"api_ver=v1.3 api_proto=https pri=0",
		"api_ver=v1.3 api_proto=http api_auth=true pri=0"))
	silent, err := net.ListenPacket("udp4", "127.0.0.1:0")
	testkit.Must(t, err)
	defer func() { _ = silent.Close() }()
	u := Unicast{Scheme: "http", Domains: []string{"office.example", "studio.example"}, Servers: []string{silent.LocalAddr().String(), server.String()}}
	found, err := u.Find(t.Context())
	expect(t, found, err, "http://192.0.2.5:8003", "http://192.0.2.5:8002", "http://192.0.2.5:8001", "http://192.0.2.5:8004")

	u = Unicast{Scheme: "https", Domains: u.Domains, Servers: u.Servers[1:]}
	found, err = u.Find(t.Context())
	expect(t, found, err, "https://HOST.studio.example:8006")
	if len(found) == 1 && found[0].Address.String() != "192.0.2.5" {
		t.Errorf("its address is %s", found[0].Address)
	}
}

func TestLongListComesByTCPAndTiesAreShuffled(t *testing.T) {
	server := serve(t, zone(t, "studio.example", slices.Repeat([]string{suitable + "pri=1"}, 40)...))
	firsts := map[string]bool{}
	for range 8 {
		found, err := Unicast{Scheme: "http", Domains: []string{"studio.example"}, Servers: []string{server.String()}}.Find(t.Context())
		if len(found) != maxInstances {
			t.Fatalf("found %d registries, %v", len(found), err)
		}
		firsts[found[0].URL] = true
	}
	if len(firsts) == 1 {
		t.Error("the same registry always comes first")
	}
}

func TestMDNSIsAskedOnlyIfDNSGivesNothing(t *testing.T) {
	responder := serve(t, zone(t, "local", suitable+"pri=1", suitable+"pri=0"))
	multicast := Multicast{Scheme: "http", From: responder.Addr(), To: responder}
	unicast := func(attributes string) Unicast {
		return Unicast{Scheme: "http", Domains: []string{"studio.example"}, Servers: []string{serve(t, zone(t, "studio.example", attributes)).String()}}
	}
	found, err := Either(t.Context(), unicast(suitable), multicast)
	expect(t, found, err, "http://192.0.2.5:8001")
	// As the node does, it asks again if an answer was too late.
	testkit.Eventually(t, "an answer by mDNS", func() bool {
		found, err = Either(t.Context(), unicast("api_ver=v1.2"), multicast)
		return len(found) == 2
	})
	expect(t, found, err, "http://192.0.2.5:8002", "http://192.0.2.5:8001")

	multicast.To = serve(t, nil)
	_, err = Either(t.Context(), unicast("api_ver=v1.2"), multicast)
	if text := fmt.Sprint(err); !strings.Contains(text, `has api_ver "v1.2"`) || !strings.Contains(text, "mDNS: nothing is announced") {
		t.Errorf("the error is %v", err)
	}
}

// FuzzAnswer holds that a registry from any answer has an address to dial.
func FuzzAnswer(f *testing.F) {
	seed, err := (&dns.Msg{Answer: zone(f, "local", suitable+"pri=1")}).Pack()
	testkit.Must(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, packet []byte) {
		var reply dns.Msg
		if reply.Unpack(packet) != nil {
			return
		}
		found, err := browse(t.Context(), func(context.Context, []dns.Question) ([]dns.RR, error) { return reply.Answer, nil }, "local", "http")
		if (err == nil) == (len(found) == 0) {
			t.Fatalf("found %v, %v", found, err)
		}
		for _, registry := range found {
			if _, err := netip.ParseAddrPort(strings.TrimPrefix(registry.URL, "http://")); err != nil {
				t.Fatal(err)
			}
		}
	})
}
