package web

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"golang.org/x/time/rate"

	"github.com/ingestd/ingestd/internal/textfile"
)

// requestsPerSecond serves about 40 viewers. More have to wait their turn.
const requestsPerSecond = 400

func contentPolicy() string {
	return "default-src 'none'; script-src 'self' " + inlineScriptHash() + "; style-src 'self'; img-src 'self' blob:; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
}

// inlineScriptHash allows the one script that is written in the page itself.
func inlineScriptHash() string {
	index, _ := pageFiles.ReadFile("page/index.html") // it is built in
	_, script, _ := bytes.Cut(index, []byte("<script>"))
	script, _, _ = bytes.Cut(script, []byte("</script>"))
	hash := sha256.Sum256(script)
	return "'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
}

// privateDomains are not in the public DNS, so no outsider can point a name in them at this host.
var privateDomains = []string{"localhost", "local", "localdomain", "internal", "home.arpa", "lan", "home", "corp"}

// guard stands before every route of the page.
type guard struct {
	// names are this host's own, and every name in domains is taken to be the plant's.
	names, domains []string
	policy         string
	allowance      *rate.Limiter
	next           http.Handler
}

func newGuard(address, resolverFile string, next http.Handler) *guard {
	hostname, _ := os.Hostname() // without it, the other names remain
	g := &guard{
		names:     []string{hostOf(address), hostOf(hostname)},
		domains:   slices.Clone(privateDomains),
		policy:    contentPolicy(),
		allowance: rate.NewLimiter(requestsPerSecond, requestsPerSecond/4),
		next:      next,
	}
	if resolver, err := dns.ClientConfigFromFile(resolverFile); err == nil {
		for _, domain := range resolver.Search {
			g.domains = append(g.domains, hostOf(domain))
		}
	}
	return g
}

func hostOf(address string) string {
	return strings.ToLower(strings.TrimRight((&url.URL{Host: address}).Hostname(), "."))
}

func (g *guard) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	header := out.Header()
	header.Set("Content-Security-Policy", g.policy)
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	// Connections are bounded, so those that wait are too.
	if g.allowance.Wait(request.Context()) != nil {
		http.Error(out, "too many requests", http.StatusTooManyRequests)
		return
	}
	if host := hostOf(request.Host); !g.answersTo(host) {
		const advice = "ingestd does not know itself by the name %s: open the page by the host's address, or give this name as web in the config"
		http.Error(out, fmt.Sprintf(advice, textfile.Excerpt(host)), http.StatusForbidden)
		return
	}
	g.next.ServeHTTP(out, request)
}

// answersTo refuses the names by which a web site could have a viewer's browser fetch the pictures (DNS rebinding).
func (g *guard) answersTo(host string) bool {
	_, notAnAddress := netip.ParseAddr(host)
	isThePlants := slices.ContainsFunc(g.domains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
	return notAnAddress == nil || !strings.Contains(host, ".") || isThePlants || slices.Contains(g.names, host)
}
