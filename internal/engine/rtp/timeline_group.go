package rtp

// keepsFrame is how far from a whole frame, in tenths of one, an offset may be before it is rounded anew.
// It is over half, so that a timestamp between two frames does not go to and fro.
const keepsFrame = 6

// followGroup gives a grain the index that the offset of a flow before it in its group says.
func (t *Timeline) followGroup(a Arrival, rtpTime, consecutive int64, agrees bool) (index int64, follows bool) {
	offset, found := t.Group.Leader(a.At-rtpTime, a.At)
	if !found || agrees && offset.Whole == 0 {
		return 0, false
	}
	at := rtpTime + offset.Exact
	frameTime := t.frameRate.Time(uint64(consecutive / t.fields))
	off := at - int64(a.Key.Field)*t.Period/2 - frameTime
	if !a.NewSender && Abs(off) < t.framePeriod()*keepsFrame/10 {
		return consecutive, true
	}
	return t.nearest(at, a.Key.Field), true
}

// joinGroup gives a new sender the offset that the rest of its group has, if that suits the ring.
func (t *Timeline) joinGroup(a Arrival, rtpTime int64) (index int64, joins bool) {
	offset, found := t.Group.Peer(a.At-rtpTime, a.At)
	if !found {
		return 0, false
	}
	index = t.nearest(rtpTime+offset.Exact, a.Key.Field)
	return index, index >= a.Next && Abs(index-int64(t.Present(a.At))) <= maxDrift
}

// showGroup offers the group the offset of the newest grain.
func (t *Timeline) showGroup(rtpTime int64) {
	if t.Group == nil || t.Newest.Key.Field != 0 {
		return // a second field may have either of two timestamps
	}
	t.shown.Exact = t.grainRate.Time(t.Newest.Index) - rtpTime
	if t.ClockAgrees {
		t.shown.Whole = 0
	} else if Abs(t.shown.Exact-t.shown.Whole) > t.framePeriod()*keepsFrame/10 {
		t.shown.Whole = WholeFrames(t.shown.Exact, t.frameRate)
	}
	t.Group.Show(t.shown, t.ClockOffset, t.Newest.Arrival)
}
