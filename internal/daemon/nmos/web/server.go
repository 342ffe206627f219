package web

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ingestd/ingestd/internal/process"
)

const (
	// maxHeaderBytes makes the limit 16 KiB, since net/http allows 4 KiB more.
	maxHeaderBytes = 12 << 10
	headerTimeout  = 5 * time.Second
	requestTimeout = 10 * time.Second
	// replyTimeout covers a take that has to make a ring.
	replyTimeout = 30 * time.Second
	idleTimeout  = 2 * time.Minute
	// controllerConnections lets a controller send a salvo as parallel requests.
	controllerConnections = 256
	refusalLogInterval    = 10 * time.Second
)

// Server serves routes behind the guard.
type Server struct {
	http  http.Server
	guard guard
	// Hosts that may not write wait apart, so that they cannot push out a controller's connection.
	controllers process.Lobby
	strangers   process.Lobby
}

// Serve answers on a listener until Close. With a TLS config, it answers nothing in plain HTTP.
func Serve(listener net.Listener, secure *tls.Config, access Access, routes *Routes, logger *zap.Logger) *Server {
	s := &Server{
		guard:       guard{Access: access, next: routes, log: logger, logging: rate.Sometimes{Interval: refusalLogInterval}},
		controllers: process.Lobby{Size: controllerConnections},
	}
	s.http = http.Server{
		Handler:           &s.guard,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      replyTimeout,
		IdleTimeout:       idleTimeout,
		ConnState:         s.track,
		ErrorLog:          log.New(io.Discard, "", 0), // anyone could fill the log with failed handshakes
	}
	if secure != nil {
		// This leaves HTTP/2 off, whose streams would get round the limit on connections.
		listener = tls.NewListener(listener, secure)
	}
	go func() { _ = s.http.Serve(listener) }() // it retries what can be retried, and ends with Close
	return s
}

func (s *Server) track(connection net.Conn, state http.ConnState) {
	lobby := &s.strangers
	if s.guard.allows(peerOf(connection.RemoteAddr().String())) {
		lobby = &s.controllers
	}
	if secure, ok := connection.(*tls.Conn); ok {
		connection = secure.NetConn() // to close the TLS connection would wait for a client that does not read
	}
	if state == http.StateClosed || state == http.StateHijacked {
		lobby.Leave(connection)
	} else {
		lobby.Enter(connection)
	}
}

// Refusals counts the requests that got 403, and those that got 429.
func (s *Server) Refusals() (forbidden, limited uint64) {
	return s.guard.forbidden.Load(), s.guard.limited.Load()
}

// Close ends every connection.
func (s *Server) Close() { _ = s.http.Close() }
