package video

import (
	"errors"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/st2110"
)

const clockRate = 90000

// FlowConfig is what the engine needs to know about a flow.
type FlowConfig struct {
	Permit *unmanaged.Permit
	Format st2110.Format
	Layout *pixels.Layout
	Writer *grainpool.Writer
	Grains int
	// SliceRows is the rows in each commit.
	SliceRows  int
	Conceal    bool
	MaxConceal time.Duration
	MaxSkew    time.Duration
	// MaxFrame is the longest frame that any of the flow's connections may deliver.
	MaxFrame int
	// Plan, if set, has the device write payloads into the slots. The flow must be
	// raw, progressive or interlaced, not concealed, and alone on its one queue.
	Plan *rx.BufferPlan
	// Group, if set, keeps the flow in step with others.
	Group *rtp.Group
}

// Flow assembles the packets of one stream into grains. All its memory is
// claimed by NewFlow and NewConnection. Once assigned to a core, only that core may touch it.
type Flow struct {
	config   FlowConfig
	geometry geometry
	rows     rowNumbering
	painter  painter // the connection's
	window   window
	placer   *placer // nil on the direct path

	connection  *Connection
	legs        []Leg  // the connection's
	pair        *pair  // the connection's; nil unless it has two legs
	runs        uint32 // counts those that its legs have begun
	numbering   numbering
	follower    rtp.Follower
	timeline    rtp.Timeline
	history     history
	unconfirmed unconfirmed

	scheduled bool // on the assembler's list for publishing
	stats     Stats
}

// NewFlow prepares a flow that writes to config.Writer.
func NewFlow(config FlowConfig) (*Flow, error) {
	format := config.Format
	raster, err := format.Raster()
	if err != nil {
		return nil, err
	}
	f := &Flow{
		config:      config,
		geometry:    newGeometry(format.Scan, raster),
		timeline:    rtp.NewTimeline(clockRate, grainpool.Rate(format.Rate), format.Scan == st2110.Interlaced),
		unconfirmed: newUnconfirmed(config.MaxFrame),
	}
	fitsRing := len(config.Writer.Payload(0)) == f.geometry.rows*config.Layout.Stride
	if config.SliceRows < 1 || !fitsRing {
		return nil, errors.New("the flow's slices or ring do not fit its format")
	}
	f.timeline.Group = config.Group
	f.rows.geometry = &f.geometry
	f.window = newWindow(f, config)
	f.history = newHistory(&f.window)
	if config.Plan != nil {
		f.placer = newPlacer(f, config)
	}
	return f, nil
}

// tick settles what was overdue at caughtUpTo. It conceals at most
// budget pixel groups, and reports whether work is left for the next poll.
func (f *Flow) tick(caughtUpTo, now int64, budget int32) (busy bool) {
	f.unconfirmed.expire(&f.stats, f.timeline.Period+f.window.wait, now)
	// Most ticks have nothing to do, and leave the streaks to go on. What those hold back could only put a deadline off.
	if !f.timeline.HostSteppedBack(now) && !f.numbering.IsDue(now) && !f.window.mayBeDue(caughtUpTo) {
		return false
	}
	f.endStreaks()
	if f.timeline.HostSteppedBack(now) {
		f.window.settleAll(now) // no deadline would come
		f.timeline.Locked = false
		f.follower.Forget()
	}
	f.numbering.Tick(&f.stats.Stats, now)
	return f.window.tick(caughtUpTo, now, budget)
}

// Drain settles everything that is open, for a flow that will get no more packets. Call it
// once the flow is off its core or the core has stopped, and no device holds a place in its ring.
func (f *Flow) Drain(now int64) {
	f.endStreaks()
	if f.placer != nil {
		f.placer.stop(now)
	}
	f.unconfirmed.dropAll(&f.stats)
	f.window.settleAll(now)
	if f.connection != nil {
		f.numbering.Finish(&f.stats.Stats, now)
	}
	f.window.publish(now)
}
