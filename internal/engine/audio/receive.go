package audio

import (
	"math"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

// Take receives a datagram that is addressed to the leg.
func (l *Leg) Take(d *st2110.Datagram, now int64) {
	if !l.takeForetold(d, now) {
		l.takeAny(d, now)
	}
}

// takeAny is the general path.
func (l *Leg) takeAny(d *st2110.Datagram, now int64) {
	c := l.connection
	f := c.flow
	c.endStreak()
	f.stats.Arrived(&l.Leg, now)
	if f.countFrom == math.MaxInt64 {
		f.countFrom = f.clock.samplesAt(now)
	}
	var parsed st2110.AudioPacket
	fault := parsed.Parse(d.Payload)
	p := packet{
		sender:   sender{d.Source, parsed.SSRC},
		stamp:    parsed.Timestamp - l.ClockOffset,
		sequence: parsed.Sequence,
		count:    int32(len(parsed.Samples) / c.wire.frameBytes),
		bytes:    int32(len(parsed.Samples)),
		at:       now,
	}
	switch {
	case fault == st2110.NotVideo:
		f.stats.Drop(rtp.NotVideo, now, rtp.Seen{})
	case fault != st2110.OK:
		f.stats.Drop(rtp.Malformed, now, rtp.Seen{})
	case parsed.PayloadType != l.PayloadType:
		f.stats.Drop(rtp.WrongPayloadType, now, rtp.Seen{PayloadType: parsed.PayloadType, Leg: uint8(l.ID)})
	case p.bytes == 0:
		f.stats.Drop(rtp.Empty, now, rtp.Seen{})
	case len(parsed.Samples)%c.wire.frameBytes != 0, int64(p.count) > f.ring.room()/2:
		l.dropMisfit(&p, 0)
	default:
		l.receive(&p, parsed.Samples)
	}
}

func (l *Leg) receive(p *packet, samples []byte) {
	f := l.connection.flow
	l.pace.observe(p, f.config.SampleRate)
	if l.pace.wrongRate() != 0 {
		l.dropMisfit(p, 0)
		return
	}
	if f.config.Replay && f.following {
		f.expire(p.at, p.at)
	}
	if !l.goesOnWith(p) {
		l.consider(p, samples)
		return
	}
	if l.last.packetsTo(p) > 0 {
		l.dropHeld(p.at)
	}
	l.accept(p, samples)
	f.publishReady(p.at)
}

// goesOnWith reports whether a packet is of the stream that the leg has been bringing.
func (l *Leg) goesOnWith(p *packet) bool {
	if !l.Synced {
		return false
	}
	// A sender that starts again from the same numbers seems to send very old packets.
	isOld := l.last.samplesTo(p) < -l.connection.flow.clock.samplesIn(rtp.MaxClockOffset)
	return !isOld && (l.sizes.agree(&l.last.packet, p) || l.last.repeats(p))
}

// dropMisfit counts a packet that does not have the SDP's format. trueCount is its samples by the timestamps, or 0.
func (l *Leg) dropMisfit(p *packet, trueCount int64) {
	l.connection.flow.stats.Drop(rtp.WrongFormat, p.at, rtp.Seen{Length: uint32(p.bytes), StatedLength: uint32(trueCount), Leg: uint8(l.ID)})
	if rtp.Abs(p.at-l.last.at) > rtp.MaxClockOffset {
		l.Synced = false // its sequence numbers would wrap
	}
	if l.Synced && p.sender == l.last.sender {
		l.record(p, l.last.number+l.last.packetsTo(p))
	}
}

// record counts a packet's number, and reports whether no leg has brought it before.
func (l *Leg) record(p *packet, number int64) (fresh bool) {
	if l.isDistrusted() {
		l.Loss.Add(number)
		return false
	}
	return l.connection.arrivals.Record(&l.Leg, number, uint32(p.sequence))
}

// accept takes a packet that agrees with the leg's last.
func (l *Leg) accept(p *packet, samples []byte) {
	c := l.connection
	f := c.flow
	last := l.last
	next := placed{*p, last.position + last.samplesTo(p), last.number + last.packetsTo(p)}
	if next.position > last.position {
		l.last = next
	}
	l.sizes = l.sizes.with(p)
	l.strangeSince = 0
	if c.pair != nil {
		f.judge(l, &next, samples)
	}
	fresh := l.record(p, next.number)
	if l.isDistrusted() {
		f.stats.Drop(rtp.OtherSender, p.at, rtp.Seen{SSRC: p.ssrc, Address: p.source})
		return
	}
	if next.end() > f.newest.end() {
		f.lead(&next)
	}
	f.vouched = max(f.vouched, f.vouchedBy(&last, &next))

	switch written := f.write(&next, samples); {
	case written > 0:
		f.countPlaced(&next, written, samples)
		f.stats.Legs[l.ID].LastUsefulAt = p.at
	case fresh:
		f.dropLate(p.at)
	default:
		f.stats.Duplicate++
		if p.at-f.clock.dueAt(next.position) <= c.wait {
			f.stats.Legs[l.ID].LastUsefulAt = p.at
		}
	}
}

// vouchedBy is the end of the earlier of two packets that agree, whose length the later's timestamp has confirmed.
func (f *Flow) vouchedBy(p, other *placed) int64 {
	if other.position == p.position {
		return 0
	}
	if other.position < p.position {
		p = other
	}
	return f.clock.indexOf(p.position) + int64(p.count)
}

func (f *Flow) dropLate(now int64) {
	f.stats.Drop(rtp.Late, now, rtp.Seen{})
	if f.ring.head > f.startAt { // at a take, what comes before the cut is not missed
		f.stats.Note(&f.stats.Discarded, now, rtp.Seen{Reason: rtp.Late})
	}
}

// write puts a packet's samples in the ring, and returns how many were not there.
func (f *Flow) write(p *placed, samples []byte) (written int64) {
	w := &f.connection.wire
	index := f.clock.indexOf(p.position)
	to := min(index+int64(p.count), f.endAt)
	if f.ring.head == 0 {
		f.ring.advance(max(index, f.startAt))
	}
	if to > f.ring.head+f.ring.room() {
		f.publishUpTo(max(to-f.ring.room(), f.ready()), p.at)
	}
	if f.clock.slipsInAt(p.position) && index > max(f.ring.head, f.startAt) && index < to {
		f.ring.put(index-1, w, samples[:w.frameBytes]) // a repeated sample is heard less than a silent one
	}
	from := max(index, f.ring.head, f.startAt)
	if from >= to {
		return 0
	}
	return f.ring.put(from, w, samples[int(from-index)*w.frameBytes:int(to-index)*w.frameBytes])
}

// countPlaced takes note of a packet of which so many samples were written.
func (f *Flow) countPlaced(p *placed, written int64, samples []byte) {
	f.stats.Placed++
	f.stats.LastPlacedAt = p.at
	f.stats.Received += uint64(written)
	if block := uint64(f.clock.blockSamples); f.stats.Received >= (f.stats.Complete+1)*block {
		f.stats.Complete = f.stats.Received / block
		f.stats.LastCompleteAt = p.at
	}
	f.connection.status.scan(&f.connection.wire, p.position, samples)
}

// retract takes back the samples from an index on that readers have not seen.
func (f *Flow) retract(index int64) {
	f.stats.Received -= min(f.stats.Received, uint64(f.ring.retract(index)))
	f.vouched = min(f.vouched, f.ring.reach)
}
