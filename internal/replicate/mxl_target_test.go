package replicate

import (
	"encoding/binary"
	"net/netip"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/replicate/libfabric"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// mxlTarget keeps the rules of MXL's own target: it answers no greeting, and for each completion
// it stores the count in the slot and makes the slot's index the head.
type mxlTarget struct {
	*replica
	landing *landing
	// holding keeps completions back, as a slow application does, while writes still land.
	holding atomic.Bool
	// followsClock allows the head to go back.
	followsClock atomic.Bool
}

func newMXLTarget(t *testing.T, provider string, grains int) *mxlTarget {
	ring := smallOrigin(t, grains)
	m := &mxlTarget{replica: &replica{domain: ring.domain.Dir(), info: filepath.Join(t.TempDir(), "target.json")}}
	route, err := libfabric.At(provider, netip.MustParseAddrPort("127.0.0.1:0"))
	testkit.Must(t, err)
	defer route.Close()
	registered, err := libfabric.OpenRing(route, ring.Memory(), new(atomic.Int64))
	testkit.Must(t, err)
	m.landing = newLanding(ring.Writer, ring.spec)
	r := &receiver{landing: m.landing}
	r.listener, err = registered.Listen(route)
	testkit.Must(t, err)
	d := r.describe(provider)
	d.Receiver = ""
	out, err := newDescriptionFile(m.info)
	testkit.Must(t, err)
	defer out.close()
	testkit.Must(t, out.publish(d))

	var serving sync.WaitGroup
	serving.Go(func() { m.serve(t, r) })
	t.Cleanup(func() {
		serving.Wait()
		testkit.Must(t, r.listener.Close())
		testkit.Must(t, registered.Close())
	})
	return m
}

func (m *mxlTarget) serve(t *testing.T, r *receiver) {
	if r.listener.Standing != nil {
		m.takeCompletions(t, r.listener.Standing)
	}
	for t.Context().Err() == nil {
		request, _ := r.listener.Next(lookInterval)
		if request == nil {
			continue
		}
		if link, err := request.Accept(nil); err == nil {
			m.takeCompletions(t, link)
			_ = link.Close()
		}
	}
}

func (m *mxlTarget) takeCompletions(t *testing.T, link *libfabric.Link) {
	var waiting []libfabric.Completion
	for t.Context().Err() == nil {
		if _, err := link.Watch(0); err != nil {
			return
		}
		completions, _ := link.Poll(time.Millisecond)
		waiting = append(waiting, completions...)
		for ; len(waiting) > 0 && !m.holding.Load(); waiting = waiting[1:] {
			m.commit(t, waiting[0])
		}
	}
}

func (m *mxlTarget) commit(t *testing.T, completion libfabric.Completion) {
	slot, slices := unpackData(completion.Data)
	binary.NativeEndian.PutUint16(m.landing.slots[slot][26:], slices)
	index := headerOf(m.landing.slots[slot]).index
	if head := m.landing.writer.Head(); index < head && !m.followsClock.Load() {
		t.Errorf("the head went back from %d to %d", head, index)
	}
	m.checkNoOldGrain(t, index)
	m.landing.writer.Advance(index)
}

// checkNoOldGrain looks at the ring as MXL's readers do, which never compare a slot's index with the one asked for.
func (m *mxlTarget) checkNoOldGrain(t *testing.T, head uint64) {
	grains := uint64(len(m.landing.slots))
	for index := head - grains + 1; index <= head; index++ {
		found := headerOf(m.landing.slots[index%grains])
		// A slow application leaves the head behind what has landed, which no sender can know.
		overtaken := found.index == index+grains
		if found.index != index && !overtaken && found.valid > 0 && !found.invalid() {
			t.Errorf("a reader of grain %d gets grain %d as good", index, found.index)
		}
	}
}
