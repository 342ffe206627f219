package engine

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

// This is what a gate asks of a flow, for each essence. The take.go of each says more.

func (c *Connection) newApproach() rtp.Approach {
	switch {
	case c.Video != nil:
		return c.Video.NewApproach()
	case c.Audio != nil:
		return c.Audio.NewApproach()
	}
	return c.Ancillary.NewApproach()
}

func (c *Connection) reached(cut int64) bool {
	switch {
	case c.Video != nil:
		return c.Video.Reached(cut)
	case c.Audio != nil:
		return c.Audio.Reached(cut)
	}
	return c.Ancillary.Reached(cut)
}

func (c *Connection) deadline(cut int64) int64 {
	switch {
	case c.Video != nil:
		return c.Video.Deadline(cut)
	case c.Audio != nil:
		return c.Audio.Deadline(cut)
	}
	return c.Ancillary.Deadline(cut)
}

func (c *Connection) progress() (*rtp.Stats, rtp.Clock) {
	switch {
	case c.Video != nil:
		return c.Video.Progress()
	case c.Audio != nil:
		return c.Audio.Progress()
	}
	return c.Ancillary.Progress()
}

// locks counts the senders that the flow has followed.
func (c *Connection) locks() uint64 {
	stats, _ := c.progress()
	return stats.Locks
}

// tickOne ticks a flow that is on no list of the core's, and reports whether work is left for the next poll.
func (c *Core) tickOne(flow *Connection, caughtUpTo, now int64) (busy bool) {
	switch {
	case flow.Video != nil:
		return c.video.TickOne(flow.Video, caughtUpTo, now)
	case flow.Audio != nil:
		flow.Audio.Tick(caughtUpTo, now)
	default:
		flow.Ancillary.Tick(caughtUpTo, now)
	}
	return false
}

// release finishes all that the core has begun for a flow.
func (c *Core) release(flow *Connection, now int64) {
	switch {
	case flow.Video != nil:
		c.video.Release(flow.Video, now)
	case flow.Audio != nil:
		flow.Audio.Release(now)
	}
}

// attach gives a flow a connection, unless it has it.
func (c *Core) attach(flow *Connection, now int64) {
	switch {
	case flow.Video != nil:
		c.video.Attach(flow.Video, now)
	case flow.Audio != nil:
		flow.Audio.Attach(now)
	default:
		flow.Ancillary.Attach(now)
	}
}

// halt gives a flow a connection without legs, and settles what is open.
func (c *Core) halt(flow *Connection, now int64) {
	c.attach(flow, now)
	switch {
	case flow.Video != nil:
		flow.Video.Settle(now)
	case flow.Audio != nil:
		flow.Audio.Release(now)
	default:
		flow.Ancillary.Settle(now)
	}
}

func (r *route) keyOf(d *st2110.Datagram, now int64) rtp.Key {
	switch r.kind {
	case toVideo:
		return r.video.KeyOf(d)
	case toAudio:
		return r.audio.KeyOf(d)
	}
	return r.ancillary.KeyOf(d, now)
}

// overhear shows a data flow a packet from before the cut, since only that tells where the next picture starts.
func (r *route) overhear(d *st2110.Datagram, now int64) {
	if r.kind == toAncillary {
		r.ancillary.Overhear(d, now)
	}
}
