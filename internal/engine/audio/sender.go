package audio

import (
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
)

// takeoverSilence is how long a sender must have brought nothing before another is followed.
const takeoverSilence = int64(40 * time.Millisecond)

// consider holds a packet that does not go on from the leg's last, and acts once those held are a stream.
func (l *Leg) consider(p *packet, samples []byte) {
	f, h := l.connection.flow, &l.hold
	if l.Synced && l.last.trueCount(p) != 0 && !l.isDistrusted() {
		f.retract(f.vouched) // the sender changed its format a packet ago
	}
	if h.count > 0 && h.last().repeats(p) {
		f.stats.Duplicate++
		return
	}
	if h.count > 0 && !h.sizes.agree(h.last(), p) {
		if count := h.last().trueCount(p); count != 0 {
			h.count--
			l.dropMisfit(&h.packets[h.count], count)
		}
		l.dropHeld(p.at)
	}
	if !h.hasRoomFor(p) {
		l.dropHeld(p.at)
	}
	if !h.hasRoomFor(p) {
		l.dropMisfit(p, 0)
		return
	}
	h.add(p, samples)
	if h.count >= 2 {
		l.decide(p.at)
	}
}

// dropHeld gives up on the packets that are held.
func (l *Leg) dropHeld(now int64) {
	f := l.connection.flow
	for _, p := range l.hold.packets[:l.hold.count] {
		reason := rtp.Stray
		if f.following && (p.sender != l.last.sender || !l.Synced) {
			reason = rtp.OtherSender
		}
		f.stats.Drop(reason, now, rtp.Seen{SSRC: p.ssrc, Address: p.source})
	}
	l.hold.clear()
}

// decide takes a held stream for more of the present sender's, or for a new sender's, or leaves it to wait.
func (l *Leg) decide(now int64) {
	f := l.connection.flow
	first := l.hold.earliest()
	if !f.following {
		if !l.isDistrusted() {
			l.takeOver(now)
		}
		return
	}
	position := f.newest.position + f.newest.samplesTo(first)
	lateBy := first.at - f.clock.dueAt(position)
	same := l.Synced && first.sender == l.last.sender
	timely := lateBy > -f.clock.jitter()-takeoverSilence && lateBy < l.connection.wait+takeoverSilence
	switch twin := l.twin(); {
	case l.delivers(now) && (!same || !timely):
		// Its own sender has not stopped.
	case twin != nil && (twin.delivers(now) && !twin.isDistrusted() || !l.Synced && !f.isSilent(now)):
		l.joinTwin(position, lateBy, now)
	case same && timely:
		l.resume(position, now)
	case l.isDistrusted():
		// If the leg that is followed dies, the flow does not change to another source.
	case f.isSilent(now) && !f.isStraggler(l.hold.last()):
		f.former = f.newest.packet
		l.takeOver(now)
	}
}

func (l *Leg) delivers(now int64) bool { return l.Synced && rtp.Abs(now-l.last.at) < takeoverSilence }

func (f *Flow) isSilent(now int64) bool { return rtp.Abs(now-f.newest.at) >= takeoverSilence }

// joinTwin takes a held stream for the other leg's copy, if its timestamps are near. Comparing them will show if it is not.
func (l *Leg) joinTwin(position, lateBy, now int64) {
	c := l.connection
	f := c.flow
	if rtp.Abs(lateBy) < rtp.MaxClockOffset {
		c.pair.NoteBreak(l.ID, position/f.clock.blockSamples, now)
		l.sync(position, f.numberAt(position, l.hold.earliest()), now)
		return
	}
	if l.strangeSince == 0 {
		l.strangeSince = now
	}
	// When a sender restarts, the earlier leg is strange for as long as the skew.
	if now-l.strangeSince > c.wait+rtp.MaxClockOffset && !l.isDistrusted() {
		c.pair.Differ(rtp.OtherStreams, now)
		c.pair.Followed = 1 - l.ID
	}
}

// numberAt estimates a packet's number from its position, and corrects that by its sequence number if that is near.
func (f *Flow) numberAt(position int64, p *packet) int64 {
	packets := (position - f.newest.position) / int64(f.newest.count)
	if correction := int64(int16(f.newest.packetsTo(p) - packets)); rtp.Abs(correction) <= rtp.Abs(packets)+1 && p.ssrc == f.newest.ssrc {
		packets += correction
	}
	return f.newest.number + packets
}

// resume goes on with the leg's sender, whose timestamps are on time. It has paused, or
// numbers its packets anew, or more were lost than their sizes and sequence numbers can account for.
func (l *Leg) resume(position, now int64) {
	const leeway = 4 // in packets, for those that vary in size
	bySequence := l.last.packetsTo(l.hold.earliest())
	packets := (position - l.last.position) / int64(l.last.count)
	switch {
	case int16(packets) == int16(bySequence):
	case bySequence == 1, rtp.Abs(bySequence-packets) <= rtp.Abs(packets)+leeway:
		packets = bySequence
	default:
		packets = 1
		l.connection.flow.noteNewSender(now)
	}
	l.sync(position, l.last.number+packets, now)
}

// isStraggler reports whether a packet is a late one of the sender before the present one.
func (f *Flow) isStraggler(p *packet) bool {
	isOld := rtp.Abs(f.former.samplesTo(p)) < f.clock.samplesIn(rtp.MaxClockOffset) && f.former.samplesTo(p) < f.clock.blockSamples
	return p.sender == f.former.sender && isOld && rtp.Abs(p.at-f.former.at) < rtp.MaxClockOffset
}

func (f *Flow) noteNewSender(now int64) {
	f.stats.Locks++
	f.stats.LockedAt = now
}

// takeOver makes the sender of the held stream the flow's.
func (l *Leg) takeOver(now int64) {
	c := l.connection
	f := c.flow
	first := l.hold.earliest()
	f.forgetSender()
	f.following = true
	f.vouched = f.ring.reach
	f.noteNewSender(now)
	position := f.clock.unwrap(first.stamp, first.at)
	number := max(c.arrivals.AnyLeg.High(), 1<<16) // the later leg may still bring earlier packets
	f.newest = placed{packet: *first, position: position, number: number}
	f.clock.start(&f.newest, max(f.ring.reach, f.startAt), c.wait)
	f.checkHead(position, now)
	if f.countFrom >= f.ring.head {
		f.countFrom = f.clock.indexOf(position)
	}
	f.showClock(now)
	if c.pair != nil {
		c.pair.forget()
		c.pair.NoteBreak(l.ID, position/f.clock.blockSamples, now)
	}
	l.sync(position, number, now)
}

// sync has the leg go on from the held stream, whose earliest packet has a position and a number.
func (l *Leg) sync(position, number, now int64) {
	f, h := l.connection.flow, &l.hold
	l.Synced = true
	l.last = placed{packet: *h.earliest(), position: position, number: number}
	l.sizes = h.sizes
	if f.ring.head == 0 {
		f.ring.advance(max(f.clock.indexOf(position), f.startAt))
	}
	samples := h.samples[leadBytes:]
	for i := range h.packets[:h.count] {
		p := &h.packets[i]
		l.accept(p, samples[:p.bytes])
		samples = samples[p.bytes:]
	}
	h.clear()
	f.publishReady(now)
}

// awaitsTakeover reports whether a held stream is about to become the flow's.
func (c *Connection) awaitsTakeover(now int64) bool {
	for i := range c.legs {
		l := &c.legs[i]
		if l.hold.count > 0 && !l.isDistrusted() && now-c.flow.newest.at < 2*takeoverSilence {
			return true
		}
	}
	return false
}
