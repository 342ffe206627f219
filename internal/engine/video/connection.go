package video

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
	pair     *pair
	arrivals rtp.Arrivals
	// The source's bits a sample decide these.
	painter    painter
	groupBytes int
}

// NewConnection claims the memory for a stream's legs. The stream has the flow's format, but v210 takes either depth.
// With none, the flow is parked. It does not
// disturb a flow that is on a core: the connection takes over when it is assigned. Use it only once.
func (f *Flow) NewConnection(stream *sdp.Stream) (*Connection, error) {
	legs := stream.Legs
	if len(legs) > 2 || len(legs) > 1 && f.placer != nil {
		return nil, errors.New("a flow has at most two legs, and with zero_copy one")
	}
	c := &Connection{flow: f, legs: make([]Leg, len(legs))}
	if err := c.setDepth(stream.Format.Depth); err != nil {
		return nil, err
	}
	var counted []*rtp.Leg
	for i, described := range legs {
		l := &c.legs[i]
		*l = Leg{Leg: rtp.NewLeg(i, described), flow: f, streak: streak{flow: f, leg: l}}
		counted = append(counted, &l.Leg)
	}
	c.arrivals = rtp.NewArrivals(counted, f.window.waitFor(len(legs)))
	if len(legs) == 2 {
		c.pair = newPair(f)
	}
	return c, nil
}

func (c *Connection) setDepth(depth int) error {
	config := c.flow.config
	if depth != config.Format.Depth && len(c.legs) > 0 {
		config.Format.Depth = depth
		var err error
		if config.Layout, err = config.Layout.From(config.Format); err != nil {
			return err
		}
	}
	raster, err := config.Format.Raster()
	c.groupBytes = raster.GroupBytes
	c.painter = newPainter(&c.flow.geometry, config)
	return err
}

// Flow returns the flow that the connection is for.
func (c *Connection) Flow() *Flow { return c.flow }

// Leg returns leg 0 or 1.
func (c *Connection) Leg(id int) *Leg { return &c.legs[id] }

// Places reports whether the flow plans the buffers of its queue.
func (c *Connection) Places() bool { return c.flow.placer != nil }

// connect makes the flow forget its sender, and take another connection. Locked cameras share
// timestamps and may share an SSRC, so no picture from before may get another packet.
func (f *Flow) connect(c *Connection, now int64) {
	f.endStreaks()
	f.unconfirmed.dropAll(&f.stats)
	if f.connection != nil {
		f.numbering.Finish(&f.stats.Stats, now)
	}
	f.window.endProbation(now)
	if int(f.geometry.groupBytes) != c.groupBytes {
		f.window.settleAll(now) // open pictures count their bytes at the old depth
		f.geometry.setGroupBytes(c.groupBytes)
	}
	unmanaged.Store(&f.painter, c.painter)
	unmanaged.Store(&f.window.layout, c.painter.layout)
	f.rows.proven = false
	f.history.forget()
	f.follower.Forget()
	f.window.connect(len(c.legs), now)
	f.stats.connect()
	if len(c.legs) == 2 {
		f.stats.LegPatience = f.window.wait + f.timeline.Period
	}
	unmanaged.Store(&f.connection, c)
	unmanaged.Store(&f.legs, c.legs)
	unmanaged.Store(&f.pair, c.pair)
	unmanaged.Store(&f.numbering, numbering{Arrivals: &c.arrivals, groups: f.geometry.groups})
}
