package video

import (
	"math"

	"github.com/ingestd/ingestd/internal/engine/rtp"
)

// nearby is how far apart the sequence numbers of two packets may be, whatever lies between them.
const nearby = 64

// numbering gives each packet of a flow a number that never wraps and is the same on
// both legs, even where their sequence numbers are not. Sixteen bits wrap within a leg's skew,
// and many senders leave the extended bits at 0, so a packet's place in the video resolves the wrap.
type numbering struct {
	*rtp.Arrivals
	groups int32 // in a grain
	// packetsPerGrain comes from the last whole picture. It is 0 before one.
	packetsPerGrain int32
	largestPacket   int32
}

func (n *numbering) notePacketSize(groups int32) { n.largestPacket = max(n.largestPacket, groups) }

// isSteady reports whether a leg's next numbers can be counted as a run: none of them has come on this leg, or been missed on both.
func (n *numbering) isSteady(l *rtp.Leg) bool {
	return l.Synced && l.Loss.High() == l.NextNumber && n.AnyLeg.UnbrokenFrom(l.NextNumber)
}

// predict estimates how many packets after a known one another was sent, and by how many that may be off.
func (n *numbering) predict(known mark, a *arrival) (distance, tolerance int64) {
	perGrain := float64(n.packetsPerGrain)
	if perGrain == 0 {
		perGrain = float64(n.groups) / float64(max(n.largestPacket, a.groups, 1))
	}
	distance = int64(math.Round(float64(a.mark.from-known.from) * perGrain / float64(n.groups)))
	return distance, min(rtp.Abs(distance), int64(perGrain)) + rtp.Abs(distance)/100 + nearby
}

// after numbers a packet by a known one with a sequence number, and reports whether they can be of one run.
func (n *numbering) after(known mark, sequence uint16, a *arrival) (number int64, fits bool) {
	predicted, tolerance := n.predict(known, a)
	distance := predicted + int64(int16(uint16(a.Sequence)-sequence-uint16(predicted)))
	if direct := int64(int16(uint16(a.Sequence) - sequence)); rtp.Abs(predicted) < math.MaxInt16/2 && rtp.Abs(direct) <= nearby {
		distance = direct
	}
	// Each packet between the two had pixels, and numbers rise with places.
	switch {
	case distance > 0:
		fits = a.mark.from-known.to >= distance-1
	case distance < 0:
		fits = known.from-a.mark.to >= -distance-1
	default:
		fits = a.mark.from == known.from
	}
	return known.number + distance, fits && (rtp.Abs(distance) <= nearby || rtp.Abs(distance-predicted) <= tolerance)
}

// inRun numbers a packet by the last of a run, and reports whether it can belong to it.
func (n *numbering) inRun(r *run, a *arrival) (number int64, fits bool) {
	number, fits = n.after(r.last, uint16(r.origin+uint32(r.last.number)), a)
	short := !r.extended && a.Sequence>>16 == 0
	near := rtp.Abs(number-r.last.number) <= nearby
	return number, fits && (short || near || r.origin+uint32(number) == a.Sequence)
}

// join numbers the first packet of a leg's new run. Nothing was lost between two runs.
func (n *numbering) join(l *Leg, p *picture, a *arrival) int64 {
	number := n.AnyLeg.High()
	if twin := l.twin(); twin != nil && twin.isFollowing(p) {
		if shared, fits := n.inRun(&twin.run, a); fits {
			number = shared
		} else if a.mark.from <= twin.run.last.from {
			distance, _ := n.predict(twin.run.last, a)
			number = twin.run.last.number + distance
		}
	}
	if l.Synced {
		n.AnyLeg.SkipTo(number)
	}
	n.Resume(&l.Leg, number, uint16(a.Sequence))
	return number
}

// align gives a packet the number of the other leg's copy, from which its leg then counts on.
func (n *numbering) align(l *Leg, packet *mark, number int64) {
	if packet.number == number {
		return
	}
	for passed := max(packet.number, number-nearby); passed < number; passed++ {
		n.AnyLeg.Add(passed) // join's estimate was short, and these were never sent
	}
	packet.number = number
	n.Resume(&l.Leg, number, l.NextSequence)
}
