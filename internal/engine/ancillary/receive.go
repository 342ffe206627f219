package ancillary

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

// arrival is a packet on its way through the flow. Its timestamp is less the leg's clock offset.
type arrival struct {
	st2110.AncillaryPacket
	at     int64
	source uint32
	// unreadable is true if only the RTP header is of use.
	unreadable bool
}

func (a *arrival) name() name { return name{stamp: a.Timestamp, field: a.Field} }

func (l *Leg) read(d *st2110.Datagram, now int64) (a arrival, fault st2110.Fault) {
	fault = a.Parse(d.Payload)
	a.at = now
	a.source = d.Source
	a.unreadable = fault != st2110.OK || a.PayloadType != l.PayloadType
	a.Timestamp -= l.ClockOffset
	return a, fault
}

// Overhear takes a packet of a connection that is not attached yet, and changes nothing in the flow. A picture
// is known to be whole only by the packet before it, so the first after Attach is good if that one was overheard.
// The first picture's own packets count too, as long as Take gets one of them.
func (l *Leg) Overhear(d *st2110.Datagram, now int64) {
	if a, _ := l.read(d, now); !a.unreadable {
		l.keepAsRival(&a)
	}
}

// Take receives a datagram that is addressed to the leg, and publishes the grains that it completes.
func (l *Leg) Take(d *st2110.Datagram, now int64) {
	f := l.flow
	f.stats.Arrived(&l.Leg, now)
	a, fault := l.read(d, now)
	before := l.run().newest
	switch {
	case a.unreadable:
		l.reject(&a, fault)
	case !l.run().fits(&a, f.scan, &f.timeline):
		l.challenge(&a)
	case l.run().keep(&a, f.scan):
		l.accept(&a, &before)
	case l.isFollowed():
		f.stats.Duplicate++
	default:
		f.dropOtherSender(&a)
	}
	f.window.publishReady(now)
	f.window.wake(now)
}

// reject counts a packet that is not the SDP's data. One of the leg's run is not also lost, and may show where a picture ends.
func (l *Leg) reject(a *arrival, fault st2110.Fault) {
	f := l.flow
	isRTP := a.PayloadType != 0 || a.Timestamp+l.ClockOffset != 0 || fault == st2110.OK
	switch {
	case isRTP && a.PayloadType != l.PayloadType:
		f.stats.Drop(rtp.WrongPayloadType, a.at, rtp.Seen{PayloadType: a.PayloadType, Leg: uint8(l.ID)})
	case fault == st2110.NotVideo:
		f.stats.Drop(rtp.NotVideo, a.at, rtp.Seen{})
	default:
		f.stats.Drop(rtp.Malformed, a.at, rtp.Seen{})
	}
	if isRTP && l.run().fits(a, f.scan, &f.timeline) && l.run().keep(a, f.scan) {
		l.record(a)
	}
}

// challenge takes a packet that does not fit the leg's run.
func (l *Leg) challenge(a *arrival) {
	f := l.flow
	l.keepAsRival(a)
	// A sender that has been heard beside ours does not get in through one lost packet.
	beside := f.follower.Following && l.isFollowed() && f.follower.Begun > l.rival().begunBefore
	silent := f.timeline.IsSilence(max(0, f.caughtUpTo-l.run().newest.at))
	switch {
	case !l.isDistrusted() && (!beside || silent) && f.yieldsTo(a):
		f.forgetSender(a.at)
		l.promoteRival()
		f.follow(l, a)
	case l.twin() != nil && (silent || !l.run().started || l.run().epoch != f.follower.Epoch && !l.isDistrusted()):
		l.promoteRival()
	default:
		f.dropOtherSender(a)
		return
	}
	l.accept(a, &kept{})
}

// accept takes a packet that the leg's run has just kept. before was the run's newest until then.
func (l *Leg) accept(a *arrival, before *kept) {
	f, pair := l.flow, &l.connection.pair
	isCopy := pair.check(l, a, before)
	if l.isDistrusted() {
		f.dropOtherSender(a)
		return
	}
	key := f.keyOf(a)
	p, reason := f.identify(l, a, key, isCopy)
	fresh := l.record(a)
	if l.isFollowed() && l.run().newest.sequence == uint16(a.Sequence) {
		l.observeCadence(a, key, before)
	}
	if fresh {
		f.stats.countPackets(a)
	}
	switch {
	case p == nil:
		l.discard(a, reason)
	case p.state == open && fresh:
		f.stats.Placed++
		f.stats.LastPlacedAt = a.at
		f.stats.Legs[l.ID].LastUsefulAt = a.at
	case p.state == good && p.cameOnlyFrom(l):
		f.window.withdraw(p)
		f.stats.Drop(rtp.Repeated, a.at, rtp.Seen{})
	case p.state == open || p.state == good || !fresh:
		f.stats.Duplicate++
		f.stats.Legs[l.ID].LastUsefulAt = a.at
	default:
		f.stats.Drop(rtp.Late, a.at, rtp.Seen{})
	}
	if !f.scan.interlaced && a.Field != st2110.NoField && l.isFollowed() {
		f.stats.Note(&f.stats.Fields, a.at, rtp.Seen{})
	}
}

// discard drops a packet whose picture has no place in the ring.
func (l *Leg) discard(a *arrival, reason rtp.Reason) {
	f := l.flow
	if !l.isFollowed() {
		f.dropOtherSender(a)
		return
	}
	f.stats.Drop(reason, a.at, rtp.Seen{SSRC: a.SSRC, Address: a.source})
	twin := l.twin()
	if l.discarded == a.name() || twin != nil && twin.discarded == a.name() {
		return
	}
	l.discarded = a.name()
	if reason == rtp.Surplus {
		f.stats.Surplus++
	}
	// A copy that is too late or too early costs no picture while the other leg delivers.
	if reason == rtp.Surplus || !twin.isOnAir() {
		f.stats.Note(&f.stats.Discarded, a.at, rtp.Seen{Reason: reason})
	}
}

func (f *Flow) dropOtherSender(a *arrival) {
	f.stats.Drop(rtp.OtherSender, a.at, rtp.Seen{SSRC: a.SSRC, Address: a.source})
}
