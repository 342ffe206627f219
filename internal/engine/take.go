package engine

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rtp"
)

const (
	// SilenceWait is how long a take waits for a source that does not come.
	SilenceWait = 500 * time.Millisecond
	// LongestCut is how long after its cut a gate is done, whatever the sources do.
	LongestCut = time.Second
	// cutLead is the least time from the choice of a cut to the first packet that it concerns.
	cutLead = int64(15 * time.Millisecond)
)

// The stages of a gate.
const (
	showing  = iota // the old connection has the flow
	released        // no core touches the flow
	swapped         // the new connection has the flow
	done
)

// Gate cuts a flow from one connection to the next, between two frames.
//
// Until Cut, the old source goes on, and the new one is only listened to. Then the old source's packets are
// dropped from the cut on (take_outgoing.go), and the new one's before it (take_incoming.go). Those that come while
// the old source is still finishing wait in a queue. The two sides may be on different cores, and share only atomics.
//
// A gate only makes a switch clean. That no picture is mixed rests on the flow, which forgets its sender as it swaps.
type Gate struct {
	config GateConfig
	out    outgoing
	in     incoming

	stage atomic.Int32
	// hurry is set when the new source cannot wait for the old any longer.
	hurry atomic.Bool
}

// GateConfig describes one flow's take.
type GateConfig struct {
	From, To Assignment
	// Grid is the rate of the frames between which to cut. It is zero for sound without pictures.
	Grid grainpool.Rate
	// BytesPerSecond is what all the legs of the new source bring.
	BytesPerSecond float64
	// Leader, if set, is the gate in the same take whose flow gives this one's group its offset.
	Leader *Gate
}

// NewGate returns a gate, which takes effect when it is assigned. The old connection must have the flow by then.
func NewGate(config GateConfig) *Gate {
	g := &Gate{config: config}
	g.out.gate = g
	g.in.gate = g
	g.in.approach = config.To.newApproach()
	for id := range config.To.Inputs {
		g.in.legs[id] = config.To.routeTo(id)
	}
	return g
}

// IsReady reports whether nothing is gained by waiting: the new source has been heard, or there is none, or the old one is silent.
func (g *Gate) IsReady() bool {
	return g.in.isHeard.Load() || len(g.config.To.Inputs) == 0 || g.out.isSilent.Load()
}

// IsDone reports whether the flow has the new connection, and needs the gate no more.
func (g *Gate) IsDone() bool { return g.stage.Load() == done }

// CutAt is the TAI time of the cut, or 0 before it is chosen. Call it on the goroutine that called Cut.
func (g *Gate) CutAt() int64 { return max(g.in.cut, g.out.cut) }

// ChangesCores reports whether the flow passes to another core at the cut, from when on no request may touch it.
func (g *Gate) ChangesCores() bool { return g.config.From.Core != g.config.To.Core }

// ClaimQueue claims the memory for the packets that will have to wait, by what has been heard of both sources. Call it before Cut.
func (g *Gate) ClaimQueue() { g.in.claimQueue() }

// Cut has some gates, which are assigned, cut at the frame that is nearest to a TAI time,
// or else at the first that is still possible for them all. After an error, some may have their cut.
func Cut(cores []*Core, gates []*Gate, at int64) error {
	outs := make([][]*outgoing, len(cores))
	ins := make([][]*incoming, len(cores))
	for _, g := range gates {
		from, to := g.config.From.Core, g.config.To.Core
		outs[from] = append(outs[from], &g.out)
		ins[to] = append(ins[to], &g.in)
	}
	// The first core chooses. The others have half the lead to hear of it, and choose a later frame if that was too short.
	lead := cutLead
	for i, c := range cores {
		if len(outs[i])+len(ins[i]) == 0 {
			continue
		}
		err := c.Do(func() {
			at = firstPossible(gates, at, c.stats.Now+lead)
			for _, o := range outs[i] {
				o.cutAt(o.gate.nearest(at))
			}
			for _, in := range ins[i] {
				in.cutAt(in.gate.nearest(at), c.stats.Now)
			}
		})
		if err != nil {
			return err
		}
		lead = cutLead / 3
	}
	return nil
}

// firstPossible is a time from at on, at whose nearest frame no source of some gates has begun by soonest.
func firstPossible(gates []*Gate, at, soonest int64) int64 {
	for _, g := range gates {
		early := min(g.out.delay.Load(), g.in.delay.Load(), 0)
		floor := soonest - max(early, -rtp.MaxClockOffset)
		if g.nearest(at) >= floor {
			continue
		}
		at = g.nearest(floor)
		if grid := g.config.Grid; at < floor {
			at = grid.Time(grid.Index(at) + 1)
		}
	}
	return at
}

// nearest is the time of the frame that MXL's rounding gives for a time.
func (g *Gate) nearest(at int64) int64 {
	grid := g.config.Grid
	if grid.Num == 0 {
		return at
	}
	return grid.Time(grid.Index(at))
}

// gates has the sides of the gates that are on one core.
type gates struct {
	outgoing []*outgoing
	incoming []*incoming
	// isFeeding is true while a queue has packets for its flow.
	isFeeding bool
}

func (s *gates) add(g *Gate, self int) {
	if g.config.From.Core == self {
		s.outgoing = append(s.outgoing, &g.out)
	}
	if g.config.To.Core == self {
		s.incoming = append(s.incoming, &g.in)
	}
}

func (s *gates) count() int { return len(s.outgoing) + len(s.incoming) }

// serveGates runs at the end of each poll of a core that has gates. Their flows are on no list of the core's, so it ticks them.
func (c *Core) serveGates(caughtUpTo, now int64, ticks bool) {
	for _, o := range c.gates.outgoing {
		o.serve(c, caughtUpTo, now, ticks)
	}
	spare := feedStep
	c.gates.isFeeding = false
	for _, in := range c.gates.incoming {
		spare = in.serve(c, caughtUpTo, now, ticks, spare)
		c.gates.isFeeding = c.gates.isFeeding || in.isFeeding && !in.queue.isEmpty()
	}
}

// never is the deadline of what has none.
const never = math.MaxInt64
