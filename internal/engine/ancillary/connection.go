package ancillary

import (
	"errors"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Connection is where a flow's packets come from. A flow keeps its ring and
// its counters from one connection to the next, and nothing of the old sender.
type Connection struct {
	flow     *Flow
	legs     []Leg
	arrivals rtp.Arrivals
	pair     pair // idle unless there are two legs
}

// NewConnection claims the memory for a stream's legs. With none, the flow is parked. It does
// not disturb a flow that is on a core: the connection takes over at Attach. Use it only once.
func (f *Flow) NewConnection(stream *sdp.Stream) (*Connection, error) {
	if len(stream.Legs) > 2 {
		return nil, errors.New("a flow has at most two legs")
	}
	c := &Connection{flow: f, legs: make([]Leg, len(stream.Legs))}
	c.pair = pair{Trust: rtp.NewTrust(f.timeline.Period), flow: f, legs: c.legs}
	// A run keeps the packets of every picture that may be open, and of one on either side.
	room := (f.window.sizeFor(len(c.legs))+2)*grainSize + 2*f.maxFrame
	var counted []*rtp.Leg
	for i, described := range stream.Legs {
		l := &c.legs[i]
		*l = Leg{Leg: rtp.NewLeg(i, described), flow: f, connection: c, runs: [2]run{newRun(room), newRun(room)}}
		counted = append(counted, &l.Leg)
	}
	c.arrivals = rtp.NewArrivals(counted, f.window.waitFor(len(c.legs)))
	return c, nil
}

// Leg returns leg 0 or 1.
func (c *Connection) Leg(id int) *Leg { return &c.legs[id] }

// Attach makes this the flow's connection, if it is not yet. Locked cameras share
// timestamps and may share an SSRC, so no picture from before gets another packet.
func (c *Connection) Attach(now int64) {
	f := c.flow
	if f.connection == c {
		return
	}
	f.forgetSender(now)
	if f.connection != nil {
		f.connection.arrivals.Finish(&f.stats.Stats, now)
	}
	unmanaged.Store(&f.connection, c)
	f.window.connect(len(c.legs), now)
	f.stats.connect()
	if len(c.legs) == 2 {
		// A leg may bring one packet for each picture, and lose one.
		f.stats.LegPatience = f.window.wait + 2*f.timeline.Period
	}
	f.window.wake(now)
}

// Tick settles what was overdue at caughtUpTo, up to when every frame has been taken.
func (c *Connection) Tick(caughtUpTo, now int64) {
	f := c.flow
	f.caughtUpTo = caughtUpTo
	if f.timeline.HostSteppedBack(now) {
		f.window.settleUpTo(f.window.next, now) // no deadline would come
		f.timeline.Locked = false
		f.follower.Forget()
	}
	c.arrivals.Tick(&f.stats.Stats, now)
	f.window.tick(caughtUpTo, now)
	f.window.wake(now)
}

// find looks for all the packets of a picture. A leg that may be another sender's is only the last resort.
func (c *Connection) find(p *picture, lastResort bool) (extent, bool) {
	f := c.flow
	if p.epoch != f.follower.Epoch {
		return extent{}, false
	}
	for i := range c.legs {
		l := &c.legs[i]
		if !l.isFollowed() || !lastResort && l.isDoubted() {
			continue
		}
		if whole, found := l.packets().extentOf(p.name); found {
			return whole, true
		}
	}
	if !c.pair.aligned || !c.legs[0].isFollowed() || !c.legs[1].isFollowed() {
		return extent{}, false
	}
	return c.pair.packets().extentOf(p.name)
}
