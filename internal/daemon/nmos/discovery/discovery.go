// Package discovery finds NMOS registries by DNS-SD: through a DNS server, or by multicast.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

const (
	service = "_nmos-register._tcp."
	// APIVersion is the version of IS-04 that a registry must have.
	APIVersion = "v1.3"
	// maxInstances bounds the work that an answer can cause.
	maxInstances = 32
)

// Registry is where a Registration API is.
type Registry struct {
	// URL has no /x-nmos, and no slash at its end.
	URL string
	// Address, if set, is the address of the URL's host. The system cannot look up a name that came by mDNS.
	Address netip.Addr
	// priority is lowest for the first choice.
	priority int
}

// Either uses mDNS only if DNS gives no registry, as IS-04 asks.
func Either(ctx context.Context, unicast Unicast, multicast Multicast) ([]Registry, error) {
	found, unicastErr := unicast.Find(ctx)
	if unicastErr == nil {
		return found, nil
	}
	found, err := multicast.Find(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w; %w", unicastErr, err)
	}
	return found, nil
}

// asker puts questions to the network, and returns every record of the answers.
type asker func(context.Context, []dns.Question) ([]dns.RR, error)

// browse lists the registries of a domain that speak a scheme, http or https, the best first.
func browse(ctx context.Context, ask asker, domain, scheme string) ([]Registry, error) {
	known := records{}
	name := service + dns.Fqdn(domain)
	if err := known.learn(ctx, ask, []string{name}, dns.TypePTR); err != nil {
		return nil, err
	}
	var instances []string
	for _, record := range known.all(name, dns.TypePTR) {
		if pointer, ok := record.(*dns.PTR); ok && len(instances) < maxInstances {
			instances = append(instances, pointer.Ptr)
		}
	}
	// One instance whose records cannot be had does not hide the others.
	detailsErr := known.learn(ctx, ask, instances, dns.TypeSRV, dns.TypeTXT)
	var hosts []string
	for _, instance := range instances {
		if server := known.server(instance); server != nil {
			hosts = append(hosts, server.Target)
		}
	}
	addressErr := known.learn(ctx, ask, hosts, dns.TypeA)

	var found []Registry
	unusable := cmp.Or(detailsErr, addressErr)
	for _, instance := range instances {
		if registry, err := known.registry(instance, scheme); err != nil {
			unusable = cmp.Or(unusable, fmt.Errorf("the registry %q %w", instance, err))
		} else {
			found = append(found, registry)
		}
	}
	if len(found) == 0 {
		return nil, cmp.Or(unusable, fmt.Errorf("nothing is announced as %s", name))
	}
	// Nodes spread themselves over the registries of one priority.
	rand.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
	slices.SortStableFunc(found, func(a, b Registry) int { return cmp.Compare(a.priority, b.priority) })
	return found, nil
}

// records is what has been learnt, by name and type.
type records map[dns.Question][]dns.RR

func question(name string, kind uint16) dns.Question {
	return dns.Question{Name: dns.CanonicalName(name), Qtype: kind, Qclass: dns.ClassINET}
}

func (r records) all(name string, kind uint16) []dns.RR { return r[question(name, kind)] }

// learn asks for what earlier answers have not brought along.
func (r records) learn(ctx context.Context, ask asker, names []string, kinds ...uint16) error {
	var questions []dns.Question
	for _, name := range names {
		for _, kind := range kinds {
			if q := question(name, kind); r[q] == nil && !slices.Contains(questions, q) {
				questions = append(questions, q)
			}
		}
	}
	if len(questions) == 0 {
		return nil
	}
	answers, err := ask(ctx, questions)
	for _, answer := range answers {
		key := question(answer.Header().Name, answer.Header().Rrtype)
		if !slices.ContainsFunc(r[key], func(old dns.RR) bool { return dns.IsDuplicate(old, answer) }) {
			r[key] = append(r[key], answer)
		}
	}
	return err
}

func (r records) server(instance string) *dns.SRV {
	for _, record := range r.all(instance, dns.TypeSRV) {
		if server, ok := record.(*dns.SRV); ok {
			return server
		}
	}
	return nil
}

// address follows a few aliases, which a resolver gives in the same answer.
func (r records) address(host string) netip.Addr {
	for range 4 {
		for _, record := range r.all(host, dns.TypeCNAME) {
			if alias, ok := record.(*dns.CNAME); ok {
				host = alias.Target
			}
		}
	}
	for _, record := range r.all(host, dns.TypeA) {
		if a, ok := record.(*dns.A); ok {
			address, _ := netip.AddrFromSlice(a.A.To4())
			return address
		}
	}
	return netip.Addr{}
}

func (r records) attributes(instance string) map[string]string {
	attributes := map[string]string{}
	for _, record := range r.all(instance, dns.TypeTXT) {
		if text, ok := record.(*dns.TXT); ok {
			for _, pair := range text.Txt {
				key, value, _ := strings.Cut(strings.ToLower(pair), "=")
				attributes[key] = strings.ReplaceAll(value, " ", "")
			}
		}
	}
	return attributes
}

// registry describes an instance, or says why it is of no use.
func (r records) registry(instance, scheme string) (Registry, error) {
	server := r.server(instance)
	attributes := r.attributes(instance)
	switch {
	case server == nil:
		return Registry{}, errors.New("has no SRV record")
	case !slices.Contains(strings.Split(attributes["api_ver"], ","), APIVersion):
		return Registry{}, fmt.Errorf("has api_ver %q, and this node needs %s", attributes["api_ver"], APIVersion)
	case attributes["api_proto"] != scheme:
		return Registry{}, fmt.Errorf("has api_proto %q, and this node uses %s", attributes["api_proto"], scheme)
	case attributes["api_auth"] == "true":
		return Registry{}, errors.New("wants authorization, and this node has no IS-10")
	}
	registry := Registry{Address: r.address(server.Target), priority: math.MaxInt}
	if !registry.Address.IsValid() {
		return Registry{}, fmt.Errorf("is on %q, which has no IPv4 address", server.Target)
	}
	if priority, err := strconv.ParseUint(attributes["pri"], 10, 31); err == nil {
		registry.priority = int(priority)
	}
	host := registry.Address.String()
	if scheme == "https" {
		host = strings.TrimSuffix(server.Target, ".") // the certificate names it
	}
	location := url.URL{Scheme: scheme, Host: net.JoinHostPort(host, strconv.Itoa(int(server.Port)))}
	registry.URL = location.String()
	return registry, nil
}
