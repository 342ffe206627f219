package engine

import (
	"time"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/st2110"
)

const (
	// memory is how long, beyond a hole's wait, a settled picture is recognised.
	memory = int64(300 * time.Millisecond)
	// vacancy is the least silence after which any sender is followed at once.
	vacancy = int64(100 * time.Millisecond)
)

// senders holds the SSRC on each leg. ST 2022-7 wants them equal, but RFC 7104 lets them differ.
type senders struct {
	ssrc  [2]uint32
	known [2]bool
}

func (s *senders) accepts(leg int, ssrc uint32) bool {
	return !s.known[leg] || s.ssrc[leg] == ssrc || s.known[1-leg] && s.ssrc[1-leg] == ssrc
}

func (s *senders) learn(leg int, ssrc uint32) { s.ssrc[leg], s.known[leg] = ssrc, true }

// challenger is the last picture that did not continue the stream.
type challenger struct {
	key      key
	ssrc     uint32
	pictures uint64 // how many the flow had opened by then
}

// history holds the open pictures and the most recent others.
type history struct {
	pictures []picture
	next     int
}

func (f *Flow) newPicture() *picture {
	h := &f.history
	for {
		p := &h.pictures[h.next]
		h.next = (h.next + 1) % len(h.pictures)
		if p.state != unused && p.state != refused && p.index >= f.oldest && p.index < f.next && f.opened(p.index) == p {
			continue
		}
		for i := range f.legs {
			if f.legs[i].picture == p {
				unmanaged.Store(&f.legs[i].picture, &nothing)
			}
		}
		unmanaged.Store(p, picture{})
		return p
	}
}

func (f *Flow) recall(l *leg, k key, ssrc uint32, now int64) *picture {
	for i := range f.history.pictures {
		p := &f.history.pictures[i]
		if p.key == k && p.senders.accepts(l.id, ssrc) && (p.state == filling || abs(now-p.began) < memory+f.wait+f.clock.period) {
			return p
		}
	}
	return nil
}

// identify finds or begins the picture of a packet that is not part of its leg's
// last one. It returns nil if it has kept the packet until another confirms it.
func (f *Flow) identify(l *leg, packet *st2110.Packet, at extent, udp []byte, now int64) *picture {
	k := l.keyOf(packet, at)
	p := f.recall(l, k, packet.SSRC, now)
	if p == nil {
		s := f.clock.stepTo(k, now)
		s.continues = s.continues && f.clock.locked && f.senders.accepts(l.id, packet.SSRC)
		began, confirmed := f.held.confirms(k, packet, now)
		if !confirmed && !f.expects(s) && at.groups < f.shape.groups {
			f.held.keep(f, l, k, packet, udp, now)
			return nil
		}
		p = f.begin(l, k, packet.SSRC, s, began)
		f.held.release(f, p, packet.SSRC)
	}
	f.turnTo(l, p, packet, now)
	return p
}

// expects reports whether one packet is evidence enough for a picture.
func (f *Flow) expects(s step) bool {
	if !s.continues || !s.exact {
		return false
	}
	if s.grains > 0 {
		return s.grains == 1 || s.timely
	}
	return f.vacant(f.clock.index + uint64(s.grains))
}

// vacant reports whether an index is still without a picture, and may get one.
func (f *Flow) vacant(index uint64) bool {
	return index >= f.next || index >= f.oldest && f.opened(index) == nil
}

// begin decides what becomes of a picture that has not been seen before.
func (f *Flow) begin(l *leg, k key, ssrc uint32, s step, now int64) *picture {
	index, serial := f.clock.index+uint64(s.grains), f.clock.serial+s.grains
	// With a clock of its own, a sender that goes back has restarted or is very late.
	wentBack := s.ticks < 0 && !f.clock.agrees && !f.vacant(index)
	reason, ours := Late, s.continues
	switch {
	case (!s.continues || wentBack) && f.yieldsTo(k, ssrc, now):
		f.follow(l, ssrc, now)
		index, serial, ours = f.advance(l, k, 1, true, now), f.clock.serial, true
	case !s.continues:
		reason = OtherSender
	case s.grains > 0:
		index = f.advance(l, k, s.grains, false, now)
		fallthrough
	case s.ticks >= 0:
		if !f.vacant(index) && (!f.clock.agrees || index <= f.lastArrived || index >= f.oldest) {
			reason = Surplus
			f.stats.Surplus++
		}
	}
	takes := ours && f.vacant(index)
	if takes {
		f.reserve(index, now)
	}
	p := f.newPicture()
	p.key, p.began, p.last, p.serial, p.state, p.reason = k, now, now, serial, refused, reason
	if ours {
		p.epoch, p.senders = f.epoch, f.senders
	} else {
		p.senders.learn(0, ssrc)
		p.senders.learn(1, ssrc)
	}
	if takes {
		f.attach(p, index)
		f.pictures++
	}
	return p
}

// yieldsTo reports whether to follow another sender. It takes over when ours has
// been silent for a while, or at its second picture if ours has begun none in between.
func (f *Flow) yieldsTo(k key, ssrc uint32, now int64) bool {
	last := f.challenger
	f.challenger = challenger{k, ssrc, f.pictures}
	if !f.clock.locked || abs(now-f.stats.LastPlacedAt) > max(vacancy, 3*f.clock.period) {
		return true
	}
	ahead := int64(float64(int32(k.stamp-last.key.stamp)) * tickNanos)
	return last.key.valid && last.ssrc == ssrc && last.pictures == f.pictures &&
		(ahead > 0 || ahead == 0 && k.field > last.key.field) && ahead < agreement+f.clock.period*f.clock.fields
}

func (f *Flow) follow(l *leg, ssrc uint32, now int64) {
	f.epoch++
	f.senders, f.challenger = senders{}, challenger{}
	f.senders.learn(l.id, ssrc)
	f.numbering.known, f.rowsProven = false, false
	l.synced, l.cadence = false, cadence{}
	f.stats.Locks++
	f.stats.LockedAt = now
}

// turnTo makes p the picture that a leg is delivering.
func (f *Flow) turnTo(l *leg, p *picture, packet *st2110.Packet, now int64) {
	unmanaged.Store(&l.picture, p)
	l.ssrc = packet.SSRC
	p.senders.learn(l.id, packet.SSRC)
	first, other := &p.first[l.id], &p.first[1-l.id]
	if first.at != 0 || p.epoch != f.epoch {
		return
	}
	f.senders.learn(l.id, packet.SSRC)
	first.at, first.wire = now, uint16(packet.Sequence)
	if other.at != 0 && other.wire == first.wire {
		f.stats.Skew, f.stats.SkewKnown = p.first[1].at-p.first[0].at, true
	}
	if p.field == 0 {
		if ticks, changed := l.cadence.observe(p.stamp, l.inSequence(packet), f.clock.frameTicks); changed {
			f.stats.FrameTicks = ticks
		}
	}
}
