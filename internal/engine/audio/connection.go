package audio

import (
	"errors"
	"math"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Connection is where a flow's packets come from. A flow keeps its ring and
// its counters from one connection to the next, and nothing of the old sender.
type Connection struct {
	flow     *Flow
	pair     *pair // nil unless it has two legs
	streak   streak
	legs     []Leg
	arrivals rtp.Arrivals
	wire     wire
	status   channelStatus
	// wait is how long a hole waits.
	wait int64
}

// Leg is one network's copy of an audio flow.
type Leg struct {
	connection *Connection
	// last is the furthest packet that it has brought, and sizes those of all, while it is Synced.
	last placed
	// inStreak is when its packets may take the short path. It is zero unless the leg has joined the streak.
	inStreak span
	rtp.Leg
	sizes sizes
	hold  hold
	pace  pace
	// strangeSince is when it began to bring nothing but another stream, or 0.
	strangeSince int64
	_            cpu.CacheLinePad // another core may own what follows in memory
}

// NewConnection claims the memory for up to two legs, on which a hole waits for maxSkew. With none, the flow
// is parked. It does not disturb a flow that is on a core: the connection takes over at Attach. Use it only once.
func (f *Flow) NewConnection(stream *sdp.Stream, maxSkew time.Duration) (*Connection, error) {
	format := stream.Audio
	c := &Connection{flow: f, legs: make([]Leg, len(stream.Legs)), wait: int64(maxSkew)}
	fitsRing := format.Check() == nil && format.Channels == f.config.Channels && format.SampleRate == f.config.SampleRate
	if len(c.legs) > 2 || len(c.legs) > 0 && !fitsRing {
		return nil, errors.New("a source has at most two legs, and the sample rate and channels of its ring")
	}
	c.wire = newWire(format, f.config.Vector)
	c.streak = newStreak(f.clock.batchSamples, c.wire.frameBytes)
	c.status.enabled = format.Encoding == st2110.AM824
	var counted []*rtp.Leg
	for i, described := range stream.Legs {
		l := &c.legs[i]
		l.Leg = rtp.NewLeg(i, described)
		l.connection = c
		l.hold = newHold(int(f.clock.samplesIn(2*takeoverSilence)), c.wire.frameBytes, f.config.MaxFrame)
		counted = append(counted, &l.Leg)
	}
	c.arrivals = rtp.NewArrivals(counted, c.wait)
	if len(c.legs) == 2 {
		c.pair = newPair(&f.stats.Stats)
	}
	return c, nil
}

// Leg returns leg 0 or 1.
func (c *Connection) Leg(id int) *Leg { return &c.legs[id] }

// Stats returns the counters of the leg's flow, for what is dropped before it gets there. Call it on the flow's core.
func (l *Leg) Stats() *rtp.Stats {
	l.connection.endStreak()
	return &l.connection.flow.stats.Stats
}

// twin is the other leg, or nil.
func (l *Leg) twin() *Leg {
	if legs := l.connection.legs; len(legs) == 2 {
		return &legs[1-l.ID]
	}
	return nil
}

func (l *Leg) isDistrusted() bool {
	return l.connection.pair != nil && l.connection.pair.Distrusts(l.ID)
}

// Attach makes the connection its flow's, unless it is already. The flow forgets its sender.
func (c *Connection) Attach(now int64) {
	f := c.flow
	if f.connection == c {
		return
	}
	if f.connection != nil {
		f.connection.finish(now)
	}
	f.startAt = 0
	if f.endAt != math.MaxInt64 {
		f.startAt = f.endAt
		f.retract(f.endAt)
	}
	f.vouched = f.ring.reach
	f.endAt = math.MaxInt64
	if len(c.legs) == 0 {
		f.countFrom = math.MaxInt64
	}
	f.forgetSender()
	f.stats.Connect()
	if len(c.legs) == 2 {
		f.stats.LegPatience = c.wait + int64(Block)
	}
	unmanaged.Store(&f.connection, c)
}

// finish counts what the connection has left open.
func (c *Connection) finish(now int64) {
	c.endStreak()
	for i := range c.legs {
		c.legs[i].dropHeld(now)
	}
	c.arrivals.Finish(&c.flow.stats.Stats, now)
}

// wrongRate is the sample rate that a leg shows in place of the SDP's, or 0.
func (c *Connection) wrongRate() (rate int) {
	for i := range c.legs {
		rate = max(rate, c.legs[i].pace.wrongRate())
	}
	return rate
}
