package watch

import (
	"math/rand/v2"
	"testing"

	"github.com/ingestd/ingestd/internal/timing"
)

// The NIC counts in any unit, its rate wanders, and its count jumps once. Fixes are as lopsided as polls make them.
func TestANICsStampsAreWithinTheirDoubt(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 1588))
		perNS := []float64{1, 0.15625, 0.078125}[seed%3] * (1 + (random.Float64()-0.5)*200e-6)
		width := []int64{1000, 40_000}[seed%2]
		origin := random.Int64N(1 << 61)
		var c nicClock
		var count float64
		var known int
		var lastError int64
		const step, jumpAt = 200_000, 20_000
		for i := range int64(2 * jumpAt) {
			now := epoch + i*step
			perNS *= 1 + (random.Float64()-0.5)*1e-7
			count += perNS * step
			if i == jumpAt {
				origin += (random.Int64N(2)*2 - 1) * 1e9
			}
			ticks := origin + int64(count)
			polled := now + random.Int64N(width/8)
			if random.IntN(100) == 0 {
				polled += random.Int64N(step) // a stall
			}
			polls := timing.Arrival{Earliest: now - width + random.Int64N(width/8), Latest: polled}
			c.offer(fix{ticks, polls})
			at, isKnown := c.timeOf(ticks, polls)
			if !isKnown {
				lastError = 0
				continue
			}
			known++
			if abs(at-now) > c.doubt || c.doubt > 2*width+3000 || lastError != 0 && abs(at-now-lastError) > 50 {
				t.Fatalf("seed %d, packet %d: out by %d ns after %d, with a doubt of %d", seed, i, at-now, lastError, c.doubt)
			}
			lastError = at - now
		}
		if known < jumpAt*5/4 {
			t.Errorf("seed %d: only %d stamps were used", seed, known)
		}
	}
}
