package detect

import (
	"cmp"
	"slices"
)

// likeness is how far two streams are copies of each other.
type likeness int

const (
	unrelated likeness = iota
	// renumbered: the same moving content at the same timestamps, under other sequence numbers.
	renumbered
	// sameHeaders: nothing differs, but the content is still, or was not captured.
	sameHeaders
	identical
)

// agreement counts the things that were compared, and those that differ.
type agreement struct{ compared, differing int }

func (a *agreement) add(same bool) {
	a.compared++
	if !same {
		a.differing++
	}
}

// holds allows for a few packets that were damaged on the way.
func (a agreement) holds() bool { return a.differing <= a.compared/50 }

// comparePictures leaves out those of which the streams have different packets. It also reports whether the content changes.
func comparePictures(a, b *tracker, numberedAlike bool) (pictures agreement, moves bool) {
	var sizes tally[uint32]
	inBoth(a.prints.pictures, b.prints.pictures, func(x, y *picturePrint) { sizes.add(max(x.packets, y.packets)) })
	usual := sizes.winner().value
	var contents tally[uint64]
	inBoth(a.prints.pictures, b.prints.pictures, func(x, y *picturePrint) {
		samePackets := x.numbers == y.numbers || !numberedAlike && x.packets == usual
		if !samePackets || x.packets != y.packets || x.captured != y.captured {
			return
		}
		pictures.add(x.digest == y.digest)
		if x.packets == usual {
			contents.add(x.digest)
		}
	})
	const fieldsOfAStill = 2
	return pictures, len(contents) > fieldsOfAStill
}

// compare does not go by timestamps or SSRCs alone: cameras that are locked to one clock can share both.
func compare(a, b *tracker) likeness {
	var packets agreement
	inBoth(a.prints.packets, b.prints.packets, func(x, y *packetPrint) { packets.add(x.matches(y)) })
	numberedAlike := packets.compared > 0
	pictures, moves := comparePictures(a, b, numberedAlike)
	sameSSRC := a.key.SSRC == b.key.SSRC
	whole := a.cut == 0 && b.cut == 0
	switch {
	case !packets.holds() || !pictures.holds():
		return unrelated
	case !numberedAlike && sameSSRC && moves && whole:
		return renumbered
	case !numberedAlike || !sameSSRC && !moves:
		return unrelated
	case sameSSRC && moves && whole:
		return identical
	}
	return sameHeaders
}

// pairLegs finds the ST 2022-7 pairs. The surest go first, and a stream is in at most one.
func pairLegs(streams []Stream, trackers []*tracker) {
	twins := make([]twin, len(streams))
	for i := range streams {
		for j := range streams[:i] {
			known := streams[i].Media != Unknown || streams[j].Media != Unknown
			if !known || trackers[i].key.sameAddress(trackers[j].key) {
				continue
			}
			like := compare(trackers[j], trackers[i])
			if like > twins[j].like && like > twins[i].like {
				link(twins, i, j, like)
			}
		}
	}
	pairs := 0
	for i, t := range twins {
		if t.like != unrelated && t.other > i {
			pairs++
			join(&streams[i], &streams[t.other], pairs, t.like)
		}
	}
}

// twin is the stream that is most like another.
type twin struct {
	other int
	like  likeness
}

func link(twins []twin, i, j int, like likeness) {
	for _, old := range []twin{twins[i], twins[j]} {
		if old.like != unrelated {
			twins[old.other] = twin{}
		}
	}
	twins[i] = twin{j, like}
	twins[j] = twin{i, like}
}

// join gives both legs the format of the one that showed more.
func join(a, b *Stream, pair int, like likeness) {
	better := slices.MaxFunc([]*Stream{a, b}, func(x, y *Stream) int {
		return cmp.Or(cmp.Compare(len(y.Refusal), len(x.Refusal)), cmp.Compare(x.Packets-x.Duplicates, y.Packets-y.Duplicates))
	})
	shared := better.Description
	switch like {
	case renumbered:
		shared.guess("pair")
		shared.note("The legs have the same content and timestamps, but other sequence numbers, which ST 2022-7 does not allow.")
	case sameHeaders:
		shared.guess("pair")
		shared.note("The legs have the same timestamps and sequence numbers, but %s, so they could be two senders.", whyNotSure(a, b))
	}
	for _, leg := range []*Stream{a, b} {
		leg.Pair = pair
		leg.Description = shared
	}
}

func whyNotSure(a, b *Stream) string {
	switch {
	case a.SSRC != b.SSRC:
		return "other SSRCs"
	case a.Cut+b.Cut > 0:
		return "only a part of their content was captured"
	}
	return "their content was not seen to change"
}
