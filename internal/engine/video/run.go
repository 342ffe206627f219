package video

import (
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
)

// rivalMemory is how long a leg knows another source that it has seen.
const rivalMemory = int64(time.Second)

// run is packets from one source with unbroken numbering. Locked cameras can have the same
// timestamps and SSRC, so a new run is often the only sign that a leg's sender has changed.
type run struct {
	id     uint32
	source uint32
	epoch  uint32
	// shot is the same for the runs, on either leg, whose pixels may conceal each other's holes.
	shot uint32
	// origin is the sequence number of the flow's number 0. extended is true if the sender uses its high half.
	origin   uint32
	extended bool
	last     mark
	lastAt   int64
}

// mark is a packet's number in the flow, and the places in the video where it starts and ends.
type mark struct{ number, from, to int64 }

// rival is the other run that a leg has seen last.
type rival struct {
	run
	next uint16 // its next sequence number
	// former is true if it was the leg's run until lately.
	former bool
	// interleaved is true once the leg's own run has gone on beside it.
	interleaved bool
}

// goesOnWith reports whether a packet is the next of the leg's run.
func (l *Leg) goesOnWith(a *arrival) bool {
	return a.source == l.run.source && l.InSequence(a.Sequence)
}

// advanceRun notes that the leg's run has gone on.
func (l *Leg) advanceRun(last mark, now int64) {
	l.run.last = last
	l.run.lastAt = now
	l.rival.interleaved = !l.rival.former
}

// isRivals reports whether a packet is of the rival run.
func (l *Leg) isRivals(a *arrival, t *rtp.Timeline, g *geometry) bool {
	r := &l.rival
	age := rtp.Abs(a.at - r.lastAt)
	if a.source != r.source || age > rivalMemory {
		return false
	}
	if a.source != l.run.source {
		return true
	}
	// From one source, only the numbers tell, and the leg's own run passes every number in time.
	follows := l.InSequence(a.Sequence) && int64(a.from) == l.run.last.to%int64(g.groups)
	return !follows && age < 2*t.Period && uint16(a.Sequence)-r.next < nearby
}

// noteRival records a packet that does not belong to the leg's run.
func (l *Leg) noteRival(a *arrival) {
	interleaved := l.rival.interleaved && a.rival
	l.rival = rival{run: run{source: a.source, lastAt: a.at}, next: uint16(a.Sequence) + 1, interleaved: interleaved}
}

// shutsOut decides between two senders that cannot be told apart by their SSRC: the one that was there first stays.
func (l *Leg) shutsOut(a *arrival) bool {
	f := l.flow
	a.rival = l.isRivals(a, &f.timeline, &f.geometry)
	switch r := &l.rival; {
	case !a.rival:
	case r.former && r.epoch == l.run.epoch && r.goesOnWith(a, l.run.source):
		// What looked like a switch was a second sender, or some stray packets.
		newcomer := rival{run: l.run, next: l.NextSequence, interleaved: true}
		l.run = r.run
		f.numbering.Resume(&l.Leg, l.run.last.number+1, r.next)
		l.rival = newcomer
		a.rival = false
	case r.interleaved && rtp.Abs(a.at-l.run.lastAt) < f.timeline.Period*3/2:
		l.noteRival(a)
		return true
	}
	return false
}

// goesOnWith allows for loss only where the source tells the runs apart.
func (r *rival) goesOnWith(a *arrival, otherSource uint32) bool {
	missed := uint16(a.Sequence) - r.next
	return missed == 0 || missed < nearby && r.source != otherSource
}

// startRun takes a packet for the first of a new run.
func (l *Leg) startRun(p *picture, a *arrival) {
	f := l.flow
	l.rival = rival{}
	if l.Synced {
		l.rival = rival{run: l.run, next: l.NextSequence, former: true}
	}
	f.runs++
	shot := f.runs
	// A leg that joins the other, or follows it into a picture, is taken to be its copy.
	if twin := l.twin(); twin != nil && twin.isFollowing(p) && (!l.Synced || p.deliveries[twin.ID].began != 0) {
		shot = twin.run.shot
	}
	l.run = run{id: f.runs, source: a.source, epoch: p.epoch, shot: shot}
}

// isFollowing reports whether the leg has a run of a picture's sender.
func (l *Leg) isFollowing(p *picture) bool { return l.Synced && l.run.epoch == p.epoch }
