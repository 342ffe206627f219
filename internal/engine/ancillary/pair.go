package ancillary

import (
	"bytes"

	"github.com/ingestd/ingestd/internal/engine/rtp"
)

// pair makes sure that a flow's two legs are copies of each other. Locked cameras have equal
// timestamps, and may have equal SSRCs and sequence numbers, so only the payloads can tell.
type pair struct {
	rtp.Trust
	flow *Flow
	legs []Leg
	// aligned is true once the legs' runs have had the same packets. The second's numbers are then the first's plus offset.
	aligned bool
	offset  uint16
	// agreedTo is the index of the newest picture on which they agreed.
	agreedTo uint64
}

// packets is both legs, which must be aligned.
func (pr *pair) packets() packets {
	return packets{scan: pr.flow.scan, run: pr.legs[0].run(), twin: pr.legs[1].run(), offset: pr.offset, legs: 0b11}
}

// onTwin is the other leg's number for a packet. Until more is known, ST 2022-7 has them equal.
func (pr *pair) onTwin(l *Leg, sequence uint16) uint16 {
	if l.ID == 0 {
		return sequence + pr.offset
	}
	return sequence - pr.offset
}

// noteBreak is for a leg that has a new run.
func (pr *pair) noteBreak(l *Leg) {
	pr.aligned = false
	pr.offset = 0
	pr.NoteBreak(l.ID, pr.flow.timeline.Newest.Serial+1, l.run().startedAt)
}

// check compares a packet, and the pictures that it may complete, with the other leg's. It reports whether that has the same packet.
func (pr *pair) check(l *Leg, a *arrival, before *kept) (isCopy bool) {
	twin := l.twin()
	if twin == nil || !twin.run().started {
		return false
	}
	isCopy = pr.comparePacket(l, a)
	if before.present && !pr.flow.scan.same(before.name, a.name()) {
		pr.comparePicture(before.name, a.at)
	}
	pr.comparePicture(a.name(), a.at)
	return isCopy
}

func (pr *pair) comparePacket(l *Leg, a *arrival) (same bool) {
	stats, twin := &pr.flow.stats, l.twin().run()
	k := twin.at(pr.onTwin(l, uint16(a.Sequence)))
	if pr.Difference != rtp.NoDifference || k == nil || k.stamp != a.Timestamp || !twin.hasData(k) {
		return false
	}
	if k.marker != a.Marker || k.field != a.Field || !bytes.Equal(twin.dataOf(k), a.Data) {
		if pr.aligned {
			pr.split(rtp.OtherPayloads, a.at)
		}
		return false
	}
	pr.align(pr.offset)
	stats.SkewKnown = true
	stats.Skew = a.at - k.at
	if l.ID == 0 {
		stats.Skew = -stats.Skew
	}
	return true
}

// comparePicture weighs a picture, once, when each leg has all of it.
func (pr *pair) comparePicture(picture name, now int64) {
	first, whole := pr.legs[0].packets().extentOf(picture)
	if !whole || first.run.at(first.last).compared {
		return
	}
	second, whole := pr.legs[1].packets().extentOf(picture)
	if !whole {
		return
	}
	first.run.at(first.last).compared = true
	same, empty := compare(first, second)
	offset := second.last - first.last
	switch {
	case !same && pr.Difference == rtp.NoDifference:
		pr.split(rtp.OtherPayloads, now)
	case !same:
		pr.Differed++
	case empty && offset != 0:
		return // any two senders agree on a keep-alive
	default:
		pr.Agreed++
	}
	pr.NextGrain(0, now)
	if same && pr.Difference == rtp.NoDifference {
		pr.align(offset)
		if p := pr.flow.window.recall(picture, now); p != nil {
			pr.agreedTo = p.index
		}
	}
}

func compare(first, second extent) (same, empty bool) {
	if first.size() != second.size() {
		return false, false
	}
	empty = true
	for i := range first.size() {
		data := first.run.dataOf(first.run.at(first.first + i))
		if !bytes.Equal(data, second.run.dataOf(second.run.at(second.first+i))) {
			return false, false
		}
		empty = empty && len(data) == 0
	}
	return true, empty
}

func (pr *pair) align(offset uint16) {
	first, second := pr.legs[0].run(), pr.legs[1].run()
	if offset != pr.offset {
		joined := &pr.legs[1]
		if !first.vouched {
			joined = &pr.legs[0]
		}
		joined.Synced = false
	}
	pr.aligned = true
	pr.offset = offset
	first.vouched = true
	second.vouched = true
}

// split stops using one leg, and takes back what only that leg has given since they last agreed.
func (pr *pair) split(how rtp.Difference, now int64) {
	pr.Differ(how, now)
	pr.aligned = false
	pr.offset = 0
	distrusted := &pr.legs[1-pr.Followed]
	distrusted.Synced = false
	distrusted.run().vouched = false
	pr.flow.window.withdrawLeg(distrusted.ID, pr.agreedTo)
}

// seesStranger is for a picture that does not continue the stream. A sender that restarts
// does so on both legs. If the other leg goes on with the stream, they are not copies.
func (pr *pair) seesStranger(l *Leg, now int64) {
	f := pr.flow
	if pr.aligned || pr.Difference != rtp.NoDifference || !l.twin().isOnAir() {
		return
	}
	if l.strangeSince == 0 {
		l.strangeSince = now
	}
	if f.timeline.Newest.Arrival-l.strangeSince <= f.stats.LegPatience {
		return
	}
	pr.split(rtp.OtherStreams, now)
	if pr.Followed == l.ID {
		f.forgetSender(now) // the stranger was on air first
	}
}

// seesOtherStamp is for a new picture that continues the stream, and the one that has its index, if any. The
// other leg may have sent that moment under another timestamp. It reports whether the packet's leg is not to be used.
func (pr *pair) seesOtherStamp(l *Leg, a *arrival, there *picture) (distrusted bool) {
	if there == nil || pr.aligned || pr.Difference != rtp.NoDifference || !l.twin().isOnAir() || there.epoch != pr.flow.follower.Epoch {
		return false
	}
	scan := pr.flow.scan
	_, hasTheirs := l.run().search(there.name, scan)
	_, hasOurs := l.twin().run().search(a.name(), scan)
	if hasTheirs || hasOurs {
		return false
	}
	pr.split(rtp.OtherTimestamps, a.at)
	if pr.Followed == l.ID && there.state == open {
		there.epoch = 0 // it gives way
	}
	return l.isDistrusted()
}
