package video

import "fmt"

// StallWait is how long a hole waits on one leg while nothing later has come.
const StallWait = stallWait

// Peek returns the counters without ending a streak, so they may be behind.
func (f *Flow) Peek() *Stats { return &f.stats }

// Numbering returns what the flow knows of its legs' last packets, for comparison.
func (f *Flow) Numbering() (known [4]any) {
	for i := range f.legs {
		known[i] = f.legs[i].run
	}
	known[2] = f.numbering.packetsPerGrain
	if f.pair == nil {
		return known
	}
	var broughtTo string
	for i := range f.history.pictures {
		d := &f.history.pictures[i].deliveries
		broughtTo += fmt.Sprint(d[0].broughtTo, d[1].broughtTo, "; ")
	}
	known[3] = [3]any{f.pair.Trust, f.pair.agreedTo, broughtTo}
	return known
}
