package audio

import (
	"math"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rtp"
)

const (
	// firstDelay is how late a sender that has not been heard yet may be, before the head has passed its samples.
	firstDelay = int64(50 * time.Millisecond)
	// lookInterval is how often the offset may change. At one sample each time, that meets a drift of 0.1% or more.
	lookInterval = int64(10 * time.Millisecond)
	// window is the time over which the earliest and latest arrivals are taken.
	window = int64(time.Second)
	// maxDrift is how far a sender with a clock of its own may drift before samples are slipped.
	maxDrift = int64(5 * time.Millisecond)
	// maxStray is how far it may be from the present before it is moved there in one step.
	maxStray = int64(150 * time.Millisecond)
	// stepProof is how long packets must be far from their time before that is a clock's step, and no backlog.
	stepProof = int64(100 * time.Millisecond)
)

// clock turns a sender's positions into indexes. They are equal while it agrees with the host's clock.
// Lateness is a packet's arrival less the time of its position.
type clock struct {
	rate                       grainpool.Rate
	blockSamples, batchSamples int64
	group                      *rtp.Group

	agrees bool
	// slips has the latest offsets, since the later leg's packets need those that the earlier's had.
	slips  [64]slip
	newest int
	// delay is from the time of an index to its latest arrival in the last window or two.
	delay int64

	present, previous extremes
	lookedAt          int64
	// offSince is when packets began to be far from their time, or 0, and firstOffBy is how far the first was.
	offSince, firstOffBy int64
	// settled is the delay of the earliest packets that slipping keeps, if isSettled. owed is the samples still to slip.
	settled, owed int64
	isSettled     bool
}

// slip is the offset of the positions from one on, in samples.
type slip struct {
	from, offset int64
	addsOne      bool
}

// extremes is the least and the greatest lateness since a time.
type extremes struct{ since, least, most int64 }

func newClock(sampleRate int, group *rtp.Group) clock {
	c := clock{rate: grainpool.Rate{Num: int64(sampleRate), Den: 1}, group: group, delay: firstDelay}
	c.blockSamples = c.samplesIn(int64(Block))
	c.batchSamples = c.samplesIn(int64(time.Millisecond))
	return c
}

func (c *clock) samplesAt(tai int64) int64   { return int64(c.rate.Index(tai)) }
func (c *clock) timeOf(position int64) int64 { return c.spanOf(position) }

// samplesIn and spanOf convert a length of time, which may be negative.
func (c *clock) samplesIn(span int64) int64 {
	if span < 0 {
		return -c.samplesAt(-span)
	}
	return c.samplesAt(span)
}

func (c *clock) spanOf(samples int64) int64 {
	if samples < 0 {
		return -c.rate.Time(uint64(-samples))
	}
	return c.rate.Time(uint64(samples))
}

// unwrap is the position of a timestamp that is nearest to a time.
func (c *clock) unwrap(stamp uint32, near int64) int64 {
	present := c.samplesAt(near)
	return present + int64(int32(stamp-uint32(present)))
}

func (c *clock) offset() int64 { return c.slips[c.newest].offset }

func (c *clock) slipAt(position int64) *slip {
	at := c.newest
	for range len(c.slips) - 1 {
		if position >= c.slips[at].from {
			break
		}
		at = (at + len(c.slips) - 1) % len(c.slips)
	}
	return &c.slips[at]
}

func (c *clock) indexOf(position int64) int64 { return position + c.slipAt(position).offset }

// slipsInAt reports whether one sample is to be added before a position.
func (c *clock) slipsInAt(position int64) bool {
	s := c.slipAt(position)
	return s.addsOne && s.from == position
}

// dueAt is when the packet of a position should have come, and indexDueAt is the reverse.
func (c *clock) dueAt(position int64) int64 { return c.timeOf(position+c.offset()) + c.delay }
func (c *clock) indexDueAt(at int64) int64  { return c.samplesAt(at - c.delay) }

// jitter is how much earlier than due packets have come.
func (c *clock) jitter() int64 {
	return max(c.present.most, c.previous.most) - min(c.present.least, c.previous.least)
}

func (c *clock) forget() {
	c.delay = max(c.delay, firstDelay)
	c.group.Hide()
}

// start chooses the offset of a new sender. Indexes below floor are taken, and one within wait of it joins on.
func (c *clock) start(first *placed, floor, wait int64) {
	lateness := first.at - c.timeOf(first.position)
	c.agrees = rtp.Abs(lateness) < rtp.MaxClockOffset
	shared, found := c.group.Leader(lateness, first.at)
	if !found && !c.agrees {
		shared, found = c.group.Peer(lateness, first.at)
	}
	var offset int64
	switch {
	case found:
		offset = c.samplesIn(shared.Whole)
		c.agrees = c.agrees && offset == 0
	case !c.agrees:
		offset = c.anchor(lateness, floor-first.position, wait)
	}
	c.slips[c.newest] = slip{from: math.MinInt64, offset: offset}
	c.restartWindows(lateness, first.at)
}

