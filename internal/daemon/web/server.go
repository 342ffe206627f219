// Package web serves the daemon's last status over HTTP: as metrics, as health and readiness,
// and as the page. A request never reaches a polling thread.
package web

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingestd/ingestd/internal/daemon/metrics"
	"github.com/ingestd/ingestd/internal/process"
	"github.com/ingestd/ingestd/internal/status"
)

// Server answers on the addresses of metrics and of the page.
type Server struct {
	// page is nil, and so is pageAddress, unless it is served.
	page        *page
	pageAddress net.Addr

	listeners []*http.Server
	serving   sync.WaitGroup
	last      atomic.Pointer[published]
	stopping  atomic.Bool
}

type published struct {
	*status.Document
	at time.Time // on the monotonic clock, which the document's own time is not
}

// Listen serves until Close. Each address is a HOST:PORT, or empty for none. They may be the same.
func Listen(metricsAddress, pageAddress string) (s *Server, err error) {
	s = &Server{}
	if metricsAddress != "" && metricsAddress != pageAddress {
		routes := http.NewServeMux()
		s.routeMetrics(routes)
		if _, err := s.serve(metricsAddress, routes); err != nil {
			return nil, fmt.Errorf("cannot serve metrics on %s: %w; set metrics to a free address of this host, or remove it", metricsAddress, err)
		}
	}
	if pageAddress == "" {
		return s, nil
	}
	s.page = newPage()
	routes := http.NewServeMux()
	routes.Handle("/", newGuard(pageAddress, "/etc/resolv.conf", s.page.routes()))
	if metricsAddress == pageAddress {
		s.routeMetrics(routes)
	}
	if s.pageAddress, err = s.serve(pageAddress, routes); err != nil {
		advice := "set web to a free address of this host"
		if len(s.listeners) > 0 {
			advice += ", or to exactly that of metrics"
		}
		return nil, errors.Join(fmt.Errorf("cannot serve the page on %s: %w; %s", pageAddress, err, advice), s.Close())
	}
	return s, nil
}

// PageURL is where a browser on this host finds the page. It is empty if there is none.
func (s *Server) PageURL() string {
	address, served := s.pageAddress.(*net.TCPAddr)
	switch {
	case !served:
		return ""
	case address.IP.IsUnspecified():
		return fmt.Sprintf("http://localhost:%d/", address.Port)
	}
	return fmt.Sprintf("http://%s/", address)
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
	s.serving.Go(func() { _ = server.Serve(listener) }) // it retries what can be retried, and ends with Close
	return listener.Addr(), nil
}

// Publish replaces what is served. The document must not change afterwards.
func (s *Server) Publish(document *status.Document) {
	now := time.Now()
	s.last.Store(&published{document, now})
	if s.page != nil {
		s.page.publish(document, now)
	}
}

// document is nil until the first is published.
func (s *Server) document() *status.Document {
	if last := s.last.Load(); last != nil {
		return last.Document
	}
	return nil
}

// Stopping ends readiness.
func (s *Server) Stopping() { s.stopping.Store(true) }

// Close ends every connection, and gives back the rings that the page reads.
func (s *Server) Close() error {
	var errs []error
	for _, listener := range s.listeners {
		errs = append(errs, listener.Close())
	}
	s.serving.Wait() // only then are the addresses surely free
	if s.page != nil {
		s.page.monitor.Close()
	}
	return errors.Join(errs...)
}
