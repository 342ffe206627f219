package trend

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ingestd/ingestd/internal/status"
)

const (
	mostLegs = 2
	// A leg is silent once it has had no packet for this long, and losing for this long after a loss.
	legPatience = time.Second
	// A kind of ancillary data has stopped after this long.
	kindPatience = 3 * time.Second
)

// The states of a leg.
const (
	LegWaiting  = "waiting"
	LegOK       = "ok"
	LegLosing   = "losing"
	LegUnusable = "unusable"
	LegSilent   = "silent"
	LegNoLink   = "no_link"
)

// Flow is how a flow has been doing.
type Flow struct {
	// Legs has the state of each.
	Legs []string `json:"legs"`
	// Kinds says for each kind of ancillary data whether it still comes.
	Kinds []bool `json:"kinds,omitempty"`
	// LastDamage is how many seconds ago a grain or sample was last spoilt. It is absent if none was.
	LastDamage *int `json:"last_damage_s,omitempty"`
	// Whole is when a whole grain last came from the present source, or zero.
	// A ring cannot tell that: concealment repeats an old picture as a new grain.
	Whole time.Time `json:"-"`
}

type kindNumber struct{ did, sdid uint8 }

// flowRecord notes when each of a flow's counters last grew.
type flowRecord struct {
	last    *status.Flow
	whole   time.Time
	damaged time.Time
	legs    [mostLegs]struct{ received, lost time.Time }
	kinds   map[kindNumber]time.Time
	history
}

func newFlowRecord(flow *status.Flow, now time.Time) *flowRecord {
	r := &flowRecord{last: flow, kinds: map[kindNumber]time.Time{}, history: history{begun: now, ended: now}}
	if countsOf(flow).good > 0 {
		r.whole = now
	}
	return r
}

func (r *flowRecord) update(flow *status.Flow, now time.Time) {
	grown := countsOf(flow).since(countsOf(r.last))
	before := r.last
	r.last = flow
	r.add(grown, now)
	if !sameSource(before, flow) {
		r.whole = time.Time{}
		clear(r.legs[:])
		return
	}
	if grown.good > 0 {
		r.whole = now
	}
	for _, kind := range kindsOf(flow) {
		if !slices.Contains(kindsOf(before), kind) {
			r.kinds[kindNumber{kind.DID, kind.SDID}] = now
		}
	}
	// Until a sender's first whole grain, damage is only that of joining it midway.
	if grown.bad > 0 && before.State != status.Waiting && countsOf(before).good > 0 {
		r.damaged = now
	}
	for i, leg := range grown.legs {
		if leg.received > 0 {
			r.legs[i].received = now
		}
		if leg.lost > 0 {
			r.legs[i].lost = now
		}
	}
}

func kindsOf(flow *status.Flow) []status.ANCKind {
	if flow.ANC == nil {
		return nil
	}
	return flow.ANC.Kinds
}

func sameSource(a, b *status.Flow) bool {
	return a.ID == b.ID && slices.EqualFunc(a.Legs, b.Legs, func(a, b status.Leg) bool {
		return a.Port == b.Port && a.Group == b.Group && a.UDPPort == b.UDPPort && a.Source == b.Source
	})
}

func (r *flowRecord) summarize(ports []status.Port, now time.Time) Flow {
	flow := Flow{Legs: make([]string, len(r.last.Legs)), Whole: r.whole}
	for i := range flow.Legs {
		flow.Legs[i] = r.legState(i, ports, now)
	}
	for _, kind := range kindsOf(r.last) {
		flow.Kinds = append(flow.Kinds, now.Sub(r.kinds[kindNumber{kind.DID, kind.SDID}]) < kindPatience)
	}
	if !r.damaged.IsZero() {
		flow.LastDamage = new(int(now.Sub(r.damaged).Seconds()))
	}
	return flow
}

func (r *flowRecord) legState(i int, ports []status.Port, now time.Time) string {
	leg := r.legs[i]
	isDown := func(port status.Port) bool { return port.Name == r.last.Legs[i].Port && !port.Link }
	isRecent := func(at time.Time) bool { return !at.IsZero() && now.Sub(at) <= legPatience }
	isBlamed := func(a status.Alarm) bool {
		return a.Code == "leg_down" && strings.Contains(a.Message, fmt.Sprintf(" on leg %d, ", i+1))
	}
	isOfNoUse := r.last.State != status.Receiving || slices.ContainsFunc(r.last.Alarms, isBlamed)
	switch {
	case slices.ContainsFunc(ports, isDown):
		return LegNoLink
	case leg.received.IsZero() && len(r.last.Alarms) == 0:
		return LegWaiting
	case isOfNoUse && leg.received.Equal(now):
		return LegUnusable
	case isOfNoUse || !isRecent(leg.received):
		return LegSilent
	case isRecent(leg.lost):
		return LegLosing
	}
	return LegOK
}