// anchor is the offset that puts a sender at the present, and is least at the lowest.
func (c *clock) anchor(lateness, least, wait int64) int64 {
	if c.spanOf(least)-lateness > maxStray {
		least = math.MinInt32 * c.rate.Num // the head is in the future, and must wait
	}
	pictureRate, hasVideo := c.group.PictureRate()
	if hasVideo {
		// The video can then take this offset when it starts.
		whole := rtp.WholeFrames(lateness, pictureRate)
		for c.samplesIn(whole) < least {
			whole = rtp.WholeFrames(whole+pictureRate.Time(1), pictureRate)
		}
		return c.samplesIn(whole)
	}
	if offset := c.samplesIn(lateness); offset > least+c.samplesIn(min(wait, maxStray/2)) {
		return offset
	}
	return least
}

func (c *clock) restartWindows(lateness, now int64) {
	c.present = extremes{now, lateness, lateness}
	c.previous = c.present
	c.delay = lateness - c.spanOf(c.offset())
	c.lookedAt = now
	c.offSince = 0
	c.isSettled = false
	c.owed = 0
}

// observe times the sender's furthest packet. It returns by how much the offset changes there, and whether that was considered.
func (c *clock) observe(p *placed) (slipped int64, looked bool) {
	lateness := p.at - c.timeOf(p.position)
	offBy := c.offBy(lateness)
	if rtp.Abs(offBy) > rtp.MaxClockOffset {
		return c.awaitStep(p, lateness, offBy), false
	}
	c.offSince = 0
	c.present.least = min(c.present.least, lateness)
	c.present.most = max(c.present.most, lateness)
	if looked = rtp.Abs(p.at-c.lookedAt) >= lookInterval; looked {
		c.lookedAt = p.at
		slipped = c.look(p, lateness)
	}
	c.delay = max(c.present.most, c.previous.most) - c.spanOf(c.offset())
	return slipped, looked
}

// offBy is how much later a packet is than the earliest have been.
func (c *clock) offBy(lateness int64) int64 { return lateness - min(c.present.least, c.previous.least) }

// awaitStep tells a clock that has stepped from a backlog, whose packets come faster than they were made.
func (c *clock) awaitStep(p *placed, lateness, offBy int64) (slipped int64) {
	if c.offSince == 0 || rtp.Abs(offBy-c.firstOffBy) > stepProof/2 {
		c.offSince = p.at
		c.firstOffBy = offBy
	}
	if offBy > 0 && rtp.Abs(p.at-c.offSince) < stepProof {
		return 0
	}
	return c.move(p, lateness)
}

// move gives the sender the offset that it would get if it began now.
func (c *clock) move(p *placed, lateness int64) (slipped int64) {
	c.agrees = rtp.Abs(lateness) < rtp.MaxClockOffset
	offset := int64(0)
	if !c.agrees {
		offset = c.anchor(lateness, c.samplesIn(lateness-window), 0)
	}
	slipped = c.slipTo(p.position, offset)
	c.restartWindows(lateness, p.at)
	return slipped
}

// look follows the group, or else keeps the sender near the present.
func (c *clock) look(p *placed, lateness int64) (slipped int64) {
	earliest := c.present.least
	windowEnds := rtp.Abs(p.at-c.present.since) >= window
	if windowEnds {
		c.previous = c.present
		c.present = extremes{p.at, lateness, lateness}
	}
	if shared, found := c.group.Leader(lateness, p.at); found {
		offset := c.samplesIn(shared.Whole)
		c.agrees = offset == 0 && rtp.Abs(earliest) < rtp.MaxClockOffset
		c.isSettled = false
		c.owed = 0
		return c.slipTo(p.position, offset)
	}
	if windowEnds && c.mustMove(earliest) {
		return c.move(p, earliest)
	}
	if windowEnds && !c.agrees {
		c.weighDrift(earliest - c.spanOf(c.offset()))
	}
	step := max(-1, min(c.owed, 1))
	c.owed -= step
	return c.slipTo(p.position, c.offset()+step)
}

func (c *clock) mustMove(lateness int64) bool {
	if c.agrees {
		return rtp.Abs(lateness) >= rtp.MaxClockOffset
	}
	// The margin keeps an offset at the limit from switching to and fro.
	agreesAgain := rtp.Abs(lateness) < rtp.MaxClockOffset-rtp.MaxClockOffset/10
	delay := lateness - c.spanOf(c.offset())
	if c.isSettled {
		delay -= c.settled
	}
	return agreesAgain || rtp.Abs(delay) > maxStray
}

// weighDrift sets how much to slip in the next window, from the delay of the last one's earliest packet.
func (c *clock) weighDrift(delay int64) {
	if !c.isSettled {
		c.isSettled = true
		c.settled = delay
	}
	drift := delay - c.settled
	c.owed = c.samplesIn(drift - max(-maxDrift, min(drift, maxDrift)))
}

func (c *clock) slipTo(position, offset int64) (slipped int64) {
	if slipped = offset - c.offset(); slipped != 0 {
		c.newest = (c.newest + 1) % len(c.slips)
		c.slips[c.newest] = slip{from: position, offset: offset, addsOne: slipped == 1}
	}
	return slipped
}
