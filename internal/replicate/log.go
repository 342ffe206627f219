package replicate

import (
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	burstOfLines = 10
	lineInterval = 10 * time.Second
)

// throttledLog says each change once, and keeps a flapping peer from filling the log.
type throttledLog struct {
	log          *zap.Logger
	level        zapcore.Level
	said, latest string
	// debt is when the whole burst is allowed again.
	debt time.Time
}

func (l *throttledLog) say(level zapcore.Level, line string) {
	l.level, l.latest = level, line
	l.catchUp()
}

// catchUp logs a line that was held back, so that the last word is true.
func (l *throttledLog) catchUp() {
	if l.latest == l.said {
		return
	}
	if ahead := max(time.Until(l.debt), 0); ahead < burstOfLines*lineInterval {
		l.said, l.debt = l.latest, time.Now().Add(ahead+lineInterval)
		l.log.Log(l.level, l.latest)
	}
}
