package video

import (
	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/internal/engine/rtp"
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

	run   run
	rival rival
	// strange is true while the leg brings only pictures of another stream. The flow had begun strangeSince pictures by then.
	strange      bool
	strangeSince uint64

	cadence  rtp.Cadence
	rowRange rowRange
	// The pictures that it is sending a second time, and that are being thrown away.
	again, discarded tally
	_                cpu.CacheLinePad // another core may own what follows in memory
}

// tally adds up the pixel groups of one picture.
type tally struct {
	key    rtp.Key
	groups int32
}

// fills adds a packet, and reports whether that brings the sum to most of a picture.
func (t *tally) fills(a *arrival, g *geometry) bool {
	if t.key != a.key() || a.from == 0 {
		*t = tally{key: a.key()}
	}
	most := g.groups - g.groups/4
	before := t.groups
	t.groups += a.groups
	return before < most && t.groups >= most
}

// twin is the other leg, or nil.
func (l *Leg) twin() *Leg {
	if legs := l.flow.legs; len(legs) == 2 {
		return &legs[1-l.ID]
	}
	return nil
}

func (l *Leg) isDistrusted() bool { return l.flow.pair != nil && l.flow.pair.Distrusts(l.ID) }

// forget has the leg start afresh with its next packet.
func (l *Leg) forget() {
	l.Synced = false
	l.strange = false
	l.rival = rival{}
	l.cadence = rtp.Cadence{}
	l.picture.clear()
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
