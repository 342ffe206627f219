package engine

import (
	"sync/atomic"
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/st2110"
)

const (
	// feedStep is how many more packets a poll takes out of its gates' queues than it has put in.
	feedStep = rx.BurstSize
	// A queue has room for the time by which the old source is later, and for queueMargin, within these sizes.
	queueMargin                 = int64(10 * time.Millisecond)
	smallestQueue, largestQueue = 1 << 20, 64 << 20
	// followerMargin is how far its leader may move a source that is not on the host's clock.
	followerMargin = int64(100 * time.Millisecond)
)

// incoming is a gate's side for the new source.
type incoming struct {
	gate     *Gate
	legs     [2]*route
	approach rtp.Approach
	cut      int64 // 0 until it is chosen

	queue packetQueue
	// added counts the packets that were queued in this poll.
	added int
	// isFeeding is true once the flow may have the queue's packets.
	isFeeding bool
	// locks is the count of senders that the flow had followed at the swap.
	locks uint64
	// Which legs have brought a packet, and which one from the cut on.
	present, passed [2]bool

	isHeard atomic.Bool
	delay   atomic.Int64 // from the time of an index to its first packet
}

func (in *incoming) hasFlow() bool { return in.gate.stage.Load() >= swapped }

func (in *incoming) claimQueue() {
	g := in.gate
	if len(g.config.To.Inputs) == 0 {
		return
	}
	wait := max(0, g.out.delay.Load()+g.out.skew.Load()-in.delay.Load()) + queueMargin
	if g.config.Leader != nil {
		wait += 2 * followerMargin
	}
	size := 2 * g.config.BytesPerSecond * time.Duration(wait).Seconds() // only half is filled before the gate hurries
	in.queue = newPacketQueue(int(min(max(size, smallestQueue), largestQueue)))
}

func (in *incoming) cutAt(cut, now int64) {
	in.cut = cut
	in.approach.Aim(now)
}

// awaitsLeader reports whether the source's place in the ring depends on a flow that has yet to swap.
func (in *incoming) awaitsLeader() bool {
	return !in.isFeeding && in.gate.config.Leader != nil && !in.approach.Agrees()
}

// admits reports whether the flow is to get a packet now.
func (in *incoming) admits(r *route, d *st2110.Datagram, now int64) bool {
	key := r.keyOf(d, now)
	if !key.Valid {
		return in.isCaughtUp()
	}
	in.present[r.leg.ID] = true
	if in.cut == 0 {
		in.hear(r, key, now)
		r.overhear(d, now)
		return false
	}
	border := in.cut
	if in.awaitsLeader() {
		border -= followerMargin
	}
	if !in.approach.IsFrom(border, key, now) {
		r.overhear(d, now)
		return false
	}
	if in.isCaughtUp() {
		in.passed[r.leg.ID] = true
		return true
	}
	in.queue.add(queued{at: now, source: d.Source, leg: uint8(r.leg.ID)}, d.Payload)
	in.added++
	return false
}

func (in *incoming) hear(r *route, key rtp.Key, now int64) {
	in.approach.Hear(r.leg.ID, key, now)
	if in.approach.Heard && in.delay.Load() != in.approach.Delay() {
		in.delay.Store(in.approach.Delay())
	}
	if in.approach.Heard && !in.isHeard.Load() {
		in.isHeard.Store(true)
	}
}

func (in *incoming) isCaughtUp() bool { return in.isFeeding && in.queue.isEmpty() }

// serve swaps once the old source has finished, and then empties the queue. It returns what is left of the spare packets.
func (in *incoming) serve(c *Core, caughtUpTo, now int64, ticks bool, spare int) int {
	g := in.gate
	added := in.added
	in.added = 0
	if in.cut == 0 {
		return spare
	}
	isPressed := caughtUpTo >= in.cut+int64(LongestCut) || in.queue.isHalfFull()
	switch g.stage.Load() {
	case showing:
		g.hurry.Store(isPressed)
		return spare
	case released:
		c.attach(&g.config.To.Connection, now)
		in.locks = g.config.To.locks()
		g.stage.Store(swapped)
	}
	if !in.isFeeding && (!in.awaitsLeader() || g.config.Leader.IsDone() || isPressed) {
		if in.awaitsLeader() {
			in.approach.Aim(now)
		}
		in.isFeeding = true
	}
	if !in.isFeeding {
		return spare
	}
	spare = min(spare, in.feed(c, added+spare))
	if !in.queue.isEmpty() {
		return spare
	}

	in.follow(c, caughtUpTo, now, ticks)
	return spare
}

// follow sees the flow through its first frames, until every leg has passed the cut.
func (in *incoming) follow(c *Core, caughtUpTo, now int64, ticks bool) {
	to := &in.gate.config.To.Connection
	isLate := caughtUpTo >= in.cut+min(in.approach.Delay()+int64(SilenceWait), int64(LongestCut))
	isExpected := in.present != [2]bool{} && !isLate
	hasBegun := to.locks() != in.locks
	if isExpected && !hasBegun {
		return // the deadlines are still the old source's, and the new one may be later
	}
	if ticks {
		c.tickOne(to, caughtUpTo, now)
	}
	if isExpected && in.passed == in.present || !isExpected && caughtUpTo >= in.cut {
		in.gate.stage.Store(done)
	}
}

// feed gives the flow some queued packets, each with the time at which it came. It returns how many more it might have given.
func (in *incoming) feed(c *Core, most int) (left int) {
	for left = most; left > 0 && !in.queue.isEmpty(); left-- {
		packet, payload := in.queue.take()
		d := st2110.Datagram{Source: packet.source, Payload: payload}
		r := in.legs[packet.leg]
		if in.approach.IsFrom(in.cut, r.keyOf(&d, packet.at), packet.at) {
			in.passed[packet.leg] = true
			c.deliver(r, &d, packet.at)
		} else {
			r.overhear(&d, packet.at)
		}
	}
	return left
}
