package ingest

import "testing"

func TestATotalGoesOnAcrossAReset(t *testing.T) {
	var missed total
	for _, step := range []struct{ reading, want uint64 }{{5, 5}, {9, 9}, {0, 9}, {4, 13}, {2, 15}} {
		if missed.update(step.reading); missed.sum != step.want {
			t.Errorf("after a reading of %d the total is %d, want %d", step.reading, missed.sum, step.want)
		}
	}
}
