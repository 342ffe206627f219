package ancillary

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

// This is what a gate needs to cut from one connection to the next. A cut is the TAI time of a frame.

// NewApproach returns a listener for the connection, while the flow has another.
func (c *Connection) NewApproach() rtp.Approach { return rtp.NewApproach(&c.flow.timeline) }

// KeyOf names the picture of a datagram, and touches nothing. The key of one that is not the SDP's data is not valid.
func (l *Leg) KeyOf(d *st2110.Datagram, now int64) rtp.Key {
	a, _ := l.read(d, now)
	key := rtp.Key{Stamp: a.Timestamp, Valid: !a.unreadable}
	switch {
	case !l.flow.scan.interlaced:
	case a.Field != st2110.NoField:
		key.Field = uint8(a.Field - st2110.FirstField)
	default:
		key.Field = uint8(l.flow.timeline.Present(st2110.Time(key.Stamp, now)) % 2)
	}
	return key
}

// IsBefore reports whether a datagram for the flow's present connection belongs before a cut.
func (l *Leg) IsBefore(cut int64, d *st2110.Datagram, now int64) bool {
	a, _ := l.read(d, now)
	return !a.unreadable && l.flow.timeline.EndsBefore(cut, l.flow.keyOf(&a), now)
}

// Trail takes a packet from after the cut, only for what it shows: where a sender sets no markers, it ends the picture before.
func (l *Leg) Trail(d *st2110.Datagram, now int64) {
	f := l.flow
	a, _ := l.read(d, now)
	if !a.unreadable && l.run().fits(&a, f.scan, &f.timeline) && l.run().keep(&a, f.scan) {
		f.window.publishReady(now)
		f.window.wake(now)
	}
}

// Reached reports whether every picture before a cut is settled.
func (c *Connection) Reached(cut int64) bool {
	return c.flow.window.oldest >= c.flow.timeline.Present(cut)
}

// Deadline is when the flow stops waiting for the last picture before a cut.
func (c *Connection) Deadline(cut int64) int64 {
	return c.flow.window.deadline(c.flow.timeline.Present(cut) - 1)
}

// Progress returns when the flow's last packet came, and how its indexes relate to the host's time.
func (c *Connection) Progress() (*rtp.Stats, rtp.Clock) {
	return &c.flow.stats.Stats, c.flow.timeline.Clock
}

// Settle stops waiting for every open picture.
func (c *Connection) Settle(now int64) { c.flow.Drain(now) }
