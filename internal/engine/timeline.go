package engine

import (
	"math"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/st2110"
)

const (
	// agreement is how near RTP time must be to the host's for it to give the index.
	agreement = int64(500 * time.Millisecond)
	// returnWait is how long RTP time may agree, yet trail the head, before the ring starts anew.
	returnWait = int64(5 * time.Second)
	// maxDrift is how many grains an anchored sender may stray from the host's index.
	maxDrift  = 2
	tickNanos = 1e9 / 90000.0
)

// timeline turns timestamps into grain indexes. It steps from the newest picture,
// so that it holds the sender's phase however close that is to half a picture.
type timeline struct {
	frameRate, grainRate grainpool.Rate
	fields               int64 // grains in a frame
	period               int64 // of a grain
	frameTicks           float64

	locked bool
	agrees bool // the index follows RTP time, and is not anchored to the host's clock

	// backlog is how late the picture at backlogIndex was, while pictures are too late to agree.
	backlog, backlogIndex int64
	blockedAt             int64 // since when only the head has kept RTP time from giving the index

	// The newest picture.
	key     key
	index   uint64
	serial  int64
	arrival int64
}

func newTimeline(format st2110.Format) timeline {
	video := grainpool.Video{FrameRate: grainpool.Rate(format.Rate), Interlaced: format.Scan == st2110.Interlaced}
	return timeline{
		frameRate: video.FrameRate, grainRate: video.GrainRate(), period: video.GrainRate().Time(1),
		fields: 1 + oneIf(video.Interlaced), frameTicks: 90000 * float64(format.Rate.Den) / float64(format.Rate.Num),
	}
}

// step is how a picture relates to the newest one.
type step struct {
	grains int64
	ticks  int64
	// continues: its timestamp has advanced about as much as the host's clock.
	continues bool
	// exact: it lies on the same grid. timely: it came just when that distance says.
	exact, timely bool
}

func (t *timeline) stepTo(k key, now int64) step {
	elapsed := int64(float64(now-t.arrival) / tickNanos)
	surprise := int64(int32(k.stamp - t.key.stamp - uint32(elapsed)))
	ticks := elapsed + surprise
	// A second field has its frame's timestamp, or one half a frame later. Taking
	// off a quarter leaves it nearest to its frame either way.
	fields := int64(k.field) - int64(t.key.field)
	frames := math.Round(float64(ticks)/t.frameTicks - float64(fields)/4)
	late := int64(float64(abs(surprise)) * tickNanos)
	s := step{
		grains: int64(frames)*t.fields + fields, ticks: ticks,
		continues: late < agreement+t.period*t.fields,
		exact:     math.Abs(math.Remainder(float64(ticks), t.frameTicks/float64(t.fields))) <= 2.5,
		timely:    late < t.period*3/2,
	}
	if !s.continues && t.agrees && s.grains > 0 {
		// After a stall come the pictures that waited in a queue, and then those of the present.
		s.continues = s.exact && s.grains <= t.fields && surprise < 0 || abs(now-st2110.Time(k.stamp, now)) < agreement
	}
	return s
}

// due is when the first packet of an index is expected.
func (t *timeline) due(index uint64) int64 {
	return t.arrival + t.grainRate.Time(index) - t.grainRate.Time(t.index)
}

// nearest is the index of a picture whose own time is at.
func (t *timeline) nearest(at int64, field uint8) int64 {
	return int64(t.frameRate.Index(at-int64(field)*t.period/2))*t.fields + int64(field)
}

// atLeast is the first index from floor that suits a field: first fields are even.
func (t *timeline) atLeast(floor int64, field uint8) int64 {
	return floor + (floor+int64(field))%t.fields
}

// advance gives an index to the sender's newest picture, which is grains after the
// one before, or the first of a new sender. It may restart the ring.
func (f *Flow) advance(l *leg, k key, grains int64, newSender bool, now int64) uint64 {
	t := &f.clock
	rtpTime := st2110.Time(k.stamp, now)
	limit := agreement
	if !newSender && !t.agrees {
		limit -= agreement / 10 // so that an offset at the limit does not switch to and fro
	}
	agrees, held := abs(now-rtpTime) < limit, int64(t.index)+grains
	if agrees || newSender || !t.agrees || now < rtpTime {
		t.backlog = 0
	} else {
		agrees = t.catchesUp(now-rtpTime, held, k.field)
	}
	if agrees && (newSender || !t.agrees) && f.headIsInTheWay(t.nearest(rtpTime, k.field), now) {
		agrees = false
	} else {
		t.blockedAt = 0
	}
	anew := newSender || agrees != t.agrees

	index := held
	switch {
	case !agrees:
		index = f.anchor(l, k.field, held, anew, now)
	case anew:
		if index = t.nearest(rtpTime, k.field); index+maxDrift < int64(f.next) {
			f.restartRing(now)
		}
	case k.field == 0 && abs(t.grainRate.Time(uint64(held))-rtpTime) > t.period*t.fields*3/4:
		index = t.nearest(rtpTime, 0)
	}
	if !anew && index > held {
		f.stats.Skipped += uint64(index - held)
	}
	index = max(index, 1) // MXL takes a head of 0 to mean no grain
	t.locked, t.agrees, t.key, t.index, t.serial, t.arrival = true, agrees, k, uint64(index), t.serial+grains, now
	f.stats.ClockAgrees, f.stats.ClockOffset, f.stats.Delay = agrees, now-rtpTime, now-t.grainRate.Time(t.index)
	return t.index
}

