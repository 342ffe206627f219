package cat

import "time"

const (
	// A player that is behind the ring gets a trial, and must then be on course to catch up within so many more.
	trialTime     = time.Second
	trialsAllowed = 10
	// slowTime is how long a player that failed its trial gets no other.
	slowTime = 5 * time.Second
)

// chase judges a player that is behind the ring. Stand-ins keep its stream in time,
// but one that takes them no faster than they come would never see the flow again.
type chase struct {
	trialStart time.Time
	startLag   uint64
	slowUntil  time.Time
}

func (c *chase) end() { c.trialStart = time.Time{} }

func (c *chase) isHopeless(lag uint64) bool {
	now := time.Now()
	isJudged := !c.trialStart.IsZero() && now.Sub(c.trialStart) >= trialTime
	gained := c.startLag - min(c.startLag, lag)
	switch {
	case now.Before(c.slowUntil), isJudged && gained*trialsAllowed < lag:
		c.slowUntil = now.Add(slowTime)
		c.end()
		return true
	case isJudged, c.trialStart.IsZero():
		c.trialStart = now
		c.startLag = lag
	}
	return false
}
