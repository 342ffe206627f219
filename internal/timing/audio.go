package timing

import "time"

const (
	second = int64(time.Second)
	// soundOffClock is how far sound may come from its RTP time, and still count as on one clock with it.
	soundOffClock = int64(100 * time.Millisecond)
	// longestPacket is more than a sender puts in a packet, so a longer step of the timestamp is a jump.
	longestPacket = int64(200 * time.Millisecond)
)

// audio measures the time-stamped delay factor of EBU Tech 3337: the spread of arrival less RTP time in each second.
type audio struct {
	summary     *summary
	clockOffset uint32
	sampleRate  int64

	timestamp uint32 // the last packet's

	// The window's first packet gives the RTP time of the others.
	start, startRTPTime int64
	startTimestamp      uint32
	delay               extremes
	isOpen              bool
}

func (a *audio) take(h Header, at Arrival, follows bool) {
	s := a.summary
	timestamp := h.timestamp() - a.clockOffset
	step := a.between(a.timestamp, timestamp)
	switch {
	case follows && step > 0 && step <= longestPacket:
		s.packetTime = max(s.packetTime, step)
	case follows:
		s.withhold(whyJump)
		a.endWindow()
	case max(step, -step) > longestPacket:
		a.endWindow()
	}
	a.timestamp = timestamp
	if !a.isOpen || at.Latest-a.start >= second {
		a.openWindow(timestamp, at.Latest)
	}
	rtpTime := a.startRTPTime + a.between(a.startTimestamp, timestamp)
	s.noteLatency(at, rtpTime, soundOffClock)
	a.delay.add(at.since(rtpTime))
	s.tsdf.add(a.delay.spread())
}

// between is the time from one timestamp to another.
func (a *audio) between(from, to uint32) int64 { return int64(int32(to-from)) * second / a.sampleRate }

func (a *audio) openWindow(timestamp uint32, now int64) {
	seconds := now / second
	a.start = now
	a.startRTPTime = seconds*second + a.between(uint32(seconds*a.sampleRate), timestamp)
	a.startTimestamp = timestamp
	a.delay = extremes{}
	a.isOpen = true
}

func (a *audio) endWindow() { a.isOpen = false }
