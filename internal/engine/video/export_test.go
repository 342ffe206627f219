package video

// HeaderBytes is the most that the short path reads of a frame.
const HeaderBytes = plainHeaders + vlanTagSize

// StallWait is how long a hole waits on one leg while nothing later has come.
const StallWait = stallWait

// Peek returns the counters without ending a streak, so they may be behind.
func (f *Flow) Peek() *Stats { return &f.stats }

// Numbering returns what the flow knows of its newest packet, for comparison.
func (f *Flow) Numbering() [3]any {
	return [3]any{f.numbering.known, f.numbering.newest, f.numbering.packetsPerGrain}
}