// headIsInTheWay reports whether to stay on the host's clock a little longer, because RTP
// time is behind the head. It may yet catch up, and to go back would empty the ring.
func (f *Flow) headIsInTheWay(index, now int64) bool {
	t := &f.clock
	if index+maxDrift >= int64(f.next) || f.headIsInTheFuture(now) {
		return false
	}
	if t.blockedAt == 0 {
		t.blockedAt = now
	}
	return now-t.blockedAt < returnWait
}

func (f *Flow) headIsInTheFuture(now int64) bool {
	return int64(f.next) > int64(f.clock.grainRate.Index(now))+maxDrift+f.skewGrains()+f.clock.fields+1
}

// catchesUp tells a backlog from a clock that has moved: its pictures come faster than they were made.
func (t *timeline) catchesUp(offset, index int64, field uint8) bool {
	if t.backlog == 0 {
		t.backlog, t.backlogIndex = offset, index
		return true
	}
	return field != 0 || offset < t.backlog-(index-t.backlogIndex)*t.period/10
}

// anchor keeps the indexes of a sender with a clock of its own consecutive and near the host's.
func (f *Flow) anchor(l *leg, field uint8, held int64, anew bool, now int64) int64 {
	t := &f.clock
	host, slack := int64(t.grainRate.Index(now)), maxDrift+f.skewGrains()
	if f.headIsInTheFuture(now) {
		f.restartRing(now)
		anew = true
	}
	switch {
	case anew, held > host+slack && held > int64(t.index)+t.fields:
		// A start, or a jump ahead in the timestamps.
		return t.atLeast(max(t.nearest(now, field), int64(f.next), 1), field)
	case field != 0 && held == int64(t.index)+1:
		return held // it stays with its first field
	case held > host+slack:
		return held - t.fields // the index is taken, so this picture is dropped
	}
	// Only the later leg has a reason to be behind.
	if leads := f.stats.SkewKnown && (f.stats.Skew > 0) == (l.id == 0); leads || held < host-slack {
		held = max(held, host-maxDrift)
	}
	return t.atLeast(max(held, int64(f.oldest)), field)
}

// skewGrains is how far a picture's arrival moves when the other leg takes over.
func (f *Flow) skewGrains() int64 {
	skew := int64(0)
	if f.stats.SkewKnown {
		skew = min(abs(f.stats.Skew), f.wait)
	} else if f.twoLegs && f.stats.Legs[0].Received > 0 && f.stats.Legs[1].Received > 0 {
		skew = f.wait
	}
	return (skew + f.clock.period/2) / f.clock.period
}

// cadence measures a sender's frame rate from the timestamps of frames that follow each other without loss.
type cadence struct {
	stamp       uint32
	seen        bool
	steps       int   // measured in all
	steady      int   // the latest steps that are equal within a tick
	step, total int64 // the first of those, and their sum
}

// observe returns the step between frames if it contradicts frameTicks, and otherwise 0.
// changed is false while there is no new evidence.
func (c *cadence) observe(stamp uint32, inSequence bool, frameTicks float64) (ticks float64, changed bool) {
	step, measured := int64(int32(stamp-c.stamp)), c.seen && inSequence
	c.stamp, c.seen = stamp, true
	if !measured || step <= 0 {
		return 0, false
	}
	if c.steps++; abs(step-c.step) > 1 {
		c.step, c.steady, c.total = step, 0, 0
	}
	c.steady++
	c.total += step
	expected := float64(c.steady) * frameTicks
	if c.steady < min(4, max(c.steps, 2)) || math.Abs(float64(c.total)-expected) <= 2.5+expected*0.0003 {
		return 0, true
	}
	return float64(c.total) / float64(c.steady), true
}
