package rtp

import (
	"math"
	"time"

	"github.com/ingestd/ingestd/grainpool"
)

const (
	// MaxClockOffset is how near RTP time must be to the host's for it to give the index.
	MaxClockOffset = int64(500 * time.Millisecond)
	// longestBacklog is how long a grain may have waited in a queue. It is less than the 37 s by which UTC trails TAI.
	longestBacklog = int64(30 * time.Second)
	// gridTolerance is the ticks by which senders round their timestamps differently.
	gridTolerance = 2.5
	second        = int64(time.Second)
)

// Key tells one grain of a sender from another.
type Key struct {
	Stamp uint32
	Field uint8
	Valid bool
}

// Clock says how a flow's indexes relate to the host's time.
type Clock struct {
	// ClockAgrees is true while indexes come from RTP time, and are not anchored to the host's clock.
	ClockAgrees bool
	// ClockOffset is the host's time less RTP time, at a grain's first packet.
	ClockOffset int64
	// Delay is from the time of a grain's index to its first packet.
	Delay int64
	// Skipped counts the indexes given up to follow the host's clock.
	Skipped uint64
}

// Timeline turns timestamps into grain indexes. It steps from the newest grain,
// so that it holds the sender's phase however close that is to half a grain.
type Timeline struct {
	// Period is the time of a grain, and FrameTicks that of a frame on the RTP clock.
	Period     int64
	FrameTicks float64
	// Group, if set, keeps the flow in step with others. shown is the offset that they last saw.
	Group *Group
	shown Offset

	clockRate            int64
	tick                 float64 // in nanoseconds
	frameRate, grainRate grainpool.Rate
	fields               int64 // grains in a frame

	// Locked is true once there is a newest grain.
	Locked bool
	Newest struct {
		Key   Key
		Index uint64
		// Serial counts the grains that the sender has sent before it.
		Serial  int64
		Arrival int64
	}
	Clock

	// backlog is how late the grain at backlogIndex was, while grains are too late to agree.
	backlog, backlogIndex int64
	// lateBy is how much later than its sender's best the newest grain came. onPace counts the grains in a row that kept the pace.
	lateBy    int64
	onPace    int
	blockedAt int64 // since when only the head has kept RTP time from giving the index
}

// NewTimeline returns the timeline of a flow whose RTP clock has so many ticks a second. An interlaced one has a grain for each field.
func NewTimeline(clockRate int64, frameRate grainpool.Rate, interlaced bool) Timeline {
	t := Timeline{
		FrameTicks: float64(clockRate) * float64(frameRate.Den) / float64(frameRate.Num),
		clockRate:  clockRate,
		tick:       float64(second) / float64(clockRate),
		frameRate:  frameRate,
		grainRate:  grainpool.Video{FrameRate: frameRate, Interlaced: interlaced}.GrainRate(),
		fields:     1,
	}
	if interlaced {
		t.fields = 2
	}
	t.Period = t.grainRate.Time(1)
	return t
}

// timeOf is the TAI time that a timestamp names. Timestamps wrap, so it is the occurrence closest to near.
func (t *Timeline) timeOf(stamp uint32, near int64) int64 {
	seconds := near / second
	ticks := int64(int32(stamp - uint32(seconds*t.clockRate)))
	nanoseconds := ticks * second / t.clockRate
	if nanoseconds*t.clockRate < ticks*second {
		nanoseconds++ // rounded up, the time has the same timestamp
	}
	return seconds*second + nanoseconds
}

// Fields is the grains in a frame.
func (t *Timeline) Fields() int64 { return t.fields }

func (t *Timeline) framePeriod() int64 { return t.Period * t.fields }

// Step is how a grain relates to the newest one.
type Step struct {
	Grains, Ticks int64
	// Continues: its timestamp has advanced about as much as the host's clock.
	Continues bool
	// Exact: it lies on the same grid. Timely: it came just when that distance says.
	Exact, Timely bool
	// Ahead is how much sooner than that it came. Early: so much sooner that no backlog explains it.
	Ahead int64
	Early bool
}

// StepTo measures a grain that arrives now.
func (t *Timeline) StepTo(key Key, now int64) Step {
	elapsed := int64(float64(now-t.Newest.Arrival) / t.tick)
	surprise := int64(int32(key.Stamp - t.Newest.Key.Stamp - uint32(elapsed)))
	ticks := elapsed + surprise
	// A second field has its frame's timestamp, or one half a frame later. Taking
	// off a quarter leaves it nearest to its frame either way.
	fields := int64(key.Field) - int64(t.Newest.Key.Field)
	frames := math.Round(float64(ticks)/t.FrameTicks - float64(fields)/4)
	late := int64(float64(Abs(surprise)) * t.tick)
	s := Step{
		Grains:    int64(frames)*t.fields + fields,
		Ticks:     ticks,
		Continues: late < MaxClockOffset+t.framePeriod(),
		Exact:     math.Abs(math.Remainder(float64(ticks), t.FrameTicks/float64(t.fields))) <= gridTolerance,
		Timely:    late < t.Period*3/2,
	}
	s.Ahead = t.ahead(s.Grains, now)
	s.Early = s.Ahead-t.lateBy > t.Period*3/2
	if !s.Continues && s.Grains > 0 {
		// After a stall come the grains that waited in a queue, and then those of the present.
		waited := s.Exact && s.Grains <= t.fields && surprise < 0
		fromPresent := s.Ahead - t.lateBy
		if t.ClockAgrees {
			fromPresent = now - t.timeOf(key.Stamp, now)
		}
		s.Continues = waited || Abs(fromPresent) < MaxClockOffset
	}
	return s
}

// ahead is how much sooner a grain comes than its distance from the newest says.
func (t *Timeline) ahead(grains, now int64) int64 { return grains*t.Period - (now - t.Newest.Arrival) }

// MayBeBacklog reports whether the newest grain was anchored to the present, though it may be an old one of a sender on PTP.
func (t *Timeline) MayBeBacklog() bool {
	return !t.ClockAgrees && t.ClockOffset > t.Period/2 && t.ClockOffset < longestBacklog
}

// IsVouchedFor reports whether the newest grain's timestamp agrees with the host's clock, and is not well ahead of it.
func (t *Timeline) IsVouchedFor() bool { return t.ClockAgrees && t.ClockOffset >= -maxDrift*t.Period }

// soonAfter reports whether next may be a later grain of the sender of last.
func (t *Timeline) soonAfter(last, next Key) bool {
	ahead := int64(float64(int32(next.Stamp-last.Stamp)) * t.tick)
	return (ahead > 0 || ahead == 0 && next.Field > last.Field) && ahead < MaxClockOffset+t.framePeriod()
}

// Due is when the first packet of an index is expected.
func (t *Timeline) Due(index uint64) int64 {
	return t.Newest.Arrival + t.grainRate.Time(index) - t.grainRate.Time(t.Newest.Index)
}

// Present is the index of a time on the host's clock.
func (t *Timeline) Present(now int64) uint64 { return t.grainRate.Index(now) }

// HostSteppedBack reports whether the host's clock is now well before the newest grain's arrival.
func (t *Timeline) HostSteppedBack(now int64) bool {
	return t.Locked && now < t.Newest.Arrival-MaxClockOffset
}
