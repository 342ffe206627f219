package ipstack

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	typeQuery    = 0x11
	typeV1Report = 0x12
	typeV2Report = 0x16
	typeV2Leave  = 0x17
	typeV3Report = 0x22

	isInclude, isExclude, toInclude, toExclude, allowSources, blockSources = 1, 2, 3, 4, 5, 6

	// repeats is how often a change is sent, and repeatAfter how far apart.
	repeats     = 3
	repeatAfter = 300 * time.Millisecond
	// querierTimeout is how long an older querier's IGMP version is kept to.
	querierTimeout = 260 * time.Second
	// Reports also go out unasked, in case the querier is gone or its query was lost. They are
	// closer together after link-up, when the switch's port may not be forwarding yet.
	firstRefresh, refreshEvery = time.Second, 10 * time.Second
)

// Groups maps each multicast group to its sources. A group with none takes any source.
type Groups map[netip.Addr][]netip.Addr

// Add merges one receiver's wish into the set.
func (g Groups) Add(group netip.Addr, sources []netip.Addr) {
	old, member := g[group]
	if len(sources) == 0 || member && len(old) == 0 {
		g[group] = nil
		return
	}
	all := slices.Concat(old, sources)
	slices.SortFunc(all, netip.Addr.Compare)
	g[group] = slices.Compact(all)
}

// MACs lists the Ethernet addresses that a port must let in for these groups and for queries.
func (g Groups) MACs() []net.HardwareAddr {
	macs := []net.HardwareAddr{GroupMAC(allHosts)}
	for _, group := range sorted(g) {
		mac := GroupMAC(group)
		if !slices.ContainsFunc(macs, func(other net.HardwareAddr) bool { return slices.Equal(other, mac) }) {
			macs = append(macs, mac)
		}
	}
	return macs
}

func sorted[M ~map[netip.Addr]V, V any](m M) []netip.Addr {
	return slices.SortedFunc(maps.Keys(m), netip.Addr.Compare)
}

type record struct {
	kind    byte
	group   netip.Addr
	sources []netip.Addr
}

// change is a join or leave that is still being repeated.
type change struct {
	records []record
	left    int
	due     time.Time
}

// answer is an owed reply. sources is nil unless the query named some.
type answer struct {
	sources []netip.Addr
	due     time.Time
}

type igmp struct {
	groups  Groups
	changes map[netip.Addr]change
	answers map[netip.Addr]*answer

	v1At, v2At, refreshedAt time.Time
	refreshAfter            time.Duration
}

// Version is the IGMP version in use: 3 unless an older querier has been heard lately.
func (a *Agent) Version(now time.Time) int {
	switch {
	case now.Sub(a.v1At) < querierTimeout:
		return 1
	case now.Sub(a.v2At) < querierTimeout:
		return 2
	}
	return 3
}

// SetGroups joins and leaves so that the port has exactly these memberships.
func (a *Agent) SetGroups(wanted Groups, now time.Time) {
	every := Groups{}
	maps.Copy(every, a.groups)
	maps.Copy(every, wanted)
	for group := range every {
		old, was := a.groups[group]
		sources, is := wanted[group]
		if was == is && slices.Equal(old, sources) {
			continue
		}
		// An earlier change that is still being repeated goes on, where it still holds.
		tookAny := was && len(old) == 0
		for _, r := range a.changes[group].records {
			if tookAny = tookAny || r.kind == toInclude; r.kind == blockSources {
				old = slices.Concat(old, r.sources)
			}
		}
		var records []record
		switch {
		case is && len(sources) == 0:
			records = []record{{toExclude, group, nil}}
		case tookAny:
			records = []record{{toInclude, group, sources}}
		default:
			if len(sources) > 0 {
				records = append(records, record{allowSources, group, sources})
			}
			if gone := without(old, sources); len(gone) > 0 {
				records = append(records, record{blockSources, group, gone})
			}
		}
		a.changes[group] = change{records, repeats, now}
	}
	a.groups = wanted
	a.Tick(now)
}

func without(list, unwanted []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(list), func(a netip.Addr) bool { return slices.Contains(unwanted, a) })
}

// Leave leaves every group, and sends that twice at once, for a port that is about to close.
func (a *Agent) Leave(now time.Time) {
	a.SetGroups(nil, now)
	a.Tick(now.Add(repeatAfter))
}

// Forget gives up a group without a word to the switch, because others on the link still want it.
func (a *Agent) Forget(group netip.Addr) {
	a.groups = maps.Clone(a.groups)
	delete(a.groups, group)
	delete(a.changes, group)
	delete(a.answers, group)
}

