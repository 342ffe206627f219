package rtp

import (
	"math/rand/v2"
	"testing"
)

func TestALossCounterCountsWhatNeverCame(t *testing.T) {
	for seed := range uint64(120) {
		random := rand.New(rand.NewPCG(seed, 2))
		counter, seen := NewLossCounter(), map[int64]bool{}
		lowest, highest := int64(0), int64(0)
		for i, n := 0, int64(0); i < 500; i++ {
			if counter.Add(n) == seen[n] {
				t.Fatalf("seed %d: %d was seen before: %v", seed, n, seen[n])
			}
			seen[n], lowest, highest = true, min(lowest, n), max(highest, n)
			n = highest + []int64{1, 1, 1, 2, 70, -random.Int64N(200), random.Int64N(5000)}[random.IntN(7)]
			if random.IntN(200) == 0 {
				n = highest + 1 + 3*reorderWindow
			}
		}
		counter.writeOff(counter.high)
		if want := uint64(highest-lowest+1) - uint64(len(seen)); counter.lost != want {
			t.Fatalf("seed %d: lost is %d, want %d", seed, counter.lost, want)
		}
	}
}
