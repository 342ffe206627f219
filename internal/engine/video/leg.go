package video

import (
	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

// Leg is one network's copy of a video flow.
type Leg struct {
	streak streak // first, since the short path reads nothing else
	rtp.Leg
	flow *Flow

	// Those of the last packet.
	picture pictureRef
	ssrc    uint32
	lastRow lastRow

	cadence rtp.Cadence
	_       cpu.CacheLinePad // another core may own what follows in memory
}

func (l *Leg) keyOf(packet *st2110.Packet, at extent) rtp.Key {
	return rtp.Key{Stamp: packet.Timestamp - l.ClockOffset, Field: at.field, Valid: true}
}

// RefuseSource counts a packet from outside the source filter.
func (l *Leg) RefuseSource(source uint32, now int64) {
	l.flow.stats.Drop(rtp.WrongSource, now, rtp.Seen{Address: source, Leg: uint8(l.ID)})
}

// DropDamaged counts a packet for this leg that cannot be read.
func (l *Leg) DropDamaged(reason rtp.Reason, now int64, seen rtp.Seen) {
	l.flow.noteArrival(l, now)
	l.flow.stats.Drop(reason, now, seen)
}
