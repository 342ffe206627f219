// Package web serves the daemon's last status over HTTP: as metrics, as health and readiness,
// and as the page. A request never reaches a polling thread.
package web

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/ingestd/ingestd/internal/daemon/metrics"
	"github.com/ingestd/ingestd/internal/process"
	"github.com/ingestd/ingestd/internal/status"
)

// Server answers on the address of metrics.
type Server struct {
	listeners []*http.Server
	last      atomic.Pointer[published]
	stopping  atomic.Bool
}

type published struct {
	*status.Document
	at time.Time // on the monotonic clock, which the document's own time is not
}

// Listen serves on a HOST:PORT until Close. With an empty address it serves nothing.
func Listen(address string) (*Server, error) {
	s := &Server{}
	if address == "" {
		return s, nil
	}
	routes := http.NewServeMux()
	s.routeMetrics(routes)
	if _, err := s.serve(address, routes); err != nil {
		return nil, fmt.Errorf("cannot serve metrics on %s: %w; set metrics to a free address of this host, or remove it", address, err)
	}
	return s, nil
}

func (s *Server) routeMetrics(routes *http.ServeMux) {
	routes.Handle("GET /metrics", metrics.Handler(s.document, func() bool { return s.readiness() == nil }))
	routes.Handle("GET /healthz", probe(s.health))
	routes.Handle("GET /readyz", probe(s.readiness))
}

func (s *Server) serve(address string, routes http.Handler) (net.Addr, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, errors.Unwrap(err) // the wrapper only repeats the address
	}
	// The lobby keeps idle clients from using up the daemon's descriptors.
	var clients process.Lobby
	server := &http.Server{
		Handler:        routes,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   10 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 16 << 10,
		ConnState: func(connection net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				clients.Leave(connection)
			} else {
				clients.Enter(connection)
			}
		},
	}
	s.listeners = append(s.listeners, server)
	go func() { _ = server.Serve(listener) }() // it retries what can be retried, and ends with Close
	return listener.Addr(), nil
}

// Publish replaces what is served. The document must not change afterwards.
func (s *Server) Publish(document *status.Document) { s.last.Store(&published{document, time.Now()}) }

// document is nil until the first is published.
func (s *Server) document() *status.Document {
	if last := s.last.Load(); last != nil {
		return last.Document
	}
	return nil
}

// Stopping ends readiness.
func (s *Server) Stopping() { s.stopping.Store(true) }

// Close ends every connection.
func (s *Server) Close() error {
	var errs []error
	for _, listener := range s.listeners {
		errs = append(errs, listener.Close())
	}
	return errors.Join(errs...)
}
