package replicate

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/replicate/libfabric"
)

// source is one set of a flow's files, mapped once for all targets. If the
// flow is replaced, its users let go of this one, and the last of them closes it.
type source struct {
	// One of the two readers is nil.
	grains *grainpool.Reader
	audio  *grainpool.AudioReader

	format        string
	users         atomic.Int32
	registrations *atomic.Int64

	registering sync.Mutex
	rings       map[string]*libfabric.Ring
}

func openSource(domain *grainpool.Domain, id uuid.UUID, registrations *atomic.Int64) (*source, error) {
	flow, err := domain.Describe(id)
	if err != nil {
		return nil, err
	}
	s := &source{registrations: registrations, rings: map[string]*libfabric.Ring{}}
	switch flow.Video.MediaType {
	case grainpool.MediaAudio:
		s.audio, err = domain.OpenAudio(id)
	case grainpool.MediaData:
		s.grains, err = domain.OpenData(id)
	default:
		s.grains, err = domain.Open(id)
	}
	if err != nil {
		return nil, err
	}
	// The flow may have been replaced since it was described.
	if s.audio != nil {
		flow = s.audio.Info()
	} else {
		flow = s.grains.Info().Description
	}
	s.format = formatName(flow.Video, flow.Audio)
	s.users.Store(1)
	return s, nil
}

func (s *source) gone() bool {
	if s.audio != nil {
		return errors.Is(s.audio.Read(math.MaxUint64, nil, 0), grainpool.ErrGone)
	}
	_, err := s.grains.Read(math.MaxUint64, 0)
	return errors.Is(err, grainpool.ErrGone)
}

// checkFit compares as much of two flows as a description tells.
func (s *source) checkFit(d *description) error {
	var theirs string
	switch size := d.Regions[0].Len; {
	case s.audio == nil && d.Bounce != nil:
		theirs = "audio"
	case s.audio == nil && size-payloadOffset != uint64(s.grains.Info().GrainSize):
		return fmt.Errorf("its flow has another format, with grains of %d bytes, and this one is %q, with %d: start the receiver with this flow's flow_def.json",
			size-payloadOffset, s.format, s.grains.Info().GrainSize)
	case s.audio == nil:
		return nil
	case d.Bounce == nil:
		theirs = "grains"
	case (size-entryHeaderSize)%uint64(sampleSize*s.audio.Info().Audio.Channels) != 0:
		theirs = "another number of channels"
	default:
		return nil
	}
	return fmt.Errorf("its flow has another format, with %s, and this one is %q: start the receiver with this flow's flow_def.json", theirs, s.format)
}

// ring returns the grains' registration in a route's domain. It outlasts connections.
func (s *source) ring(route *libfabric.Route) (ring *libfabric.Ring, err error) {
	s.registering.Lock()
	defer s.registering.Unlock()
	if ring = s.rings[route.Domain()]; ring != nil {
		return ring, nil
	}
	var readOnly error
	if route.Pins() {
		readOnly = s.grains.AllowPinning() // another kernel may do without
	}
	ring, err = libfabric.OpenRing(route, s.grains.Memory(), s.registrations)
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
	if s.audio != nil {
		return errors.Join(err, s.audio.Close())
	}
	return errors.Join(err, s.grains.Close())
}
