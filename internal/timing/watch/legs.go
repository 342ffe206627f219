package watch

import (
	"errors"
	"reflect"
	"slices"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/network/ipv4"
	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Leg is one leg of a flow of video or audio.
type Leg struct {
	Flow   string
	Stream *sdp.Stream
	// Number is its place in the stream's legs.
	Number int
}

// is reports whether two legs would be judged alike.
func (l Leg) is(other Leg) bool {
	if l.Flow != other.Flow || l.Number != other.Number {
		return false
	}
	a, b := l.Stream, other.Stream
	sameSender := a.Shape == b.Shape && slices.Equal(a.Clocks, b.Clocks) && reflect.DeepEqual(a.Legs[l.Number], b.Legs[l.Number])
	return sameSender && a.Format == b.Format && a.Audio == b.Audio
}

// legID has a leg's slot in its low half. The high half tells it from the slot's last leg, whose notes may still be in a ring.
type legID uint32

func (id legID) slot() int { return int(id & 0xffff) }

// watched is a leg with its measurements.
type watched struct {
	Leg
	id       legID
	analyser *timing.Analyser
	// arrivals is where the last packet's time came from.
	arrivals string
	// ended is the last second, and settled the one before it. Each is nil until there is one.
	ended, settled *second
}

// second is a period with the source of its times.
type second struct {
	timing.Period
	arrivals string
}

// routes lead the polling threads from a destination to its legs. They are never changed.
type routes struct {
	table rx.Table[*route]
	// mostSharing is the most legs that have one destination.
	mostSharing int
}

type route struct {
	leg legID
	// firstSource is 0 if there are no sources, and any is accepted.
	firstSource uint32
	next        *route
	sources     []uint32
}

func newRoutes(slots []*watched) *routes {
	r := new(routes)
	first := map[rx.Destination]*route{}
	sharing := map[rx.Destination]int{}
	for _, leg := range slots {
		if leg == nil {
			continue
		}
		described := leg.Stream.Legs[leg.Number]
		destination := rx.DestinationOf(described.Destination)
		added := &route{leg: leg.id, next: first[destination]}
		for _, source := range described.Sources {
			added.sources = append(added.sources, ipv4.Number(source))
		}
		if len(added.sources) > 0 {
			added.firstSource = added.sources[0]
		}
		first[destination] = added
		sharing[destination]++
		r.mostSharing = max(r.mostSharing, sharing[destination])
	}
	r.table = rx.NewTable(first)
	return r
}

// Follow makes some legs the watched ones. Those that were watched already are not disturbed.
// onCore runs a function on a core's polling thread. After an error, call it again. Calls must not overlap.
func (w *Watch) Follow(legs []Leg, onCore func(core int, request func()) error) error {
	if next := w.replace(legs); next != nil {
		w.routes = append(w.routes, next)
	}
	if len(w.routes) == 1 {
		return nil
	}
	newest := w.routes[len(w.routes)-1]
	var errs []error
	for core, r := range w.recorders {
		errs = append(errs, onCore(core, func() { unmanaged.Store(&r.routes, newest) }))
	}
	err := errors.Join(errs...)
	if err == nil {
		w.routes = []*routes{newest}
	}
	return err
}

// replace returns the routes to the new legs, or nil if nothing has changed.
func (w *Watch) replace(legs []Leg) *routes {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	hasChanged := false
	for i, old := range w.slots {
		if old != nil && !slices.ContainsFunc(legs, old.is) {
			w.slots[i] = nil
			hasChanged = true
		}
	}
	for _, leg := range legs {
		if w.find(leg) != nil {
			continue
		}
		if !slices.Contains(w.slots, nil) {
			w.slots = append(w.slots, nil)
		}
		slot := slices.Index(w.slots, nil)
		w.added++
		w.slots[slot] = &watched{Leg: leg, id: legID(w.added)<<16 | legID(slot), analyser: timing.New(leg.Stream, leg.Number)}
		hasChanged = true
	}
	if !hasChanged {
		return nil
	}
	return newRoutes(w.slots)
}

// find returns nil for a leg that is not watched.
func (w *Watch) find(leg Leg) *watched {
	for _, candidate := range w.slots {
		if candidate != nil && candidate.is(leg) {
			return candidate
		}
	}
	return nil
}
