package video

import (
	"math"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

// pair makes sure that a flow's two legs are copies of each other. Locked cameras have equal
// timestamps, and may have equal SSRCs and sequence numbers, so only the pixels can tell.
type pair struct {
	rtp.Trust
	flow    *Flow
	samples samples
	// agreedTo is the place in the video up to which the legs were last seen to agree.
	agreedTo int64
}

func newPair(f *Flow) *pair {
	return &pair{
		Trust:    rtp.NewTrust(f.timeline.Period),
		flow:     f,
		samples:  newSamples(&f.geometry, &f.timeline, f.window.sizeFor(2)+1),
		agreedTo: math.MinInt64,
	}
}

func (pr *pair) noteAgreement(p *picture, packets int64, to int32) {
	pr.Agreed += packets
	pr.agreedTo = max(pr.agreedTo, pr.flow.geometry.place(p, to))
	p.agreed = true
}

// check compares a packet with the other leg's copy, and reports whether it may be used.
func (pr *pair) check(p *picture, a *arrival) (usable bool) {
	f := pr.flow
	result, packets, point := pr.sample(p.Key, p.epoch, a)
	// The other leg may cut its packets elsewhere, or be so far ahead that its digest is gone.
	if result == firstCopy && f.contradicts(p, a, point) {
		if p.deliveries[1-a.leg.ID].broughtTo == 0 {
			f.conflict(p, a)
			return false
		}
		result = otherCopy
		packets = 1
	}
	switch {
	case result == sameCopy:
		pr.noteAgreement(p, int64(packets), a.to)
	case result == otherCopy && pr.Difference != rtp.NoDifference:
		pr.Differed++
	case result == otherCopy:
		pr.pixelsDiffer(p, packets, a.at)
	}
	if pr.Distrusts(a.leg.ID) {
		f.dropOtherSender(a)
		return false
	}
	return true
}

// pixelsDiffer flags what may have been mixed before a difference showed, in one of so many packets of p.
func (pr *pair) pixelsDiffer(p *picture, packets int32, now int64) {
	f := pr.flow
	distrusted := pr.split(rtp.OtherPayloads, now)
	if p.agreed || packets > 1 {
		f.window.withdraw(p) // either leg may have changed its sender within p
	}
	pr.withdraw(distrusted, min(pr.agreedTo, f.geometry.place(p, 0)))
}

// streamsDiffer is for legs whose pictures cannot even be matched.
func (pr *pair) streamsDiffer(how rtp.Difference, now int64) {
	distrusted := pr.split(how, now)
	if serial := pr.LastBreak(distrusted); serial != math.MinInt64 {
		pr.withdraw(distrusted, serial*int64(pr.flow.geometry.groups))
	}
}

// split stops using one leg, and returns which.
func (pr *pair) split(how rtp.Difference, now int64) (distrusted int) {
	f := pr.flow
	pr.Differ(how, now)
	l := &f.legs[1-pr.Followed]
	l.forget()
	f.follower.ForgetLeg(l.ID)
	f.unconfirmed.dropLeg(&f.stats, l)
	return l.ID
}

// withdraw flags the pictures to which a leg has brought pixels beyond a place.
func (pr *pair) withdraw(leg int, place int64) {
	f := pr.flow
	for i := range f.history.pictures {
		p := &f.history.pictures[i]
		if to := p.deliveries[leg].broughtTo; to > 0 && f.geometry.place(p, to) > place {
			f.window.withdraw(p)
		}
	}
}

// overhear takes a packet of the distrusted leg, only to learn when the legs agree again.
// It leaves the other leg's streak alone, so that a wrong patch does not slow the right one.
func (pr *pair) overhear(l *Leg, d *st2110.Datagram, now int64) {
	f := pr.flow
	f.stats.Arrived(&l.Leg, now)
	a := arrival{leg: l, at: now, source: d.Source}
	fault := a.Parse(d.Payload)
	f.dropOtherSender(&a)
	if fault != st2110.OK || a.PayloadType != l.PayloadType {
		return
	}
	var misfit int
	a.extent, misfit = f.geometry.measure(&a.Packet)
	if misfit >= 0 || a.groups == 0 {
		return
	}
	switch result, packets, _ := pr.sample(a.key(), f.follower.Epoch, &a); result {
	case sameCopy:
		pr.Agreed += int64(packets)
	case otherCopy:
		pr.Differed++
	}
}

// nextPicture runs when a picture gets its slot.
func (pr *pair) nextPicture(p *picture, now int64) {
	f := pr.flow
	wasSplit := pr.Difference != rtp.NoDifference
	followed := pr.Followed
	if !pr.NextGrain(int64(f.numbering.packetsPerGrain), now) {
		return
	}
	f.legs[1-followed].run.shot = f.legs[followed].run.shot
	if wasSplit {
		pr.agreedTo = f.geometry.place(p, 0)
		f.stats.Legs[1-followed].LastUsefulAt = now
	}
}

// seesStranger is for a picture that does not continue the stream. A sender that restarts
// does so on both legs. If the other leg goes on with the stream, they are not copies.
func (pr *pair) seesStranger(a *arrival) {
	f, l := pr.flow, a.leg
	switch {
	case pr.Difference != rtp.NoDifference:
	case !l.strange:
		l.strange = true
		l.strangeSince = f.follower.Begun
		if !l.goesOnWith(a) {
			pr.NoteBreak(l.ID, f.timeline.Newest.Serial+1, a.at)
		}
	case f.follower.Begun > l.strangeSince:
		pr.streamsDiffer(rtp.OtherStreams, a.at)
		if pr.Followed == l.ID {
			f.follower.Forget() // the stranger was on air first
		}
	}
}

// seesNewStamp is for a new picture that continues the stream. The other leg may have sent that moment under another timestamp.
func (pr *pair) seesNewStamp(a *arrival, serial int64) {
	f, l := pr.flow, a.leg
	other := f.history.bySerial(f.follower.Epoch, serial)
	if pr.Difference != rtp.NoDifference || other.Key == a.key() {
		return
	}
	if other.deliveries[l.ID].began != 0 || other.deliveries[1-l.ID].began == 0 {
		return
	}
	if !l.goesOnWith(a) {
		pr.NoteBreak(l.ID, serial, a.at)
	}
	pr.streamsDiffer(rtp.OtherTimestamps, a.at)
}
