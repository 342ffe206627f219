package engine

import (
	"sync/atomic"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

// outgoing is a gate's side for the old source. Its legs keep their short path, since
// that takes only packets of a picture whose first has come through here.
type outgoing struct {
	gate *Gate
	cut  int64 // 0 until it is chosen

	isSilent atomic.Bool
	// delay is from the time of an index to its first packet, and skew from that to the other leg's.
	delay, skew atomic.Int64
}

func (o *outgoing) hasFlow() bool { return o.gate.stage.Load() == showing }

func (o *outgoing) cutAt(cut int64) {
	o.cut = cut
	if audio := o.gate.config.From.Audio; audio != nil {
		audio.EndAt(cut)
	}
}

// admits reports whether the flow is to get a packet.
func (o *outgoing) admits(r *route, d *st2110.Datagram, now int64) bool {
	switch {
	case o.cut == 0:
		return true
	case !o.hasFlow():
		return false
	case r.kind == toVideo:
		return r.video.IsBefore(o.cut, d, now)
	case r.kind == toAudio:
		return r.audio.IsBefore(o.cut, d)
	case r.ancillary.IsBefore(o.cut, d, now):
		return true
	}
	r.ancillary.Trail(d, now)
	return false
}

// serve ticks the flow, and gives it up once nothing from before the cut is awaited.
func (o *outgoing) serve(c *Core, caughtUpTo, now int64, ticks bool) {
	if !o.hasFlow() {
		return
	}
	from := &o.gate.config.From.Connection
	finished := o.cut != 0 && (from.reached(o.cut) || o.gate.hurry.Load())
	if ticks && !finished {
		finished = o.tick(c, caughtUpTo, now)
	}
	if finished {
		c.release(from, now)
		o.gate.stage.Store(released)
	}
}

func (o *outgoing) tick(c *Core, caughtUpTo, now int64) (finished bool) {
	from := &o.gate.config.From.Connection
	deadline := int64(never)
	if o.cut != 0 {
		deadline = from.deadline(o.cut)
	}
	// After a stall, the flow must not give up on what is the new source's to bring.
	busy := c.tickOne(from, min(caughtUpTo-1, deadline)+1, now)
	o.observe(caughtUpTo)
	if o.cut == 0 || busy {
		return false
	}
	return caughtUpTo > deadline || caughtUpTo >= o.cut && o.isSilent.Load()
}

func (o *outgoing) observe(caughtUpTo int64) {
	stats, clock := o.gate.config.From.progress()
	lastAt := max(stats.Legs[0].LastAt, stats.Legs[1].LastAt)
	isSilent := caughtUpTo-lastAt > int64(SilenceWait)
	o.isSilent.Store(isSilent)
	if isSilent {
		clock.Delay = 0
	}
	o.delay.Store(clock.Delay)
	o.skew.Store(rtp.Abs(stats.Skew))
}
