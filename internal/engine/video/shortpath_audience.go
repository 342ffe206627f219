package video

import "github.com/ingestd/ingestd/internal/engine/rx"

// Audience is the legs that receive one destination: one, or several that share it.
type Audience struct {
	leg     *Leg
	sharers *sharers
}

type sharers []sharer

// sharer is a leg, and a table in which it is alone.
type sharer struct {
	leg   *Leg
	alone rx.Table[Audience]
}

// NewAudience takes legs in the order in which the general path serves them.
func NewAudience(destination rx.Destination, legs []*Leg) Audience {
	if len(legs) == 1 {
		return Audience{leg: legs[0]}
	}
	var all sharers
	for _, leg := range legs {
		all = append(all, sharer{leg, rx.NewTable(map[rx.Destination]Audience{destination: {leg: leg}})})
	}
	return Audience{sharers: &all}
}

// TakeForetold takes frames by the short path for as long as it can, and returns how many. The
// first legs of the next frame's audience may have been served. The pixels wait for WritePixels.
func (a *Assembler) TakeForetold(audiences *rx.Table[Audience], vlan uint16, frames []rx.Frame, now int64) (taken, served int) {
	for {
		count, shared, source := a.takeAlone(audiences, vlan, frames[taken:], now)
		taken += count
		if shared == nil {
			return taken, 0
		}
		served = 0
		for i := range *shared {
			next := &(*shared)[i]
			if count, _, _ := a.takeAlone(&next.alone, vlan, frames[taken:][:1], now); count == 1 {
				next.leg.streak.list.MakeRoom()
				served = i + 1
			} else if next.leg.AcceptsSource(source) {
				return taken, served
			}
		}
		if served == 0 {
			return taken, 0
		}
		taken++
	}
}
