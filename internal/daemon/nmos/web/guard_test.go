package web

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
)

func TestFloodUsesOnlyItsOwnBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handled := 0
		g := &guard{
			Access: Access{Allow: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}},
			next:   http.HandlerFunc(func(http.ResponseWriter, *http.Request) { handled++ }),
			log:    zap.NewNop(),
		}
		// flood counts the requests that pass before one is refused.
		flood := func(method, peer string) int {
			handled = 0
			for request := httptest.NewRequest(method, "/", nil); handled < 1e5; {
				request.RemoteAddr = peer + ":1234"
				reply := httptest.NewRecorder()
				if g.ServeHTTP(reply, request); reply.Code == http.StatusTooManyRequests {
					break
				}
			}
			return handled
		}
		for _, c := range []struct {
			method, peer string
			want         int
		}{
			{http.MethodGet, "198.51.100.1", 2000},
			{http.MethodGet, "198.51.100.2", 20}, // what the shared budget gained while the last refusal was held back
			{http.MethodGet, "192.0.2.1", 5000},
			{http.MethodPatch, "192.0.2.1", 1000},
			{http.MethodPatch, "[::ffff:192.0.2.2]", 1000},
		} {
			if got := flood(c.method, c.peer); got != c.want {
				t.Errorf("%d of %s's %s passed, not %d", got, c.peer, c.method, c.want)
			}
		}
		time.Sleep(time.Second - limitedDelay)
		if got := flood(http.MethodPatch, "192.0.2.2"); got != 100 || g.limited.Load() != 6 {
			t.Errorf("%d passed a second later, and %d were counted as refused", got, g.limited.Load())
		}
	})
}
