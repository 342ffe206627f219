package video

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/st2110"
)

// This is what a gate needs to cut from one connection to the next. A cut is the TAI time of a frame.

// NewApproach returns a listener for the connection, while the flow has another.
func (c *Connection) NewApproach() rtp.Approach { return rtp.NewApproach(&c.flow.timeline) }

// KeyOf names the picture of a datagram, and touches nothing. The key of one that is not the SDP's video is not valid.
func (l *Leg) KeyOf(d *st2110.Datagram) rtp.Key {
	var packet st2110.Packet
	if packet.Parse(d.Payload) != st2110.OK || packet.PayloadType != l.PayloadType {
		return rtp.Key{}
	}
	key := rtp.Key{Stamp: packet.Timestamp - l.ClockOffset, Valid: true}
	if l.flow.timeline.Fields() == 2 {
		key.Field = uint8(packet.Row(0).Field)
	}
	return key
}

// IsBefore reports whether a datagram for the flow's present connection belongs before a cut.
func (l *Leg) IsBefore(cut int64, d *st2110.Datagram, now int64) bool {
	key := l.KeyOf(d)
	return key.Valid && l.flow.timeline.EndsBefore(cut, key, now)
}

// Reached reports whether every picture before a cut is settled.
func (c *Connection) Reached(cut int64) bool {
	return c.flow.window.oldest >= c.flow.timeline.Present(cut)
}

// Deadline is when the flow stops waiting for the last picture before a cut, which it has not Reached.
func (c *Connection) Deadline(cut int64) int64 {
	c.flow.endStreaks()
	return c.flow.window.deadline(c.flow.timeline.Present(cut) - 1)
}

// Progress returns when the flow's last packet came, and how its indexes relate to the host's time.
func (c *Connection) Progress() (*rtp.Stats, rtp.Clock) {
	c.flow.endStreaks()
	return &c.flow.stats.Stats, c.flow.timeline.Clock
}

// Release finishes all that the core has begun for a flow, so that any core may go on with it.
func (a *Assembler) Release(c *Connection, now int64) {
	c.flow.endStreaks()
	a.Publish(now)
	pixels.Fence()
}

// Settle stops waiting for every open picture. Unlike Drain, it is safe while a device holds places in the ring.
func (c *Connection) Settle(now int64) {
	c.flow.window.settleAll(now)
	c.flow.window.publish(now)
}
