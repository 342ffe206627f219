// The browser's bindings are slow to compile a second time, for the race detector.
//go:build !race

package web

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/ingestd/ingestd/internal/test/browser"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// loss takes one of the page's files away. From then on, the page's own address fails too.
type loss struct {
	file       string
	hasStruck  atomic.Bool
	wasRetried atomic.Bool
}

func (l *loss) takes(path string) bool {
	switch {
	case path == "/"+l.file:
		l.hasStruck.Store(true)
	case path == "/" && l.hasStruck.Load():
		l.wasRetried.Store(true)
	default:
		return false
	}
	return true
}

func TestAPageThatLostAFileMendsItselfInChromium(t *testing.T) {
	daemon, err := url.Parse(newRig(t, 1, 96, 54).PageURL())
	testkit.Must(t, err)
	forward := httputil.NewSingleHostReverseProxy(daemon)
	var fault atomic.Pointer[loss]
	network := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if l := fault.Load(); l != nil && l.takes(request.URL.Path) {
			http.Error(out, "lost", http.StatusBadGateway)
			return
		}
		forward.ServeHTTP(out, request)
	}))
	t.Cleanup(network.Close)
	tab := browser.Open(t, "about:blank")

	// The last of these is what greys an old picture.
	for _, file := range []string{"main.js", "words.js", "tile.css"} {
		lost := &loss{file: file}
		fault.Store(lost)
		tab.Visit(network.URL)
		const warning = "did not load in full"
		tab.AwaitText("body", warning)
		testkit.Eventually(t, "another try without "+file, lost.wasRetried.Load)
		tab.AwaitText("body", warning)

		fault.Store(nil)
		tab.Await(`document.querySelector(".tile img")?.naturalWidth && !document.body.innerText.includes("` + warning + `")`)
	}
}
