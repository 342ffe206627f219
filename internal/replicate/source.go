package replicate

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/replicate/libfabric"
)

// source is one set of a flow's files, mapped and registered once for all targets. If the
// flow is replaced, its users let go of this one, and the last of them closes it.
type source struct {
	*grainpool.Reader
	grainSize     int
	format        string
	users         atomic.Int32
	registrations *atomic.Int64

	registering sync.Mutex
	rings       map[string]*libfabric.Ring
}

func newSource(reader *grainpool.Reader, registrations *atomic.Int64) *source {
	s := &source{Reader: reader, format: formatName(reader.Info().Video), registrations: registrations, rings: map[string]*libfabric.Ring{}}
	s.grainSize = reader.Info().GrainSize
	s.users.Store(1)
	return s
}

func (s *source) gone() bool {
	_, err := s.Read(math.MaxUint64, 0)
	return errors.Is(err, grainpool.ErrGone)
}

// ring returns the flow's registration in a route's domain. It outlasts connections.
func (s *source) ring(route *libfabric.Route) (ring *libfabric.Ring, err error) {
	s.registering.Lock()
	defer s.registering.Unlock()
	if ring = s.rings[route.Domain()]; ring != nil {
		return ring, nil
	}
	var readOnly error
	if route.Pins() {
		readOnly = s.AllowPinning() // another kernel may do without
	}
	ring, err = libfabric.OpenRing(route, s.Memory(), s.registrations)
	switch {
	case err == nil:
		s.rings[route.Domain()] = ring
	case readOnly != nil:
		err = fmt.Errorf("%w, and run as a user who may write to the flow, which Linux 6.1 needs to pin it (%w)", err, readOnly)
	}
	return ring, err
}

func (s *source) release() (err error) {
	if s.users.Add(-1) > 0 {
		return nil
	}
	for _, ring := range s.rings {
		err = errors.Join(err, ring.Close())
	}
	return errors.Join(err, s.Close())
}
