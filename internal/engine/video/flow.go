package video

import (
	"errors"
	"math"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const clockRate = 90000

// FlowConfig is what the engine needs to know about a flow.
type FlowConfig struct {
	Permit *unmanaged.Permit
	Format st2110.Format
	Legs   []sdp.Leg
	Layout *pixels.Layout
	Writer *grainpool.Writer
	Grains int
	// SliceRows is the rows in each commit.
	SliceRows  int
	Conceal    bool
	MaxConceal time.Duration
	MaxSkew    time.Duration
	// MaxFrame is the longest frame that the flow's ports deliver.
	MaxFrame int
	// Plan, if set, has the device write payloads into the slots. The flow must be
	// raw, progressive or interlaced, not concealed, and alone on its one queue.
	Plan *rx.BufferPlan
}

// Flow assembles the packets of one stream into grains. All its memory is
// claimed by NewFlow. Once assigned to a core, only that core may touch it.
type Flow struct {
	geometry geometry
	rows     rowNumbering
	painter  painter
	window   window
	placer   *placer // nil on the direct path

	legs        []Leg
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
		geometry:    newGeometry(format.Scan, raster),
		timeline:    rtp.NewTimeline(clockRate, grainpool.Rate(format.Rate), format.Scan == st2110.Interlaced),
		legs:        make([]Leg, len(config.Legs)),
		unconfirmed: newUnconfirmed(config.MaxFrame),
	}
	fitsRing := len(config.Writer.Payload(0)) == f.geometry.rows*config.Layout.Stride
	if len(f.legs) < 1 || len(f.legs) > 2 || config.SliceRows < 1 || !fitsRing {
		return nil, errors.New("the flow's legs, slices or ring do not fit its format")
	}
	f.rows.geometry = &f.geometry
	f.painter = newPainter(&f.geometry, config)
	f.window = newWindow(f, config)
	f.history = newHistory(&f.window)
	if config.Plan != nil {
		f.placer = newPlacer(f, config)
	}
	var legs []*rtp.Leg
	for i, described := range config.Legs {
		l := &f.legs[i]
		*l = Leg{Leg: rtp.NewLeg(i, described), flow: f, streak: streak{flow: f, leg: l}}
		legs = append(legs, &l.Leg)
	}
	f.numbering = numbering{Arrivals: rtp.NewArrivals(legs, f.window.wait), groups: f.geometry.groups}
	if len(legs) == 2 {
		f.stats.LegPatience = f.window.wait + f.timeline.Period
	}
	return f, nil
}

// Leg returns leg 0 or 1.
func (f *Flow) Leg(id int) *Leg { return &f.legs[id] }

// Places reports whether the flow plans the buffers of its queue.
func (f *Flow) Places() bool { return f.placer != nil }

// tick settles what was overdue at caughtUpTo. It conceals at most
// budget pixel groups, and reports whether work is left for the next poll.
func (f *Flow) tick(caughtUpTo, now int64, budget int32) (busy bool) {
	f.endStreaks()
	if f.timeline.HostSteppedBack(now) {
		f.window.settleAll(now) // no deadline would come
		f.timeline.Locked = false
	}
	f.numbering.Tick(&f.stats.Stats, now)
	f.unconfirmed.expire(&f.stats, f.timeline.Period+f.window.wait, now)
	return f.window.tick(caughtUpTo, now, budget)
}

// Drain settles everything that is open, for a flow that will get no more packets. Call it
// once the flow is off its core or the core has stopped, and no device holds a place in its ring.
func (f *Flow) Drain(now int64) {
	f.endStreaks()
	if f.placer != nil {
		f.placer.stop(now)
	}
	f.unconfirmed.expire(&f.stats, 0, math.MaxInt64)
	f.window.settleAll(now)
	f.numbering.Finish(&f.stats.Stats, now)
	f.window.publish(now)
}
