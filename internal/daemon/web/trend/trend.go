// Package trend remembers what the status documents of the last minutes have said: each flow's rates
// and the health of its legs, and the events of the host.
package trend

import (
	"slices"
	"sync"
	"time"

	"github.com/ingestd/ingestd/internal/status"
)

// Recorder is given every status. It is safe for concurrent use.
type Recorder struct {
	lock   sync.Mutex
	before *status.Document
	flows  map[string]*flowRecord
	events []Event
}

// Summary is what the documents so far add to the newest.
type Summary struct {
	// Flows has one for each flow of the document, in its order.
	Flows []Flow `json:"flows"`
	// Events has the newest first.
	Events []Event `json:"events"`
}

// Record takes the next status. now is on the monotonic clock.
func (r *Recorder) Record(document *status.Document, now time.Time) Summary {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.noteEvents(document, now)
	summary := Summary{Flows: make([]Flow, len(document.Flows)), Events: r.events}
	present := make(map[string]*flowRecord, len(document.Flows))
	for i := range document.Flows {
		flow := &document.Flows[i]
		record := r.flows[flow.Name]
		if record == nil {
			record = newFlowRecord(flow, now)
		}
		record.update(flow, now)
		present[flow.Name] = record
		summary.Flows[i] = record.summarize(document.Ports, now)
	}
	r.flows = present
	r.before = document
	return summary
}

// History returns a flow's points, oldest first. It is false for an unknown flow.
func (r *Recorder) History(flow string) ([]Point, bool) {
	r.lock.Lock()
	defer r.lock.Unlock()
	record, known := r.flows[flow]
	if !known {
		return nil, false
	}
	return slices.Clone(record.points), true
}
