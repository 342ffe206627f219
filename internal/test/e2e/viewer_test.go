package e2e

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// patternPeriod is after how many pictures the live pattern repeats.
const patternPeriod = 61 * liveWidth / 2

func openFlow(t *testing.T, domainDir string, flow status.Flow) *grainpool.Reader {
	t.Helper()
	domain, err := grainpool.OpenDomain(domainDir)
	testkit.Must(t, err)
	reader, err := domain.Open(uuid.MustParse(flow.ID))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, reader.Close()) })
	return reader
}

// sighting is a grain that was offered as good.
type sighting struct {
	index uint64
	// picture is the number of the pattern's picture that it holds, or -1.
	picture int64
	at      time.Time
}

// viewer is a reader that maps a flow once, and looks at each of its grains in turn.
type viewer struct {
	mutex     sync.Mutex
	sightings []sighting
}

func startViewer(t *testing.T, domainDir string, flow status.Flow) *viewer {
	t.Helper()
	v, reader := &viewer{}, openFlow(t, domainDir, flow)
	var next, shift uint64
	repeat(t, func() {
		head := reader.Head()
		if next == 0 || next > head+1 {
			next = head
		}
		grain, err := reader.Read(max(next, 1), 50*time.Millisecond)
		switch {
		case errors.Is(err, grainpool.ErrGone):
			t.Errorf("the flow %s was replaced under its reader", flow.Name)
			<-t.Context().Done()
			return
		case head == 0, errors.Is(err, grainpool.ErrTooEarly) && head < next+25:
			return
		case err == nil:
			// The search is slow, and a ring that restarts meanwhile may use the index again.
			s, payload := sighting{next, -1, time.Now()}, slices.Clone(grain.Payload)
			if reader.Check(grain) == nil {
				if picture, found := identify(payload, next+shift); found {
					s.picture, shift = int64(picture%patternPeriod), picture-next
				}
				v.mutex.Lock()
				v.sightings = append(v.sightings, s)
				v.mutex.Unlock()
			}
		}
		next++
	})
	return v
}

// identify finds the picture that a payload is, bit for bit. It tries a likely one first.
func identify(payload []byte, likely uint64) (picture uint64, found bool) {
	for picture = likely; picture < likely+patternPeriod; picture++ {
		if livePattern.Matches(picture, payload, liveRows, false) {
			return picture, true
		}
	}
	return 0, false
}

func (v *viewer) seen() []sighting {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return slices.Clone(v.sightings)
}

// await waits for a good grain at an index or later, and returns the first.
func (v *viewer) await(t *testing.T, index uint64) (first sighting) {
	t.Helper()
	testkit.Eventually(t, "a good picture", func() bool {
		seen := v.seen()
		at := slices.IndexFunc(seen, func(s sighting) bool { return s.index >= index })
		if at >= 0 {
			first = seen[at]
		}
		return at >= 0
	})
	return first
}

// checkWhole fails unless each good grain held one of the pattern's pictures.
func (v *viewer) checkWhole(t *testing.T) {
	t.Helper()
	if slices.ContainsFunc(v.seen(), func(s sighting) bool { return s.picture < 0 }) {
		t.Error("a grain was offered as good that holds none of the sender's pictures")
	}
}

// checkPictures fails unless each good grain held the camera's picture for its very index.
func (v *viewer) checkPictures(t *testing.T) {
	t.Helper()
	for _, s := range v.seen() {
		if want := int64(s.index % patternPeriod); s.picture != want {
			t.Fatalf("grain %d was offered as good and holds picture %d (-1 is none), not %d", s.index, s.picture, want)
		}
	}
}

// checkNoneLost fails unless each picture that the camera sent in time, from an index until now, arrived.
func (v *viewer) checkNoneLost(t *testing.T, c *camera, from uint64) {
	t.Helper()
	to := present()
	v.await(t, to)
	v.checkPictures(t)
	arrived, sent := map[uint64]bool{}, 0
	for _, s := range v.seen() {
		arrived[s.index] = true
	}
	for index := from; index < to; index++ {
		if !c.sentInTime(index) {
			continue
		}
		if sent++; !arrived[index] {
			t.Errorf("picture %d of %d was sent in time, and lost", index-from, to-from)
		}
	}
	if t.Logf("the camera sent %d of %d pictures in time", sent, to-from); sent == 0 {
		t.Error("that is too few to judge by")
	}
}
