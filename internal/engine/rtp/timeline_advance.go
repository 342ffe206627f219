package rtp

import "time"

const (
	// returnWait is how long RTP time may agree, yet trail the head, before the ring starts anew.
	returnWait = int64(5 * time.Second)
	// maxDrift is how many grains an anchored sender may stray from the host's index.
	maxDrift = 2
)

// Arrival is a sender's newest grain, and the flow that it finds.
type Arrival struct {
	Key Key
	At  int64
	// Grains is its distance from the grain before, unless it is the first of a NewSender.
	Grains    int64
	NewSender bool

	// The ring's indexes below Oldest are settled, and those below Next are claimed.
	Oldest, Next int64
	// SkewGrains is how far a grain's arrival moves when the other leg takes over.
	SkewGrains int64
	// OnLeadingLeg is true if it came on the earlier of two legs.
	OnLeadingLeg bool
}

// Advance gives a grain its index. With restart, the ring's head lies
// in the future, and the ring must start anew before that index is used.
func (t *Timeline) Advance(a Arrival) (index uint64, restart bool) {
	rtpTime := t.timeOf(a.Key.Stamp, a.At)
	consecutive := int64(t.Newest.Index) + a.Grains
	agrees := t.decideAgreement(a, rtpTime, consecutive)
	anew := a.NewSender || agrees != t.ClockAgrees

	chosen := consecutive
	shared, shares := t.followGroup(a, rtpTime, consecutive, agrees)
	if !shares && anew && !agrees {
		shared, shares = t.joinGroup(a, rtpTime)
	}
	switch {
	case shares:
		agrees = false
		chosen = shared
		restart = chosen+maxDrift < a.Next && t.HeadIsInTheFuture(a)
	case !agrees:
		chosen, restart = t.anchor(a, consecutive, anew)
	case anew:
		chosen = t.nearest(rtpTime, a.Key.Field)
		restart = chosen+maxDrift < a.Next
	case a.Key.Field == 0 && Abs(t.grainRate.Time(uint64(consecutive))-rtpTime) > t.framePeriod()*3/4:
		chosen = t.nearest(rtpTime, 0)
	}
	if anew {
		t.backlog = 0
	}
	if !anew && chosen > consecutive {
		t.Skipped += uint64(chosen - consecutive)
	}
	index = uint64(max(chosen, 1)) // MXL takes a head of 0 to mean no grain

	t.trackLateness(a, agrees, rtpTime)
	t.Locked = true
	t.Newest.Key = a.Key
	t.Newest.Index = index
	t.Newest.Serial += a.Grains
	t.Newest.Arrival = a.At
	t.ClockAgrees = agrees
	t.ClockOffset = a.At - rtpTime
	t.Delay = a.At - t.grainRate.Time(index)
	t.showGroup(rtpTime)
	return index, restart
}

// trackLateness keeps count of how far the stream may jump ahead when a backlog ends.
func (t *Timeline) trackLateness(a Arrival, agrees bool, rtpTime int64) {
	ahead := t.ahead(a.Grains, a.At)
	t.onPace++
	if a.NewSender || Abs(ahead) >= t.Period/4 {
		t.onPace = 0
	}
	switch {
	case a.NewSender && agrees:
		t.lateBy = max(0, a.At-rtpTime)
	case a.NewSender, t.onPace >= 2:
		t.lateBy = 0
	default:
		t.lateBy = max(0, t.lateBy-ahead)
	}
}

// decideAgreement says whether RTP time gives a grain's index.
func (t *Timeline) decideAgreement(a Arrival, rtpTime, consecutive int64) bool {
	agreed := t.ClockAgrees && !a.NewSender
	limit := MaxClockOffset
	if !a.NewSender && !t.ClockAgrees {
		limit -= MaxClockOffset / 10 // so that an offset at the limit does not switch to and fro
	}
	agrees := Abs(a.At-rtpTime) < limit
	if agreed && !agrees && a.At >= rtpTime {
		agrees = t.catchesUp(a.At-rtpTime, consecutive, a.Key.Field)
	} else if agreed || a.NewSender {
		t.backlog = 0
	}
	if agrees && !agreed && t.headIsInTheWay(a, t.nearest(rtpTime, a.Key.Field)) {
		return false
	}
	t.blockedAt = 0
	return agrees
}

// catchesUp tells a backlog from a clock that has moved: its grains come faster than they were made.
func (t *Timeline) catchesUp(offset, index int64, field uint8) bool {
	if t.backlog == 0 {
		t.backlog = offset
		t.backlogIndex = index
		return true
	}
	return field != 0 || offset < t.backlog-(index-t.backlogIndex)*t.Period/10
}

// headIsInTheWay reports whether to stay on the host's clock a little longer, because RTP
// time is behind the head. It may yet catch up, and to go back would empty the ring.
func (t *Timeline) headIsInTheWay(a Arrival, index int64) bool {
	if index+maxDrift >= a.Next || t.HeadIsInTheFuture(a) {
		return false
	}
	if t.blockedAt == 0 {
		t.blockedAt = a.At
	}
	return a.At-t.blockedAt < returnWait
}

// HeadIsInTheFuture reports whether the ring has slots claimed well beyond the host's present.
func (t *Timeline) HeadIsInTheFuture(a Arrival) bool {
	return a.Next > int64(t.grainRate.Index(a.At))+maxDrift+a.SkewGrains+t.fields+1
}

// anchor keeps the indexes of a sender with a clock of its own consecutive and near the host's.
func (t *Timeline) anchor(a Arrival, consecutive int64, anew bool) (index int64, restart bool) {
	field := a.Key.Field
	host := int64(t.grainRate.Index(a.At))
	slack := maxDrift + a.SkewGrains
	newest := int64(t.Newest.Index)
	switch {
	case t.HeadIsInTheFuture(a):
		return t.atLeast(max(t.nearest(a.At, field), 1), field), true
	case anew, consecutive > host+slack && consecutive > newest+t.fields:
		// A start, or a jump ahead in the timestamps.
		return t.atLeast(max(t.nearest(a.At, field), a.Next, 1), field), false
	case field != 0 && consecutive == newest+1:
		return consecutive, false // it stays with its first field
	case consecutive > host+slack:
		return consecutive - t.fields, false // the index is taken, so this grain is dropped
	}
	// Only the later leg has a reason to be behind.
	floor := host - slack
	if a.OnLeadingLeg {
		floor = host - maxDrift
	}
	// Drift takes one grain at a time. After a sudden delay, grains keep their indexes while they catch up.
	delayed := consecutive < floor-t.fields && a.Grains <= t.fields || consecutive < floor && t.backlog != 0
	if delayed && t.catchesUp(a.At-t.grainRate.Time(uint64(consecutive)), consecutive, field) {
		return consecutive, false
	}
	t.backlog = 0
	if consecutive < floor {
		consecutive = host - maxDrift
	}
	return t.atLeast(max(consecutive, a.Oldest), field), false
}

// nearest is the index of a grain whose own time is at.
func (t *Timeline) nearest(at int64, field uint8) int64 {
	return int64(t.frameRate.Index(at-int64(field)*t.Period/2))*t.fields + int64(field)
}

// atLeast is the first index from floor that suits a field: first fields are even.
func (t *Timeline) atLeast(floor int64, field uint8) int64 {
	return floor + (floor+int64(field))%t.fields
}
