package ingest

import (
	"slices"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// raiseGates gives a gate to each part of a take that can have one, and has the cores listen to the new sources.
func (h *Host) raiseGates(parts []*part) {
	parts = slices.DeleteFunc(slices.Clone(parts), func(p *part) bool { return !h.canCut(p) })
	if len(parts) == 0 {
		return
	}
	// In the order in which a group's flows lead.
	slices.SortStableFunc(parts, func(a, b *part) int { return int(a.route.plan.Carries() - b.route.plan.Carries()) })
	leaders := map[string]*engine.Gate{}
	for _, p := range parts {
		f, next := p.flow, &p.route.plan
		p.isJoined = h.hasJoined(p.route)
		p.gate = engine.NewGate(engine.GateConfig{
			From:           f.assignment(f.connection),
			To:             p.route.assignment(p.connection),
			Grid:           f.grid(),
			BytesPerSecond: next.BitRate() * wireOverhead / 8 * float64(len(next.Ports)),
			Leader:         leaders[next.Group],
		})
		if leaders[next.Group] == nil {
			leaders[next.Group] = p.gate
		}
	}
	h.noteTrouble(h.assign())
}

// canCut reports whether the cores can receive both of a part's sources.
func (h *Host) canCut(p *part) bool {
	f := p.flow
	// The packets of one address go to one core.
	isTorn := f.core != p.route.core && f.sharesPacketsWith(p.route)
	return h.polling && !h.still[f.plan.Name] && !f.unassigned && !isTorn
}

// hasJoined reports whether any leg of a route has been asked for.
func (h *Host) hasJoined(r route) bool {
	return slices.ContainsFunc(r.ports, func(p *port) bool {
		wanted := feedsOn(p, []route{r})
		return len(wanted.without(h.joined[p.number])) < len(wanted)
	})
}

// grid is the rate of the frames between which the flow is cut. Sound goes by the video of its group, if any.
func (f *flow) grid() grainpool.Rate {
	if f.plan.Carries() != sdp.Audio {
		return f.plan.Spec.Video.FrameRate
	}
	rate, _ := f.group.PictureRate()
	return rate
}

// claimQueue can take milliseconds, so it needs no lock.
func (p *part) claimQueue() { cpus.PreferNode(p.node, p.gate.ClaimQueue) }
