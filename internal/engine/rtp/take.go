package rtp

import "github.com/ingestd/ingestd/grainpool"

// Approach listens to a source that a flow is about to take, and foretells which of its packets belong before a cut.
type Approach struct {
	timeline Timeline
	isAudio  bool
	last     [2]Key // on each leg

	// Heard is true once a frame has been seen to begin.
	Heard bool
	// anchor is the RTP time of the frame that came soonest, and lateness is its arrival less that.
	anchor, lateness int64
	isAnchored       bool
	// offset is what the flow will add to RTP time.
	offset int64
}

// NewApproach returns the approach to a flow with a timeline. It takes only the rates and the group of that.
func NewApproach(t *Timeline) Approach {
	a := Approach{timeline: NewTimeline(t.clockRate, t.frameRate, t.fields == 2)}
	a.timeline.Group = t.Group
	return a
}

// NewAudioApproach returns the approach to an audio flow, whose frames are its samples.
func NewAudioApproach(sampleRate int, group *Group) Approach {
	rate := grainpool.Rate{Num: int64(sampleRate), Den: 1}
	a := Approach{timeline: NewTimeline(rate.Num, rate, false), isAudio: true}
	a.timeline.Group = group
	return a
}

// Hear takes a packet that comes before the cut is chosen.
func (a *Approach) Hear(leg int, key Key, now int64) {
	last := a.last[leg]
	if key.Field != 0 || key == last {
		return
	}
	a.last[leg] = key
	if !last.Valid || !a.timeline.soonAfter(last, key) {
		return // it may be the middle of a frame, or a stray
	}
	later := now - a.timeline.timeOf(key.Stamp, now) - a.lateness
	if !a.Heard || later < 0 || later > MaxClockOffset {
		a.anchorAt(key, now)
	}
	a.Heard = true
}

func (a *Approach) anchorAt(key Key, now int64) {
	a.isAnchored = true
	a.anchor = a.timeline.timeOf(key.Stamp, now)
	a.lateness = now - a.anchor
	a.Aim(now)
}

// Aim works out again where the flow will put the source's frames. That can depend on the rest of its group.
func (a *Approach) Aim(now int64) {
	if !a.isAnchored {
		return
	}
	rate := a.timeline.frameRate
	a.offset = rate.Time(rate.Index(a.anchor+a.roughOffset(now))) - a.anchor
}

// roughOffset follows the choices that Timeline.Advance, and the clock of an audio flow, make for a new sender.
func (a *Approach) roughOffset(now int64) int64 {
	group, frame := a.timeline.Group, a.timeline.framePeriod()
	shared, found := group.Leader(a.lateness, now)
	if a.Agrees() && shared.Whole == 0 {
		return 0
	}
	if !found {
		shared, found = group.Peer(a.lateness, now)
	}
	if found && a.isAudio {
		return shared.Whole
	}
	if found {
		return shared.Exact
	}
	// A frame that comes before its time gets the first index that is free, which is that of the cut.
	if group != nil {
		old, sameClock := group.shareWith(group, a.lateness, now)
		if delay := a.lateness - old.Exact; sameClock && delay > -maxDrift*frame && delay < frame*2/5 {
			return old.Exact
		}
	}
	return a.lateness + frame/4
}

// Agrees reports whether the source is on the host's clock.
func (a *Approach) Agrees() bool { return Abs(a.lateness) < MaxClockOffset }

// Delay is from the time of an index to the source's first packet for it.
func (a *Approach) Delay() int64 { return a.lateness - a.offset }

// IsFrom reports whether a packet belongs to the frame that is nearest to a time, or to a later one.
func (a *Approach) IsFrom(cut int64, key Key, now int64) bool {
	if !a.isAnchored && key.Field == 0 {
		a.anchorAt(key, now) // a sender may be told to start at the time of the cut
	}
	t := &a.timeline
	// The second field before the cut is stamped half a frame before it, or a whole one.
	border := t.frameRate.Time(t.frameRate.Index(cut)) - t.framePeriod()/4
	return a.isAnchored && t.timeOf(key.Stamp, now-a.lateness)+a.offset >= border
}

// EndsBefore reports whether a packet of the sender that is followed is for an index before that of a time.
func (t *Timeline) EndsBefore(cut int64, key Key, now int64) bool {
	step := t.StepTo(key, now)
	return t.Locked && step.Continues && int64(t.Newest.Index)+step.Grains < int64(t.Present(cut))
}
