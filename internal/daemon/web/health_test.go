package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
)

func TestHealthAndReadiness(t *testing.T) {
	s := &Server{}
	routes := http.NewServeMux()
	s.routeMetrics(routes)
	get := func(route string) (int, string) {
		answer := httptest.NewRecorder()
		routes.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, route, nil))
		return answer.Code, answer.Body.String()
	}
	expect := func(health, readiness int, reason string) {
		t.Helper()
		gotHealth, _ := get("/healthz")
		gotReadiness, body := get("/readyz")
		if gotHealth != health || gotReadiness != readiness || !strings.Contains(body, reason) {
			t.Errorf("want %d, %d and %q; got %d, %d and %q", health, readiness, reason, gotHealth, gotReadiness, body)
		}
		if code, text := get("/metrics"); code != http.StatusOK || strings.Contains(text, "\ningestd_ready 1\n") != (readiness == http.StatusOK) {
			t.Errorf("while readiness is %d, the metrics are %d: %s", readiness, code, text)
		}
	}
	expect(200, 503, "starting")
	s.Publish(&status.Document{})
	expect(200, 200, "ok")
	s.Publish(&status.Document{Cores: []status.Core{{CPU: 1}, {CPU: 2, Stalled: true}}})
	expect(503, 503, "core 2")
	s.last.Store(&published{Document: &status.Document{}, at: time.Now().Add(-time.Minute)})
	expect(503, 503, "old")
	s.Publish(&status.Document{})
	s.Stopping()
	expect(200, 503, "stopping")
}
