//go:build amd64 && !race

package watch

import (
	"testing"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestThePollingThreadsNeedNoRuntime(t *testing.T) {
	w := handDriven(t, Port{})
	testkit.Must(t, unmanaged.Check(w.Observer(0)))
	testkit.Must(t, w.Follow([]Leg{newMicrophone(t, "mic", 0).Leg}, func(_ int, request func()) error { return unmanaged.Check(request) }))
}
