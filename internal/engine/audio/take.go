package audio

import (
	"math"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

// This is what a gate needs to cut from one connection to the next. A cut is a TAI time.

// NewApproach returns a listener for the connection, while the flow has another.
func (c *Connection) NewApproach() rtp.Approach {
	return rtp.NewAudioApproach(c.flow.config.SampleRate, c.flow.config.Group)
}

// span returns the timestamp of a datagram and its count of samples, which is 0 unless it is the SDP's audio.
func (l *Leg) span(d *st2110.Datagram) (stamp, count uint32) {
	var packet st2110.AudioPacket
	if packet.Parse(d.Payload) != st2110.OK || packet.PayloadType != l.PayloadType {
		return 0, 0
	}
	return packet.Timestamp - l.ClockOffset, uint32(len(packet.Samples) / l.connection.wire.frameBytes)
}

// KeyOf names the last sample of a datagram, and touches nothing. The key of one that is not the SDP's audio is not valid.
func (l *Leg) KeyOf(d *st2110.Datagram) rtp.Key {
	stamp, count := l.span(d)
	return rtp.Key{Stamp: stamp + count - 1, Valid: count > 0}
}

// IsBefore reports whether a datagram for the flow's present connection has samples from before a cut.
func (l *Leg) IsBefore(cut int64, d *st2110.Datagram) bool {
	f := l.connection.flow
	stamp, count := l.span(d)
	position := f.newest.position + f.newest.samplesTo(&packet{stamp: stamp})
	return count > 0 && f.following && f.clock.indexOf(position) < f.clock.samplesAt(cut)
}

// EndAt has the connection write no sample from a cut on, and the next none before it. 0 takes that back.
func (c *Connection) EndAt(cut int64) {
	f := c.flow
	c.endStreak()
	f.endAt = math.MaxInt64
	if cut != 0 {
		f.endAt = f.clock.samplesAt(cut)
	}
}

// Reached reports whether every sample before a cut has come, or been given up.
func (c *Connection) Reached(cut int64) bool {
	f := c.flow
	c.endStreak()
	index := f.clock.samplesAt(cut)
	return f.ring.writtenUpTo(index) >= index
}

// Deadline is when the flow stops waiting for the last sample before a cut.
func (c *Connection) Deadline(cut int64) int64 { return cut + c.flow.clock.delay + c.wait }

// Progress returns when the flow's last packet came, and how its indexes relate to the host's time.
func (c *Connection) Progress() (*rtp.Stats, rtp.Clock) {
	c.endStreak()
	return &c.flow.stats.Stats, c.flow.stats.Clock
}

// Release publishes the samples that have come in a row. No later packet will vouch for the last of them.
func (c *Connection) Release(now int64) {
	f := c.flow
	c.endStreak()
	f.publishUpTo(f.ring.writtenUpTo(f.endAt), now)
	if f.mustWake {
		f.wake(now)
	}
}
