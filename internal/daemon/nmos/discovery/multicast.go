package discovery

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
)

const (
	// answerWait is how long answers are gathered. RFC 6762 lets a responder delay one by 120 ms.
	answerWait = 400 * time.Millisecond
	// questionsPerQuery keeps a query, and most answers, within one packet.
	questionsPerQuery = 4
	maxRecords        = 1024
	maxPacket         = 9000
)

// Group is where mDNS responders listen.
var Group = netip.MustParseAddrPort("224.0.0.251:5353")

// Multicast finds registries by mDNS. It asks from a free port, so responders answer it directly
// (RFC 6762, section 6.7), and it does not compete with the host's own responder.
type Multicast struct {
	Scheme string
	// From is an address of this host. Linux sends the queries through the interface that has it.
	From netip.Addr
	To   netip.AddrPort
}

// Find lists the registries on the link, the best first.
func (m Multicast) Find(ctx context.Context) ([]Registry, error) {
	found, err := browse(ctx, m.ask, "local", m.Scheme)
	if err != nil {
		return nil, fmt.Errorf("mDNS: %w", rootCause(err))
	}
	return found, nil
}

func (m Multicast) ask(ctx context.Context, questions []dns.Question) ([]dns.RR, error) {
	socket, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(m.From, 0)))
	if err != nil {
		return nil, err
	}
	defer func() { _ = socket.Close() }()
	if err := ipv4.NewPacketConn(socket).SetMulticastTTL(255); err != nil {
		return nil, err
	}
	id := dns.Id()
	for some := range slices.Chunk(questions, questionsPerQuery) {
		query := dns.Msg{MsgHdr: dns.MsgHdr{Id: id}, Question: some}
		packet, err := query.Pack()
		if err != nil {
			return nil, err
		}
		if _, err := socket.WriteToUDPAddrPort(packet, m.To); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	return m.gather(socket), nil
}

// gather reads answers until the socket is closed.
func (m Multicast) gather(socket *net.UDPConn) []dns.RR {
	var answers []dns.RR
	packet := make([]byte, maxPacket)
	for len(answers) < maxRecords {
		size, from, err := socket.ReadFromUDPAddrPort(packet)
		if err != nil {
			break
		}
		var reply dns.Msg
		if from.Port() == m.To.Port() && reply.Unpack(packet[:size]) == nil && reply.Response {
			answers = slices.Concat(answers, reply.Answer, reply.Extra)
		}
	}
	return answers
}