func (a *Agent) handleQuery(query []byte, now time.Time) {
	tenths := int(query[1])
	var sources []netip.Addr
	switch {
	case len(query) == 8 && tenths == 0:
		a.v1At, tenths = now, 100
	case len(query) == 8:
		a.v2At = now
	case len(query) < 12 || len(query) < 12+4*int(binary.BigEndian.Uint16(query[10:])):
		return
	default:
		if tenths >= 128 {
			tenths = (tenths&15 | 16) << (tenths>>4&7 + 3)
		}
		for i := range int(binary.BigEndian.Uint16(query[10:])) {
			sources = append(sources, addressAt(query, 12+4*i))
		}
	}
	// The first half of the allowed time leaves room for our own tick.
	due := now.Add(rand.N(time.Duration(tenths)*50*time.Millisecond + 1))
	asked := addressAt(query, 4)
	for group := range a.groups {
		if !asked.IsUnspecified() && asked != group {
			continue
		}
		if owed := a.answers[group]; owed == nil {
			a.answers[group] = &answer{sources, due}
		} else {
			// The whole state answers any two queries.
			if owed.sources = nil; due.Before(owed.due) {
				owed.due = due
			}
		}
	}
}

// Tick sends what is due. Call it every few tens of milliseconds.
func (a *Agent) Tick(now time.Time) {
	a.refresh(now)
	var records []record
	for _, group := range sorted(a.changes) {
		if c := a.changes[group]; !now.Before(c.due) {
			records = append(records, c.records...)
			if a.changes[group] = (change{c.records, c.left - 1, now.Add(repeatAfter)}); c.left == 1 {
				delete(a.changes, group)
			}
		}
	}
	for _, group := range sorted(a.answers) {
		if owed := a.answers[group]; !now.Before(owed.due) {
			records = append(records, a.currentState(group, owed.sources)...)
			delete(a.answers, group)
		}
	}
	if version := a.Version(now); version == 3 {
		a.sendV3(records)
	} else {
		a.sendOlder(version, records)
	}
}

func (a *Agent) refresh(now time.Time) {
	if a.refreshAfter == 0 {
		a.refreshedAt, a.refreshAfter = now, firstRefresh
		a.announce()
	}
	if now.Sub(a.refreshedAt) < a.refreshAfter {
		return
	}
	if a.refreshAfter < refreshEvery {
		a.announce()
	}
	a.refreshedAt, a.refreshAfter = now, min(2*a.refreshAfter, refreshEvery)
	for group := range a.groups {
		a.answers[group] = &answer{due: now}
	}
}

func (a *Agent) currentState(group netip.Addr, asked []netip.Addr) []record {
	sources, member := a.groups[group]
	switch {
	case !member:
		return nil
	case len(sources) == 0 && asked == nil:
		return []record{{isExclude, group, nil}}
	case len(sources) == 0:
		sources = asked
	case asked != nil:
		if sources = without(sources, without(sources, asked)); len(sources) == 0 {
			return nil
		}
	}
	return []record{{isInclude, group, sources}}
}

// sendV3 packs records into as few reports as the MTU allows.
func (a *Agent) sendV3(records []record) {
	const ipHeader, reportHeader, recordHeader = 24, 8, 8
	room := a.config.MTU - ipHeader
	var report []byte
	flush := func() {
		if report != nil {
			a.sendIP(GroupMAC(v3Routers), v3Routers, protocolIGMP, report)
			report = nil
		}
	}
	for _, r := range records {
		for first := true; first || len(r.sources) > 0; first = false {
			part := r.sources[:min(len(r.sources), (room-reportHeader-recordHeader)/4)]
			r.sources = r.sources[len(part):]
			if len(report)+recordHeader+4*len(part) > room {
				flush()
			}
			if report == nil {
				report = []byte{typeV3Report, 0, 0, 0, 0, 0, 0, 0}
			}
			binary.BigEndian.PutUint16(report[6:], binary.BigEndian.Uint16(report[6:])+1)
			report = append(binary.BigEndian.AppendUint16(append(report, r.kind, 0), uint16(len(part))), r.group.AsSlice()...)
			for _, source := range part {
				report = append(report, source.AsSlice()...)
			}
		}
	}
	flush()
}

// sendOlder speaks IGMP 1 or 2, which know groups but no sources.
func (a *Agent) sendOlder(version int, records []record) {
	groups := Groups{}
	for _, r := range records {
		groups[r.group] = nil
	}
	for _, group := range sorted(groups) {
		kind, to := byte(typeV2Report), group
		switch _, member := a.groups[group]; {
		case !member && version == 1:
			continue
		case !member:
			kind, to = typeV2Leave, allRouters
		case version == 1:
			kind = typeV1Report
		}
		a.sendIP(GroupMAC(to), to, protocolIGMP, append([]byte{kind, 0, 0, 0}, group.AsSlice()...))
	}
}
