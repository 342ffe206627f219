package bench

import (
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// A round of these pictures ends with a few packets, and the next begins with a full queue. Run fails if any is copied.
func TestThePlanLastsForAFullQueueAfterAShortOne(t *testing.T) {
	result, err := Run(t.Context(), workload(t, "640x360p50", func(w *Workload) { w.Flows, w.PacketSize = 1, 1100 }), 1)
	testkit.Must(t, err)
	if result.NsPerPacket.ZeroCopy <= 0 {
		t.Errorf("zero_copy did not run: %+v", result)
	}
}
