package video

import (
	"math"

	"github.com/ingestd/ingestd/internal/engine/rtp"
)

// numbering gives each packet of a flow a number that never wraps and is the
// same on both legs. Sixteen bits wrap within a leg's skew, and many senders leave
// the extended bits at 0, so a packet's place in the video resolves the wrap.
// Numbers serve the loss counters; whether a picture is whole never depends on them.
type numbering struct {
	*rtp.Arrivals
	groups int32 // in a grain

	known  bool
	newest numbered
	// packetsPerGrain comes from the last whole picture. It is 0 before one.
	packetsPerGrain int32
	largestPacket   int32
}

// numbered is one packet.
type numbered struct {
	number   int64
	sequence uint32
	place    int64 // pixel groups sent before it
}

func (n *numbering) place(p *picture, position int32) int64 {
	return p.serial*int64(n.groups) + int64(position)
}

func (n *numbering) note(packet numbered) {
	if packet.number > n.newest.number {
		n.newest = packet
	}
}

func (n *numbering) notePacketSize(groups int32) { n.largestPacket = max(n.largestPacket, groups) }

// isSteady reports whether a leg's next numbers can be counted as a run: none of them has
// come on this leg or been missed on both, and the newest packet is the highest.
func (n *numbering) isSteady(l *rtp.Leg) bool {
	return l.Synced && l.Loss.High() == l.NextNumber && n.AnyLeg.UnbrokenFrom(l.NextNumber) && n.newest.number == n.AnyLeg.High()-1
}

// count records a packet's number on its leg. ours says that its picture is of the sender that is
// followed. It reports whether the number is new to the flow, and whether it fits the stream at all.
func (n *numbering) count(p *picture, a *arrival, ours bool) (fresh, fits bool) {
	packet := numbered{number: a.leg.NextNumber, sequence: a.Sequence, place: n.place(p, a.from)}
	if !a.leg.InSequence(a.Sequence) {
		if !ours {
			return false, true
		}
		packet.number, fits = n.renumber(packet, a.groups)
		if !fits {
			return true, false
		}
	}
	if ours {
		n.note(packet)
	}
	return n.Record(&a.leg.Leg, packet.number, a.Sequence), true
}

// renumber finds the number of a packet that does not follow its leg's last.
func (n *numbering) renumber(packet numbered, groups int32) (number int64, fits bool) {
	const nearby = 64 // packets this close to the newest need no other evidence
	if newest := n.newest; n.known {
		perGrain := float64(n.packetsPerGrain)
		if perGrain == 0 {
			perGrain = float64(n.groups) / float64(max(n.largestPacket, groups, 1))
		}
		predicted := int64(math.Round(float64(packet.place-newest.place) * perGrain / float64(n.groups)))
		distance := predicted + int64(int16(packet.sequence-newest.sequence-uint32(predicted)))
		tolerance := min(rtp.Abs(predicted), int64(perGrain)) + rtp.Abs(predicted)/100 + nearby
		extendedAgrees := (packet.sequence|newest.sequence)>>16 == 0 || int32(packet.sequence-newest.sequence) == int32(distance)
		if rtp.Abs(distance) <= nearby || rtp.Abs(distance-predicted) <= tolerance && extendedAgrees {
			return newest.number + distance, true
		}
		if packet.place <= newest.place {
			return 0, false
		}
	}
	// The sender has started its sequence again. Nothing was lost.
	packet.number = n.AnyLeg.High()
	n.known = true
	n.newest = packet
	return packet.number, true
}
