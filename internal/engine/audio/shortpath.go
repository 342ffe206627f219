package audio

import (
	"encoding/binary"
	"math"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/st2110"
)

const (
	rtpHeaderLength = 12
	// streakBatches bounds a streak's samples: a batch, and a packet on each side of its end.
	streakBatches = 3
)

// streak is short packets of one size, each of which follows its leg's last. They wait in it until they make a batch,
// and are then converted and counted in one go. Readers would not have seen them before that anyway.
// What they have done is held back, so all other code first calls Connection.endStreak.
type streak struct {
	// number is that of the first packet that no leg has brought, or 0 between streaks.
	number int64
	// A packet from the position batchEnd on has the batch published.
	batchEnd int64
	// Of each packet that was new: its samples, which start at leadBytes, and its time.
	samples  []byte
	arrivals []int64
	// leader is the leg that brought the last of them.
	leader int
}

// span is the times [from, until).
type span struct{ from, until int64 }

func (s span) has(at int64) bool { return at >= s.from && at < s.until }

func newStreak(batchSamples int64, frameBytes int) streak {
	room := streakBatches * int(batchSamples)
	return streak{
		samples:  vmem.Touched[byte](leadBytes + room*frameBytes),
		arrivals: vmem.Touched[int64](room)[:0],
	}
}

// takeForetold is the short path. It has the same effect as takeAny, or none.
func (l *Leg) takeForetold(d *st2110.Datagram, now int64) (taken bool) {
	if !l.isNext(d.Source, d.Payload) || !l.inStreak.has(now) && !l.joinStreak(now) {
		return false
	}
	c, last := l.connection, &l.last
	samples := d.Payload[rtpHeaderLength:]
	if c.pair != nil && c.pair.compare(l.ID, last.end(), last.count, samples, now) != rtp.NoDifference {
		return false
	}
	last.moveBy(1)
	last.at = now

	s := &c.streak
	if last.number == s.number {
		held := len(s.arrivals)
		copy(s.samples[leadBytes+held*len(samples):], samples)
		s.arrivals = s.arrivals[:held+1]
		s.arrivals[held] = now
		s.leader = l.ID
		s.number++
	}
	if last.position >= s.batchEnd {
		c.endStreak()
		c.flow.publishReady(now)
	}
	return true
}

// isNext reports whether a packet has a plain header, and differs from the leg's last only in being one further.
func (l *Leg) isNext(source uint32, udp []byte) bool {
	last := &l.last
	return len(udp) == rtpHeaderLength+int(last.bytes) &&
		source == last.source &&
		udp[0] == rtp.PlainStart &&
		udp[1] == l.PayloadType &&
		binary.BigEndian.Uint16(udp[2:]) == last.sequence+1 &&
		binary.BigEndian.Uint32(udp[4:])-l.ClockOffset == last.stamp+uint32(last.count) &&
		binary.BigEndian.Uint32(udp[8:]) == last.ssrc
}

// joinStreak reports whether the leg's next packets can do nothing but add to the flow's samples, or repeat them.
func (l *Leg) joinStreak(now int64) bool {
	c := l.connection
	f := c.flow
	if int64(l.last.count) >= f.clock.batchSamples || !l.isSteady() {
		return false
	}
	if c.streak.number == 0 && !c.beginStreak(now) {
		return false
	}
	// By then something is to be looked at, or is late.
	oldest := min(f.ring.head, l.last.end()+f.clock.offset())
	until := f.clock.timeOf(oldest) + f.clock.delay + c.wait
	until = min(until, nextTurn(l.pace.since, paceInterval, now))
	until = min(until, nextTurn(f.clock.lookedAt, lookInterval, now))
	if c.pair != nil {
		until = min(until, nextTurn(c.pair.blockAt, int64(Block), now))
	}
	l.inStreak = span{now, until}
	return now < until
}

// nextTurn is when something is due that was last done at a time. It is due now if the clock has gone back.
func nextTurn(last, interval, now int64) int64 {
	if now < last {
		return now
	}
	return last + interval
}

// isSteady reports whether the leg has been counted up to its last packet, and a whole number of such lies between that and the flow's newest.
func (l *Leg) isSteady() bool {
	f, last := l.connection.flow, &l.last
	anyLeg := l.connection.arrivals.AnyLeg
	next := last.number + 1
	behind := anyLeg.High() - next
	return l.Synced && l.strangeSince == 0 && l.pace.wrongRate() == 0 &&
		l.NextNumber == next && l.Loss.High() == next && anyLeg.UnbrokenFrom(next) &&
		last.count == f.newest.count && last.position+behind*int64(last.count) == f.newest.position &&
		last.position >= f.clock.slips[f.clock.newest].from
}

// beginStreak needs a flow that has no hole, no cut ahead, no doubt about its sender, and room.
func (c *Connection) beginStreak(now int64) bool {
	f := c.flow
	ring, clock := &f.ring, &f.clock
	for i := range c.legs {
		if l := &c.legs[i]; l.hold.count > 0 || l.isDistrusted() {
			return false
		}
	}
	switch {
	case ring.head < max(f.startAt, 1), f.endAt != math.MaxInt64:
	case f.newest.end()+clock.offset() != ring.reach, ring.writtenUpTo(ring.reach) != ring.reach:
	case ring.reach+streakBatches*clock.batchSamples > ring.head+ring.room():
	case f.vouched-ring.head >= clock.batchSamples:
	case rtp.Abs(clock.offBy(now-clock.timeOf(f.newest.position))) > rtp.MaxClockOffset/2:
	default:
		c.streak.number = c.arrivals.AnyLeg.High()
		c.streak.batchEnd = ring.head + clock.batchSamples - clock.offset()
		return true
	}
	return false
}

// endStreak brings the flow's ring, clock and counters up to date.
func (c *Connection) endStreak() {
	s := &c.streak
	if s.number == 0 {
		return
	}
	for i := range c.legs {
		c.legs[i].leaveStreak()
	}
	if len(s.arrivals) > 0 {
		c.placeStreak()
	}
	s.number = 0
	s.arrivals = s.arrivals[:0]
}

// leaveStreak counts the leg's packets, for now all as duplicates.
func (l *Leg) leaveStreak() {
	f, last := l.connection.flow, &l.last
	taken := last.number + 1 - l.NextNumber
	hasJoined := l.inStreak != span{}
	l.inStreak = span{}
	if !hasJoined || taken == 0 {
		return
	}
	l.NextNumber = last.number + 1
	l.NextSequence = last.sequence + 1
	l.Loss.AddUpTo(l.NextNumber)
	f.vouched = max(f.vouched, last.position+f.clock.offset())
	f.stats.Duplicate += uint64(taken)
	stats := &f.stats.Legs[l.ID]
	stats.Received += uint64(taken)
	stats.LastAt = last.at
	stats.LastUsefulAt = last.at
}

// placeStreak writes and counts the packets that were new.
func (c *Connection) placeStreak() {
	f, s := c.flow, &c.streak
	p := c.legs[s.leader].last
	size := int(p.bytes)
	samples := s.samples[leadBytes:][:len(s.arrivals)*size]
	f.ring.put(f.ring.reach, &c.wire, samples)
	c.arrivals.AnyLeg.AddUpTo(s.number)
	f.stats.Duplicate -= uint64(len(s.arrivals))

	p.moveBy(-int64(len(s.arrivals)))
	for i, at := range s.arrivals {
		p.moveBy(1)
		p.at = at
		f.clock.observe(&p)
		f.countPlaced(&p, int64(p.count), samples[i*size:][:size])
	}
	f.newest = p
}
