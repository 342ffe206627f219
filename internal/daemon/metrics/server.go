// Package metrics serves the daemon's last status over HTTP: as Prometheus
// metrics, and as health and readiness. A request never reaches a polling thread.
package metrics

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ingestd/ingestd/internal/process"
	"github.com/ingestd/ingestd/internal/status"
)

// staleAfter is how long the daemon may publish nothing and still be healthy.
const staleAfter = 10 * time.Second

// Server answers /metrics, /healthz and /readyz.
type Server struct {
	http     http.Server
	started  time.Time
	last     atomic.Pointer[published]
	stopping atomic.Bool
	clients  process.Lobby
}

type published struct {
	*status.Document
	at time.Time // on the monotonic clock, which the document's own time is not
}

// Listen serves on a HOST:PORT until Close. With an empty address it serves nothing.
func Listen(address string) (*Server, error) {
	s := &Server{started: time.Now()}
	// The registry has no Go collector: reading the runtime's statistics can stop the polling threads.
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s})
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 16}))
	routes.Handle("GET /healthz", probe(s.health))
	routes.Handle("GET /readyz", probe(s.readiness))
	s.http = http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10}
	s.http.ConnState = s.track
	if address == "" {
		return s, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics on %s: %w; set metrics to a free address of this host, or remove it", address, errors.Unwrap(err))
	}
	go func() { _ = s.http.Serve(listener) }() // it retries what can be retried, and ends with Close
	return s, nil
}

// track keeps idle clients from using up the daemon's descriptors.
func (s *Server) track(connection net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		s.clients.Leave(connection)
	} else {
		s.clients.Enter(connection)
	}
}

// Publish replaces what is served. The document must not change afterwards.
func (s *Server) Publish(document *status.Document) { s.last.Store(&published{document, time.Now()}) }

// Stopping ends readiness.
func (s *Server) Stopping() { s.stopping.Store(true) }

// Close ends every connection.
func (s *Server) Close() error { return s.http.Close() }

// health fails only for what a restart could mend. A silent sender or a dead link is an alarm.
func (s *Server) health() error {
	last := s.last.Load()
	if last == nil {
		return nil
	}
	if age := time.Since(last.at); age > staleAfter {
		return fmt.Errorf("the last status is %s old", age.Round(time.Second))
	}
	for _, core := range last.Cores {
		if core.Stalled {
			return fmt.Errorf("the polling thread on core %d is stalled", core.CPU)
		}
	}
	return nil
}

func (s *Server) readiness() error {
	switch {
	case s.stopping.Load():
		return errors.New("stopping")
	case s.last.Load() == nil:
		return errors.New("starting")
	}
	return s.health()
}

func probe(check func() error) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(out, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(out, "ok")
	}
}
