package ingest

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/ingestd/ingestd/internal/ingest/recorder"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// guardInterval is how often a guest's rate is held against the link's.
const guardInterval = 100 * time.Millisecond

// addTo returns some feeds with the guest's. A group that they have keeps its sources.
func (g *guest) addTo(all feeds) feeds {
	groups := all.groups()
	added := feeds{}
	for _, destination := range g.request.Destinations {
		if all.has(destination) {
			continue
		}
		sources, isJoined := groups[destination.Addr()]
		if !isJoined {
			sources = g.request.Sources
		}
		// This core reads the queue that gets whatever no rule claims.
		core := g.port.number % g.port.options.Cores
		added[fmt.Sprint(destination, sources)] = feed{Leg: sdp.Leg{Destination: destination, Sources: sources}, core: core}
	}
	return all.with(added)
}

func (all feeds) has(destination netip.AddrPort) bool {
	for _, f := range all {
		if f.Destination == destination {
			return true
		}
	}
	return false
}

// whyNoRoom says why a port cannot have a guest beside some feeds, or is empty.
func (h *Host) whyNoRoom(g *guest, all feeds) string {
	both := g.addTo(all)
	if len(both) == len(all) {
		return ""
	}
	for _, r := range routesOf(h.flows) {
		if r.placing == g.port {
			return fmt.Sprintf("flow %q has it to itself, for zero-copy", r.plan.Name)
		}
	}
	limit := g.port.groupLimit()
	if groups := len(both.groups()); limit > 0 && groups > max(limit, len(all.groups())) {
		return fmt.Sprintf("it has room for %d groups, and would need %d", limit, groups)
	}
	return ""
}

// withGuests adds to the feeds of a port's flows those of its guests, and evicts any that no longer fits.
func (h *Host) withGuests(p *port, all feeds) feeds {
	for _, g := range h.recordings.guests {
		if g.port != p {
			continue
		}
		if why := h.whyNoRoom(g, all); why != "" {
			g.evict(fmt.Errorf("port %q left the group, to make way for its flows: %s", p.settings.Name, why))
		} else {
			all = g.addTo(all)
		}
	}
	return all
}

// invite has a port ask for a request's destinations. The caller holds the routing lock.
func (h *Host) invite(p *port, request recorder.Request, evict context.CancelCauseFunc) (*guest, error) {
	g := &guest{port: p, request: request, evict: evict}
	if why := h.whyNoRoom(g, h.withGuests(p, h.joined[p.number])); why != "" {
		return nil, fmt.Errorf("port %q cannot join another group: %s; use another port", p.settings.Name, why)
	}
	h.recordings.guests = append(h.recordings.guests, g)
	if err := h.ask(p, h.joined[p.number]); err != nil {
		_ = h.removeGuest(g) // a port that could not join has nothing to leave
		return nil, err
	}
	return g, nil
}

func (h *Host) dismiss(g *guest) error {
	h.routing.Lock()
	defer h.routing.Unlock()
	return h.removeGuest(g)
}

func (h *Host) removeGuest(g *guest) error {
	h.recordings.guests = slices.DeleteFunc(h.recordings.guests, func(other *guest) bool { return other == g })
	if h.stopped {
		return nil // the port leaves every group as it closes
	}
	return h.ask(g.port, h.joined[g.port.number])
}

// linkGuard is what guardLink watches.
type linkGuard struct {
	port     *port
	recorded []netip.AddrPort
	// offeredBytes counts what has come for the recorded destinations.
	offeredBytes      func() uint64
	linkBitsPerSecond func() float64
}

// guardLink evicts a guest that does not fit the link beside the flows. Nothing told its rate before the join.
func (h *Host) guardLink(ctx context.Context, g linkGuard, evict context.CancelCauseFunc) {
	ticker := time.NewTicker(guardInterval)
	defer ticker.Stop()
	var before uint64
	for since := time.Now(); ; since = time.Now() {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := g.offeredBytes()
		bitsPerSecond := 8 * float64(now-min(before, now)) / time.Since(since).Seconds()
		before = now
		if why := h.whyLinkIsFull(g, bitsPerSecond); why != "" {
			evict(fmt.Errorf("port %q left the group, which does not fit beside its flows: %s", g.port.settings.Name, why))
		}
	}
}

// whyLinkIsFull adds the measured rate of the recorded destinations to the declared rate of the other flows.
func (h *Host) whyLinkIsFull(g linkGuard, bitsPerSecond float64) string {
	h.routing.Lock()
	defer h.routing.Unlock()
	flows := h.joined[g.port.number]
	isNew := func(destination netip.AddrPort) bool { return !flows.has(destination) }
	if h.stopped || len(flows) == 0 || bitsPerSecond == 0 || !slices.ContainsFunc(g.recorded, isNew) {
		return ""
	}
	all := flows.with(feeds{"recorded": {bitsPerSecond: bitsPerSecond}})
	maps.DeleteFunc(all, func(_ string, f feed) bool { return slices.Contains(g.recorded, f.Destination) })
	return all.whyTooMany(g.linkBitsPerSecond(), 0)
}
