package ingest

import (
	"context"

	"github.com/ingestd/ingestd/grainpool"
)

// Switch is one flow's part in a take.
type Switch struct {
	Flow string
	To   Connection
}

// Outcome is what became of a Switch.
type Outcome struct {
	// At is the TAI time of the cut, in nanoseconds.
	At int64
	// Err, unless nil, says why the flow is as it was.
	Err error
}

// Take gives some flows other sources, or none, at a TAI time in nanoseconds (0 for now).
// It returns once they have them, with an outcome for each switch. One that is refused does not stop the others.
func (h *Host) Take(ctx context.Context, switches []Switch, at int64) []Outcome {
	outcomes := make([]Outcome, len(switches))
	for i, s := range switches {
		outcomes[i].Err = h.Connect(ctx, s.Flow, s.To, at)
		outcomes[i].At = grainpool.Now()
	}
	return outcomes
}

// CheckTake says for each switch why Take would refuse it now. It changes nothing.
func (h *Host) CheckTake(switches []Switch) []error {
	h.routing.Lock()
	defer h.routing.Unlock()
	errs := make([]error, len(switches))
	for i, s := range switches {
		_, _, _, errs[i] = h.routeTo(s.Flow, s.To)
	}
	return errs
}
