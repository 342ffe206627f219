package ingest

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/ingest/recorder"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/usage"
)

const (
	maxRecordings = 4
	// A core's ring holds 100 ms of 1080p59.94, unless that would take a recording past its memory.
	recordingRing   = 32 << 20
	recordingMemory = 128 << 20
)

// Record copies frames of a port until ctx or the request's limits end that. The caller must close the recording.
func (h *Host) Record(ctx context.Context, request recorder.Request) (*recorder.Recording, error) {
	if err := request.Check(); err != nil {
		return nil, usage.Wrong(err)
	}
	p, cores, destinations, err := h.admitRecording(request)
	if err != nil {
		return nil, err
	}
	ctx, end := context.WithCancelCause(ctx)
	vacate := sync.OnceFunc(func() {
		end(nil)
		h.routing.Lock()
		defer h.routing.Unlock()
		h.recordings.count--
	})
	taps := newTaps(cores, destinations, request.SnapLength)
	detach, err := h.attachTaps(p, taps, request, end)
	if err != nil {
		vacate()
		return nil, err
	}
	if request.Join {
		offered := func() uint64 { return offeredBytes(cores, taps) }
		go h.guardLink(ctx, linkGuard{p, destinations, offered, p.linkBitsPerSecond}, end)
	}
	return recorder.Start(ctx, request, taps, detach, vacate), nil
}

func (h *Host) admitRecording(request recorder.Request) (p *port, cores []*core, destinations []netip.AddrPort, err error) {
	h.routing.Lock()
	defer h.routing.Unlock()
	if h.stopped {
		return nil, nil, nil, errStopped
	}
	p = h.portNamed(request.Port)
	if p == nil {
		var names []string
		for _, other := range h.ports {
			names = append(names, other.settings.Name)
		}
		return nil, nil, nil, usage.Wrong(fmt.Errorf("there is no port %q: the ports are %s", request.Port, strings.Join(names, ", ")))
	}
	destinations = slices.Clone(request.Destinations)
	for _, name := range request.Flows {
		legs, err := h.destinationsOf(name, p)
		if err != nil {
			return nil, nil, nil, usage.Wrong(err)
		}
		destinations = append(destinations, legs...)
	}
	if h.recordings.count == maxRecordings {
		return nil, nil, nil, fmt.Errorf("%d captures are running, which is the limit: try again when one has ended", maxRecordings)
	}
	h.recordings.count++
	return p, h.cores, destinations, nil
}

func (h *Host) destinationsOf(name string, p *port) (destinations []netip.AddrPort, err error) {
	f := flowNamed(h.flows, name)
	if f == nil {
		return nil, fmt.Errorf("there is no flow %q: \"ingestd flows\" lists them", name)
	}
	for _, leg := range feedsOn(p, routesOf([]*flow{f})) {
		destinations = append(destinations, leg.Destination)
	}
	if len(destinations) == 0 {
		return nil, fmt.Errorf("flow %q receives nothing on port %q: \"ingestd status\" shows its legs", name, p.settings.Name)
	}
	return destinations, nil
}

// newTaps takes milliseconds, so it needs no lock.
func newTaps(cores []*core, destinations []netip.AddrPort, snapLength int) (taps []*recorder.Tap) {
	ringSize := min(recordingRing, recordingMemory>>bits.Len(uint(len(cores)-1)))
	for _, c := range cores {
		cpus.PreferNode(c.node, func() { taps = append(taps, recorder.NewTap(destinations, snapLength, uint64(ringSize))) })
	}
	return taps
}

// attachTaps puts the taps on their cores, and then makes the request's join, which may call end.
func (h *Host) attachTaps(p *port, taps []*recorder.Tap, request recorder.Request, end context.CancelCauseFunc) (detach func() error, err error) {
	var undo []func() error
	detach = func() error {
		var errs []error
		for _, step := range slices.Backward(undo) {
			errs = append(errs, step())
		}
		return errors.Join(errs...)
	}
	defer func() {
		if err != nil {
			_ = detach() // the first error is the one that explains
		}
	}()
	h.routing.Lock()
	defer h.routing.Unlock()
	if h.stopped {
		return detach, errStopped
	}
	for _, observed := range h.ports {
		stop, err := h.observe(observed, func(core int) rx.Observer {
			if observed == p {
				return taps[core].Observe
			}
			return taps[core].Lookout()
		})
		if err != nil {
			return detach, err
		}
		undo = append(undo, stop)
	}
	if request.Join {
		g, err := h.invite(p, request, end)
		if err != nil {
			return detach, err
		}
		undo = append(undo, func() error { return h.dismiss(g) })
	}
	return detach, nil
}

func offeredBytes(cores []*core, taps []*recorder.Tap) (total uint64) {
	for i, c := range cores {
		tap := taps[i]
		_ = c.Do(func() { total += tap.OfferedBytes() }) // a stalled core is offered nothing
	}
	return total
}
