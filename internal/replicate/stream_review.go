package replicate

import (
	"errors"
	"time"

	"github.com/ingestd/ingestd/grainpool"
)

const (
	// maxReviewed is how many of the latest grains are looked after once they are whole or invalid.
	maxReviewed = 64
	// A quiet header is written again after pauses that double from firstPause to lastPause.
	firstPause = 2 * time.Millisecond
	lastPause  = time.Second
)

// verdict is the last header of a grain that is whole or invalid at the target.
type verdict struct {
	header
	// watched is true while the source may still flag a grain that it gave as good.
	watched bool
	// pause is 0 unless the header is to be written again, that long after writtenAt.
	pause     time.Duration
	writtenAt time.Time
}

// remember keeps a grain's last header for review.
func (s *stream) remember(h header, quiet bool) {
	v := verdict{header: h, watched: !h.invalid(), writtenAt: time.Now()}
	if quiet {
		v.pause = firstPause
	}
	s.verdicts[h.index%maxReviewed] = v
}

// review looks after the finished grains that the target's ring still holds.
func (s *stream) review() {
	for i := range s.verdicts {
		v := &s.verdicts[i]
		if v.index+uint64(len(s.regions)) <= s.claimed || !s.hasRoom() {
			continue
		}
		if v.watched {
			s.followRetraction(v)
		}
		if v.pause > 0 && time.Since(v.writtenAt) >= v.pause {
			s.writeAgain(v)
		}
	}
}

// followRetraction flags a grain that its writer has flagged since, as when two legs turn out to differ.
func (s *stream) followRetraction(v *verdict) {
	_, err := s.look(v.index)
	v.watched = err == nil
	if errors.Is(err, grainpool.ErrInvalid) {
		s.announce(v.index, 0, flagInvalid, &s.counts.Invalid)
	}
}

// writeAgain mends a quiet header. MXL's target puts an older count over it if it takes the slot's last completion late.
func (s *stream) writeAgain(v *verdict) {
	s.enqueue(write{index: v.index, header: v.header, quiet: true})
	v.writtenAt = time.Now()
	v.pause *= 2
	if v.pause > lastPause {
		v.pause = 0
	}
}
