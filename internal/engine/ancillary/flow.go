// Package ancillary assembles ST 2110-40 packets into video/smpte291 grains, one for each frame or field.
//
// Nothing in a packet says where in its picture it belongs, so only sequence numbers can show a picture whole.
// Each leg keeps its recent packets by number (run.go). A picture is published from those, in one step,
// once they reach from the end of the picture before to its own (extent.go).
package ancillary

import (
	"errors"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

const clockRate = 90000

// FlowConfig is what the engine needs to know about a flow.
type FlowConfig struct {
	Writer *grainpool.Writer
	Grains int
	// Rate is that of frames. An interlaced flow has a grain for each field.
	Rate       st2110.Rate
	Interlaced bool
	// Conceal publishes an empty grain in place of an invalid one. A repeat could fire a splice twice.
	Conceal bool
	MaxSkew time.Duration
	// MaxFrame is the longest frame that any of the flow's connections may deliver.
	MaxFrame int
	// Group, if set, keeps the indexes on those of the group's video.
	Group *rtp.Group
}

// Flow assembles the packets of one stream into grains. All its memory is claimed by
// NewFlow and NewConnection. Once a connection is on a core, only that core may touch the flow.
type Flow struct {
	scan     scan
	timeline rtp.Timeline
	follower rtp.Follower
	window   window
	maxFrame int

	connection *Connection
	// caughtUpTo is that of the last tick. A silence counts only up to then, since later packets may wait in a queue.
	caughtUpTo int64
	stats      Stats
}

// NewFlow prepares a flow that writes to config.Writer.
func NewFlow(config FlowConfig) (*Flow, error) {
	if config.Rate.Num <= 0 || config.Rate.Den <= 0 {
		return nil, errors.New("a data flow needs a frame rate")
	}
	if config.Grains < 1 || len(config.Writer.Payload(0)) != grainSize {
		return nil, errors.New("the flow's ring is not one for ancillary data")
	}
	f := &Flow{
		timeline: rtp.NewTimeline(clockRate, grainpool.Rate(config.Rate), config.Interlaced),
		maxFrame: config.MaxFrame,
	}
	f.timeline.Group = config.Group
	f.scan = scan{interlaced: config.Interlaced, frameTicks: f.timeline.FrameTicks}
	f.window = newWindow(f, config)
	return f, nil
}

// Drain settles everything that is open, for a flow that will get no more packets.
// Call it once the flow is off its core, or the core has stopped.
func (f *Flow) Drain(now int64) {
	f.window.settleUpTo(f.window.next, now)
	if f.connection != nil {
		f.connection.arrivals.Finish(&f.stats.Stats, now)
	}
	f.window.wake(now)
}

// forgetSender publishes what the sender has completed. Its other pictures give way to the next sender's.
func (f *Flow) forgetSender(now int64) {
	f.window.settleWhole(now)
	f.timeline.Group.Hide()
	f.follower.Forget()
}
