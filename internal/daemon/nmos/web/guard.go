package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ingestd/ingestd/internal/textfile"
)

// limitedDelay holds back the reply to a request that is over its rate. Connections are bounded,
// so this bounds the work that a flood can cause.
const limitedDelay = 100 * time.Millisecond

// Access says who may change things. Anyone who reaches the address may read.
type Access struct {
	// Allow has the networks that may write.
	Allow []netip.Prefix
	// Origins has the web pages that may write, or "*". Once there is one, no other page may read.
	Origins []string
	// Name is the host name by which the node is advertised.
	Name string
}

func (a Access) allows(peer netip.Addr) bool {
	return slices.ContainsFunc(a.Allow, func(network netip.Prefix) bool { return network.Contains(peer) })
}

func (a Access) trusts(origin string) bool {
	return slices.ContainsFunc(a.Origins, func(listed string) bool {
		return listed == "*" || strings.EqualFold(listed, origin)
	})
}

// page returns the origin of the web page that sent a request, or "" if no page did.
// AMWA's test tool sends the origin "null", but so can any page. A page cannot hide its browser's
// User-Agent, unless it has pointed a DNS name of its own at this host.
func (a Access) page(request *http.Request) string {
	origin := request.Header.Get("Origin")
	if origin != "null" || strings.HasPrefix(request.UserAgent(), "Mozilla/") {
		return origin
	}
	host := (&url.URL{Host: request.Host}).Hostname()
	if _, err := netip.ParseAddr(host); err == nil || strings.EqualFold(host, a.Name) {
		return ""
	}
	return origin
}

// guard refuses a request before any handler sees it, and before its body is read.
type guard struct {
	Access
	next  http.Handler
	log   *zap.Logger
	rates rates
	// logging keeps refusals from filling the log.
	logging   rate.Sometimes
	forbidden atomic.Uint64
	limited   atomic.Uint64
}

func (g *guard) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	g.shareWithPage(out.Header(), g.page(request))
	peer := peerOf(request.RemoteAddr)
	if !g.rates.admit(peer, g.allows(peer), writes(request)) {
		g.limited.Add(1)
		time.Sleep(limitedDelay)
		out.Header().Set("Retry-After", "1")
		send(out, Errorf(http.StatusTooManyRequests, "too many requests: wait a second, or switch several receivers in one bulk request"))
		return
	}
	if reason := g.whyForbidden(peer, request); reason != "" {
		g.forbidden.Add(1)
		g.logging.Do(func() { g.log.Warn("an NMOS request was refused: "+reason, zap.Stringer("peer", peer)) })
		send(out, Errorf(http.StatusForbidden, "%s", reason))
		return
	}
	g.next.ServeHTTP(out, request)
}

func (g *guard) shareWithPage(header http.Header, origin string) {
	header.Set("Vary", "Origin")
	switch {
	case origin == "", len(g.Origins) == 0:
		header.Set("Access-Control-Allow-Origin", "*")
	case g.trusts(origin):
		header.Set("Access-Control-Allow-Origin", origin)
	}
}

// whyForbidden does not leave origins to the browser, which sends some POSTs without asking first.
func (g *guard) whyForbidden(peer netip.Addr, request *http.Request) string {
	origin := g.page(request)
	switch {
	case !writes(request):
		return ""
	case !g.allows(peer):
		return peer.String() + " may not make changes: add it to nmos.allow in the config"
	case origin != "" && !g.trusts(origin):
		return "the web page " + textfile.Excerpt(origin) + " may not make changes: add it to nmos.origins in the config"
	}
	return ""
}

func writes(request *http.Request) bool {
	return !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, request.Method)
}

// peerOf is the address of the connection's other end. No header can change it.
func peerOf(remote string) netip.Addr {
	peer, _ := netip.ParseAddrPort(remote) // an unset address is in no network
	return peer.Addr().Unmap().WithZone("")
}
