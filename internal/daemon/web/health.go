package web

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// staleAfter is how long the daemon may publish nothing and still be healthy.
const staleAfter = 10 * time.Second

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
