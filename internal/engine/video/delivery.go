package video

import "github.com/ingestd/ingestd/internal/engine/rtp"

// delivery is what one leg has brought of a picture. It must all be of one run: after a
// break in source or numbering, the picture is closed to whatever follows on that leg.
type delivery struct {
	began int64 // 0 until the first packet
	run   uint32
	first mark
	last  mark
	// sequence is that of the last packet.
	sequence uint16
	// skipped is true if a number was passed over, so that the picture may have a hole.
	skipped bool
	// ended is true once the last packet of the picture has come. It had endNumber.
	ended     bool
	endNumber int64
	// repeated is true once the run has gone on to another picture with this timestamp.
	repeated bool
	// broughtTo is the end of the furthest pixels that this leg was the first to bring.
	broughtTo int32
}

// number gives a packet its number in the flow, and reports whether it belongs to the
// leg's delivery of its picture. If not, it has counted the packet.
func (l *Leg) number(p *picture, a *arrival) (belongs bool) {
	g := &l.flow.geometry
	a.mark = mark{from: g.place(p, a.from), to: g.place(p, a.to)}
	d := &p.deliveries[l.ID]
	if d.began == 0 {
		return l.beginDelivery(p, a)
	}
	return l.continueDelivery(d, a)
}

func (l *Leg) continueDelivery(d *delivery, a *arrival) (belongs bool) {
	f := l.flow
	inSequence := l.goesOnWith(a) && !a.rival && l.NextNumber > d.last.number
	if d.run != l.run.id {
		l.passOver(a) // the picture is another run's
		f.dropOtherSender(a)
		return false
	}
	if !inSequence {
		var fits bool
		a.mark.number, fits = f.numbering.after(d.last, d.sequence, a)
		if !fits || a.rival || a.source != l.run.source || d.ended && a.mark.number > d.endNumber {
			l.noteRival(a)
			f.dropOtherSender(a)
			return false
		}
		d.skipped = true
	} else {
		a.mark.number = l.NextNumber
		// A sender may send its rows in any order, but then it must not leave a hole for the next picture to fill.
		goesBack := a.mark.from < d.last.from && (d.skipped || a.mark.number != d.last.number+1)
		d.repeated = d.repeated || goesBack || d.ended && a.mark.number > d.endNumber
	}
	if d.repeated {
		l.passOver(a)
		f.discard(a, rtp.Repeated)
	}
	return !d.repeated
}

// isIn reports whether a delivery is open, and the leg's last packet was of it.
func (l *Leg) isIn(d *delivery) bool {
	return d.began != 0 && d.run == l.run.id && d.last == l.run.last && !d.ended && !d.repeated
}

// passOver keeps the leg's run going across a packet that is not used.
func (l *Leg) passOver(a *arrival) {
	if l.goesOnWith(a) {
		l.advanceRun(mark{l.NextNumber, a.mark.from, a.mark.to}, a.at)
		l.flow.numbering.RecordUnused(&l.Leg, a.Sequence)
	}
}

func (l *Leg) beginDelivery(p *picture, a *arrival) (belongs bool) {
	f := l.flow
	sameSender := l.isFollowing(p) && a.source == l.run.source && !a.rival
	inSequence := sameSender && l.InSequence(a.Sequence)
	fits := inSequence
	a.mark.number = l.NextNumber
	if sameSender && !inSequence {
		a.mark.number, fits = f.numbering.inRun(&l.run, a)
	}
	// A break, or a whole picture that it lacks, makes a leg the less likely to be on air.
	broke := !fits || a.mark.from-l.run.last.to >= int64(f.geometry.groups)
	skipped := !inSequence && l.Synced
	switch {
	case fits:
	case p.epoch != f.follower.Epoch:
		f.dropOtherSender(a)
		return false
	case p.state == refused && l.isFollowing(p):
		f.discard(a, p.reason) // a picture without a slot is no reason to change runs
		return false
	default:
		l.startRun(p, a)
		a.mark.number = f.numbering.join(l, p, a)
	}
	if broke && f.pair != nil {
		f.pair.NoteBreak(l.ID, p.serial, a.at)
	}

	other := &p.deliveries[1-l.ID]
	if other.began == 0 {
		p.shot = l.run.shot
	} else if other.first.from == a.mark.from {
		f.numbering.align(l, &a.mark, other.first.number)
		f.noteSkew(l, a.at-other.began)
	}
	p.deliveries[l.ID] = delivery{began: a.at, run: l.run.id, first: a.mark, skipped: skipped}
	l.run.origin = a.Sequence - uint32(a.mark.number)
	l.run.extended = a.Sequence>>16 != 0
	if p.epoch == f.follower.Epoch {
		f.follower.Learn(l.ID, a.SSRC)
		l.observeCadence(p, inSequence)
	}
	return true
}

func (l *Leg) observeCadence(p *picture, inSequence bool) {
	if p.Field != 0 {
		return
	}
	ticks, changed := l.cadence.Observe(p.Stamp, inSequence, l.flow.timeline.FrameTicks)
	if changed {
		l.flow.stats.FrameTicks = ticks
	}
}

// record counts a packet that belongs to its delivery, and reports whether its number is new to the flow.
func (l *Leg) record(p *picture, a *arrival) (fresh bool) {
	f := l.flow
	d := &p.deliveries[l.ID]
	d.last = a.mark
	d.sequence = uint16(a.Sequence)
	// Some senders set no marker.
	if !d.ended && a.to == f.geometry.groups && (a.Marker || p.got.prefix() >= a.from) {
		d.ended = true
		d.endNumber = a.mark.number
	}
	l.advanceRun(a.mark, a.at)
	return f.numbering.Record(&l.Leg, a.mark.number, a.Sequence)
}
