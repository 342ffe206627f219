package web

import (
	"net/http"
	"net/netip"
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
}

func (a Access) allows(peer netip.Addr) bool {
	return slices.ContainsFunc(a.Allow, func(network netip.Prefix) bool { return network.Contains(peer) })
}

func (a Access) trusts(origin string) bool {
	return slices.ContainsFunc(a.Origins, func(listed string) bool {
		return listed == "*" || strings.EqualFold(strings.TrimSuffix(listed, "/"), origin)
	})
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
	g.shareWithPage(out.Header(), request.Header.Get("Origin"))
	peer := peerOf(request.RemoteAddr)
	if !g.rates.admit(peer, g.allows(peer), writes(request)) {
		g.limited.Add(1)
		time.Sleep(limitedDelay)
		out.Header().Set("Retry-After", "1")
		refuse(out, request, http.StatusTooManyRequests, "too many requests: wait a second, or switch several receivers in one bulk request")
		return
	}
	if reason := g.whyForbidden(peer, request); reason != "" {
		g.forbidden.Add(1)
		g.logging.Do(func() { g.log.Warn("an NMOS request was refused: "+reason, zap.Stringer("peer", peer)) })
		refuse(out, request, http.StatusForbidden, reason)
		return
	}
	g.next.ServeHTTP(out, request)
}

// refuse ends the connection if a body is on its way, since the server would else wait for it before it replies.
func refuse(out http.ResponseWriter, request *http.Request, code int, reason string) {
	if request.ContentLength != 0 {
		out.Header().Set("Connection", "close")
	}
	send(out, &Error{Code: code, Message: reason})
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
	origin := request.Header.Get("Origin")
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
