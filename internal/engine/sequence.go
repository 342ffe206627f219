package engine

import (
	"math"

	"github.com/ingestd/ingestd/st2110"
)

// numbering gives each packet of a flow a number that never wraps and is the
// same on both legs. Sixteen bits wrap within a leg's skew, and many senders leave
// the extended bits at 0, so a packet's place in the video resolves the wrap.
// Numbers serve the loss counters; whether a picture is whole never depends on them.
type numbering struct {
	known bool
	// The newest packet.
	number int64
	wire   uint32
	place  int64 // pixel groups sent before it
	// packetsPerGrain comes from the last whole picture. It is 0 before one.
	packetsPerGrain int
}

func (newest *numbering) note(n int64, wire uint32, place int64) {
	if n > newest.number {
		newest.number, newest.wire, newest.place = n, wire, place
	}
}

// count records a packet's number on its leg. It reports whether the number is
// new to the flow, and whether it fits the stream at all.
func (f *Flow) count(l *leg, p *picture, packet *st2110.Packet, at extent) (fresh, fits bool) {
	n := l.nextNumber
	if !l.inSequence(packet) {
		if p.epoch != f.epoch {
			return false, true
		}
		if n, fits = f.renumber(packet, f.place(p, at.from), int(at.groups)); !fits {
			return true, false
		}
	}
	l.nextNumber, l.nextWire, l.synced = n+1, uint16(packet.Sequence)+1, true
	if p.epoch == f.epoch {
		f.numbering.note(n, packet.Sequence, f.place(p, at.from))
	}
	fresh = l.tally.add(n)
	if f.twoLegs {
		fresh = f.either.add(n)
	}
	return fresh, true
}

func (f *Flow) place(p *picture, position int32) int64 {
	return p.serial*int64(f.shape.groups) + int64(position)
}

// countUnplaced records a packet that has no place in a picture, so that it is not also counted as lost.
func (f *Flow) countUnplaced(l *leg, packet *st2110.Packet) {
	if l.inSequence(packet) {
		l.tally.add(l.nextNumber)
		if f.twoLegs {
			f.either.add(l.nextNumber)
		}
		l.nextNumber++
		l.nextWire++
	}
}

func (l *leg) inSequence(packet *st2110.Packet) bool {
	return uint16(packet.Sequence) == l.nextWire && l.synced
}

// renumber finds the number of a packet that does not follow its leg's last.
func (f *Flow) renumber(packet *st2110.Packet, place int64, groups int) (n int64, fits bool) {
	newest := &f.numbering
	if newest.known {
		perGrain := float64(newest.packetsPerGrain)
		if perGrain == 0 {
			perGrain = float64(f.shape.groups) / float64(max(f.largestPacket, int32(groups), 1))
		}
		predicted := int64(math.Round(float64(place-newest.place) * perGrain / float64(f.shape.groups)))
		distance := predicted + int64(int16(packet.Sequence-newest.wire-uint32(predicted)))
		tolerance := min(abs(predicted), int64(perGrain)) + abs(predicted)/100 + 64
		extendedAgrees := (packet.Sequence|newest.wire)>>16 == 0 || int32(packet.Sequence-newest.wire) == int32(distance)
		if abs(distance) <= 64 || abs(distance-predicted) <= tolerance && extendedAgrees {
			return newest.number + distance, true
		}
		if place <= newest.place {
			return 0, false
		}
	}
	// The sender has started its sequence again. Nothing was lost.
	n = f.arrivals().high
	*newest = numbering{true, n, packet.Sequence, place, newest.packetsPerGrain}
	return n, true
}

// arrivals is the tally of what any leg delivered.
func (f *Flow) arrivals() *tally {
	if f.twoLegs {
		return &f.either
	}
	return &f.legs[0].tally
}

// writeOffGaps counts as lost what is still missing from before the previous call.
func (f *Flow) writeOffGaps(now int64, final bool) {
	all := f.arrivals()
	limit := f.writeOffLimit
	if final {
		limit = all.high
	}
	f.writeOffLimit, f.writeOffAt = all.high, now
	if !all.started {
		return
	}
	all.writeOff(limit)
	for i := range f.legs {
		l, stats := &f.legs[i], &f.stats.Legs[i]
		// At the very end, a leg that is only behind the other has lost nothing.
		if !final || f.stats.LegDown(i) {
			if !l.tally.started && limit > all.first {
				l.tally.start(all.first)
			}
			if l.tally.started {
				l.tally.expect(limit)
			}
		}
		l.tally.writeOff(limit)
		if l.tally.lost != stats.Lost {
			stats.Lost, stats.LastLossAt = l.tally.lost, now
		}
	}
	if all.lost != f.stats.Lost {
		f.stats.Lost, f.stats.LastLossAt = all.lost, now
	}
}

func abs(n int64) int64 { return max(n, -n) }
