package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/miekg/dns"
)

const (
	resolverFile = "/etc/resolv.conf"
	queryTimeout = time.Second
	// browseTimeout bounds all the queries of one search.
	browseTimeout = 5 * time.Second
)

// Unicast finds registries through DNS servers.
type Unicast struct {
	Scheme string
	// Domains are searched in turn, and Servers have ports. Where one is empty, the host's are used.
	Domains []string
	Servers []string
}

// Find lists the registries of the first domain that has any, the best first.
func (u Unicast) Find(ctx context.Context) ([]Registry, error) {
	ctx, cancel := context.WithTimeout(ctx, browseTimeout)
	defer cancel()
	if err := u.fillIn(); err != nil {
		return nil, fmt.Errorf("DNS: %w", err)
	}
	var failure error
	for _, domain := range u.Domains {
		found, err := browse(ctx, u.ask, domain, u.Scheme)
		if err == nil {
			return found, nil
		}
		failure = cmp.Or(failure, err)
	}
	return nil, fmt.Errorf("DNS: %w", failure)
}

// fillIn reads the host's settings for each search, since DHCP can change them.
func (u *Unicast) fillIn() error {
	if len(u.Domains) > 0 && len(u.Servers) > 0 {
		return nil
	}
	host, err := dns.ClientConfigFromFile(resolverFile)
	if err != nil {
		return err
	}
	if len(u.Domains) == 0 {
		// systemd-resolved writes "search ." where there is no domain.
		u.Domains = slices.DeleteFunc(host.Search, func(domain string) bool { return domain == "." })
	}
	if len(u.Servers) == 0 {
		for _, server := range host.Servers {
			u.Servers = append(u.Servers, net.JoinHostPort(server, host.Port))
		}
	}
	switch {
	case len(u.Domains) == 0:
		return errors.New("this host has no search domain: set nmos.search")
	case len(u.Servers) == 0:
		return errors.New(resolverFile + " names no server")
	}
	return nil
}

func (u *Unicast) ask(ctx context.Context, questions []dns.Question) (answers []dns.RR, failure error) {
	for _, q := range questions {
		reply, err := u.askServers(ctx, q)
		if err != nil {
			failure = err
			continue
		}
		answers = slices.Concat(answers, reply.Answer, reply.Extra)
	}
	return answers, failure
}

// askServers moves a server that fails to the back, so that a dead one costs a search one timeout.
func (u *Unicast) askServers(ctx context.Context, q dns.Question) (reply *dns.Msg, err error) {
	for range u.Servers {
		server := u.Servers[0]
		if reply, err = exchange(ctx, server, q); err == nil {
			return reply, nil
		}
		u.Servers = slices.Concat(u.Servers[1:], []string{server})
	}
	return nil, err
}

func exchange(ctx context.Context, server string, q dns.Question) (*dns.Msg, error) {
	query := new(dns.Msg).SetQuestion(q.Name, q.Qtype)
	client := dns.Client{Timeout: queryTimeout, UDPSize: dns.DefaultMsgSize}
	reply, _, err := client.ExchangeContext(ctx, query, server)
	if reply != nil && reply.Truncated {
		client.Net = "tcp"
		reply, _, err = client.ExchangeContext(ctx, query, server)
	}
	if err != nil {
		return nil, fmt.Errorf("%s does not answer: %w", server, rootCause(err))
	}
	if reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		return nil, fmt.Errorf("%s answers %s for %s", server, dns.RcodeToString[reply.Rcode], q.Name)
	}
	return reply, nil
}

// rootCause leaves out the addresses of a socket, whose port would make each failure look new.
func rootCause(err error) error {
	if socketErr, ok := errors.AsType[*net.OpError](err); ok {
		return socketErr.Err
	}
	return err
}
