package ingest

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/network/ipstack"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// wireOverhead turns a picture's bits into the link's: headers on 1,200 bytes, and the pause between pictures.
const wireOverhead = 1.07 * 1125 / 1080

// feed is a stream that a port asks for.
type feed struct {
	sdp.Leg
	core          int
	bitsPerSecond float64
}

// feeds has each stream once, however many flows receive it.
type feeds map[string]feed

func feedsOn(p *port, routes []route) feeds {
	all := feeds{}
	for _, r := range routes {
		for i, leg := range r.plan.Stream.Legs {
			if r.ports[i] == p {
				all[fmt.Sprint(leg.Destination, leg.Sources)] = feed{leg, r.core, r.plan.BitRate() * wireOverhead}
			}
		}
	}
	return all
}

func (all feeds) without(others feeds) feeds {
	rest := feeds{}
	for key, f := range all {
		if _, found := others[key]; !found {
			rest[key] = f
		}
	}
	return rest
}

func (all feeds) with(others feeds) feeds {
	both := others.without(all)
	maps.Copy(both, all)
	return both
}

func (all feeds) groups() ipstack.Groups {
	groups := ipstack.Groups{}
	for _, f := range all {
		if f.Destination.Addr().IsMulticast() {
			groups.Add(f.Destination.Addr(), f.Sources)
		}
	}
	return groups
}

// whyTooMany says why some feeds do not fit a link and a limit on groups, or is empty. A limit of 0 is none.
func (all feeds) whyTooMany(linkBitsPerSecond float64, groupLimit int) string {
	total := 0.0
	for _, f := range all {
		total += f.bitsPerSecond
	}
	switch groups := len(all.groups()); {
	case linkBitsPerSecond > 0 && total > linkBitsPerSecond:
		return fmt.Sprintf("they need %.1f Gb/s, and the link has %.1f", total/1e9, linkBitsPerSecond/1e9)
	case groupLimit > 0 && groups > groupLimit:
		return fmt.Sprintf("they need %d groups, and the limit is %d", groups, groupLimit)
	}
	return ""
}

// ask has a port receive exactly some feeds, and those of its recordings.
func (h *Host) ask(p *port, wanted feeds) error {
	h.joined[p.number] = wanted
	wanted = h.withGuests(p, wanted)
	cores := map[netip.AddrPort]int{}
	for _, f := range wanted {
		cores[f.Destination] = f.core
	}
	if err := errors.Join(p.steer(cores), p.setGroups(wanted.groups())); err != nil {
		return fmt.Errorf("port %q cannot change its groups: %w; check that its NIC or interface is still there", p.settings.Name, err)
	}
	return nil
}

// join adds the feeds of some routes, on each port that has room for them beside those that are to go.
// If that fails, every port is as before.
func (h *Host) join(routes []route) error {
	if !h.running {
		return nil
	}
	routes = h.withoutStill(routes)
	before := slices.Clone(h.joined)
	for i, p := range h.ports {
		wanted := feedsOn(p, routes)
		both := before[i].with(wanted)
		if len(both) == len(before[i]) || len(both) > len(wanted) && h.whyTooMany(p, both) != "" {
			continue
		}
		if err := h.ask(p, both); err != nil {
			for _, asked := range h.ports[:i+1] {
				_ = h.ask(asked, before[asked.number]) // a port that could not join has nothing to leave
			}
			return err
		}
	}
	return nil
}

func (h *Host) whyTooMany(p *port, all feeds) string {
	return all.whyTooMany(p.linkBitsPerSecond(), p.groupLimit())
}

// subscribe asks the network and the NICs for the packets of the host's flows, and for no others.
// A port that join found no room on leaves first.
func (h *Host) subscribe() error {
	if !h.running {
		return nil
	}
	routes := h.withoutStill(routesOf(h.flows))
	ahead := h.routesAhead()
	var errs []error
	for i, p := range h.ports {
		joined := h.joined[i]
		wanted := feedsOn(p, routes)
		unwanted := joined.without(wanted).without(feedsOn(p, ahead))
		staying := joined.without(unwanted)
		if len(unwanted) > 0 && len(wanted.without(joined)) > 0 {
			if why := h.whyTooMany(p, joined.with(wanted)); why != "" {
				h.log.Warn("the port leaves the old sources before it joins the new, as it has no room for both: "+why, zap.String("port", p.settings.Name))
			}
			errs = append(errs, h.ask(p, staying))
		}
		errs = append(errs, h.ask(p, wanted.with(staying)))
	}
	return errors.Join(errs...)
}
