package audio

import (
	"encoding/binary"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

const (
	// remembered is the packets that wait for the other leg's copy: over half a second of the shortest.
	remembered = 8192
	// leastDifferences is the packets that must differ before the legs are no copies. A single one was damaged on its way.
	leastDifferences = 3
)

// pair compares the two legs of a connection, so that two microphones are never mixed.
type pair struct {
	rtp.Trust
	digests []digest
	// differences counts those since the last block that had none. differs is true if this block has one.
	differences int
	differs     bool
	blockAt     int64
	// stats is the flow's, for the skew.
	stats *rtp.Stats
}

// digest is what is kept of a packet.
type digest struct {
	stamp, sum uint32
	// at is the low bits of its arrival, which last for four seconds.
	at    uint32
	count uint16
	leg   uint8
}

func newPair(stats *rtp.Stats) *pair {
	return &pair{Trust: rtp.NewTrust(int64(Block)), digests: vmem.Touched[digest](remembered), stats: stats}
}

func (p *pair) forget() { clear(p.digests) }

// sum folds a few of a packet's bytes: the first, and some at a place that moves, since many channels may be silent.
func sum(samples []byte, place uint64) uint32 {
	const word = 8
	if len(samples) < word {
		return uint32(samples[0])<<8 | uint32(samples[1])
	}
	const goldenRatio = 0x9e3779b97f4a7c15
	at := place * goldenRatio >> 32 % uint64(len(samples)-word+1)
	mixed := binary.LittleEndian.Uint64(samples)*goldenRatio + binary.LittleEndian.Uint64(samples[at:])
	return uint32(mixed * goldenRatio >> 32)
}

// compare holds a packet against the other leg's of the same time, or keeps it for that. If they differ, it changes nothing.
func (p *pair) compare(leg int, position int64, count int32, samples []byte, now int64) rtp.Difference {
	place := uint64(position) / uint64(count)
	mine := digest{stamp: uint32(position), sum: sum(samples, place), at: uint32(now), count: uint16(count), leg: uint8(leg)}
	theirs := &p.digests[place%remembered]
	apart := int64(int32(mine.stamp - theirs.stamp))
	overlaps := apart < int64(theirs.count) && -apart < int64(mine.count)
	switch {
	case !overlaps || theirs.count == 0:
		*theirs = mine
	case theirs.leg == mine.leg:
	case apart != 0:
		return rtp.OtherTimestamps
	case theirs.sum != mine.sum || theirs.count != mine.count:
		return rtp.OtherPayloads
	default:
		p.Agreed++
		p.stats.SkewKnown = true
		p.stats.Skew = int64(int32(mine.at - theirs.at))
		if leg == 0 {
			p.stats.Skew = -p.stats.Skew
		}
	}
	return rtp.NoDifference
}

// judge compares a packet, and acts on what that shows.
func (f *Flow) judge(l *Leg, p *placed, samples []byte) {
	pair := l.connection.pair
	if how := pair.compare(l.ID, p.position, p.count, samples, p.at); how != rtp.NoDifference {
		f.noteDifference(how, p.at)
	}
	if rtp.Abs(p.at-pair.blockAt) >= int64(Block) {
		pair.nextBlock(p.at)
	}
}

func (f *Flow) noteDifference(how rtp.Difference, now int64) {
	c := f.connection
	c.pair.differs = true
	c.pair.differences++
	if c.pair.Difference != rtp.NoDifference {
		c.pair.Differed++
		return
	}
	if c.pair.differences < leastDifferences {
		return
	}
	c.pair.Differ(how, now)
	// What the other leg has brought beyond the one that is followed is not to be heard.
	if followed := &c.legs[c.pair.Followed]; followed.Synced {
		f.newest = followed.last
		f.retract(f.clock.indexOf(followed.last.position) + int64(followed.last.count))
	}
}

func (p *pair) nextBlock(now int64) {
	if !p.differs {
		p.differences = 0
	}
	p.differs = false
	p.blockAt = now
	p.NextGrain(0, now)
}
