package video

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"weak"
)

// The loop swaps them without a write barrier, so a collection may see the same one in both places.
func TestAPackingsBuffersOutliveCollectionsWhileTheyAreSwapped(t *testing.T) {
	const groups = 100
	k := new(newPacking(&geometry{groups: groups, groupBytes: 5}))
	buffers := []weak.Pointer[cut]{weak.Make(&k.cuts[:1][0]), weak.Make(&k.learning[:1][0])}
	var stop atomic.Bool
	var sender sync.WaitGroup
	sender.Go(func() {
		for picture := int32(0); !stop.Load(); picture++ {
			k.observe(cut{span: span{from: 0, to: groups}, groups: groups, headers: picture}, groups)
		}
	})
	defer sender.Wait()
	defer stop.Store(true)
	for collection := range 100 {
		runtime.GC()
		if buffers[0].Value() == nil || buffers[1].Value() == nil {
			t.Fatalf("collection %d freed a buffer that is in use", collection)
		}
	}
}
