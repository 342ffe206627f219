package grainpool

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func mustLock(t *testing.T, w *Writer) *os.File {
	t.Helper()
	lock, err := w.Lock()
	testkit.Must(t, err)
	t.Cleanup(func() { lock.Close() })
	return lock
}

func TestAPreparedFlowChangesNothingUntilItIsPublished(t *testing.T) {
	for origin, change := range map[Origin]func(*Spec){
		Reused:   func(s *Spec) { s.CommitSlices = 4 },
		Replaced: func(s *Spec) { s.Grains = 6 },
	} {
		d, spec := domainIn(t, testkit.Domain(t)), small(Files)
		old := mustCreate(t, d, spec, Created)
		writeGrain(old, 100, 3) // still being written
		header, slot := flowFile(t, d, "data"), slotFile(t, d, spec, 100)
		next := spec
		next.Label = "renamed"
		change(&next)
		if _, err := d.Prepare(next, nil); !errors.Is(err, ErrInUse) {
			t.Fatalf("without the lock: %v", err)
		}

		w, err := d.Prepare(next, mustLock(t, old))
		testkit.Must(t, err)
		testkit.Must(t, w.Close())
		expectBytes(t, "the header", flowFile(t, d, "data"), header)
		expectBytes(t, "the open grain", slotFile(t, d, spec, 100), slot)
		expectBytes(t, "the definition", flowFile(t, d, "flow_def.json"), spec.Definition())
		expectEntries(t, d.Dir(), testID+".mxl-flow")

		w, err = d.Prepare(next, mustLock(t, old))
		testkit.Must(t, err)
		testkit.Must(t, w.Publish())
		if info := mustOpen(t, d).Info(); w.Origin() != origin || info.Label != "renamed" || info.Grains != next.Grains {
			t.Errorf("origin %d, and readers find %+v", w.Origin(), info)
		}
		if w.Gone() || old.Gone() != (origin == Replaced) {
			t.Errorf("origin %d: the new writer's flow is gone: %v; the old one's: %v", origin, w.Gone(), old.Gone())
		}
		expectEntries(t, d.Dir(), testID+".mxl-flow")
		testkit.Must(t, w.Close())
	}
}

func TestALockOutlastsItsWriter(t *testing.T) {
	d, spec := domainIn(t, testkit.Domain(t)), small(Files)
	w := mustCreate(t, d, spec, Created)
	lock := mustLock(t, w)
	testkit.Must(t, w.Close())
	if flock(t, flowPath(d, "data"), unix.LOCK_EX) != nil {
		t.Fatal("MXL would collect the flow as dead")
	}
	testkit.Must(t, d.RemoveHeld(spec.ID, lock))

	// It is no key to the next flow with that id.
	mustCreate(t, d, spec, Created)
	if _, err := d.Hold(spec.ID, lock); !errors.Is(err, ErrInUse) {
		t.Errorf("got %v", err)
	}
}

func TestAWriterKnowsThatItsFlowIsGone(t *testing.T) {
	for _, name := range []string{"..", ".", "data", "flow_def.json", "grains", "grains/data.2"} {
		d, spec := domainIn(t, testkit.Domain(t)), small(Files)
		w := mustCreate(t, d, spec, Created)
		testkit.Must(t, os.RemoveAll(flowPath(d, name)))
		if !w.Gone() {
			t.Errorf("the removal of %s is not noticed", name)
		}
		testkit.Must(t, w.Remove())
		mustCreate(t, d, spec, Created)
	}
}

func TestRemoveSparesASuccessor(t *testing.T) {
	d, spec := domainIn(t, testkit.Domain(t)), small(Files)
	first := mustCreate(t, d, spec, Created)
	testkit.Must(t, os.RemoveAll(flowPath(d, "")))
	second := mustCreate(t, d, spec, Created)
	testkit.Must(t, first.Remove())
	if second.Gone() {
		t.Error("one writer deleted another's flow")
	}
}

func TestARingThatIsOpenFreesNothing(t *testing.T) {
	d, spec := domainIn(t, testkit.Domain(t)), small(Files)
	testkit.Must(t, mustCreate(t, d, spec, Created).Close())
	longer := spec
	longer.Grains++
	if same, other := d.Survey(spec), d.Survey(longer); !same.Reusable || other != (Survey{Exists: true, InDomain: uint64(spec.RingSize())}) {
		t.Errorf("the same shape finds %+v, and another %+v", same, other)
	}
	mustOpen(t, d)
	if survey := d.Survey(longer); survey != (Survey{Exists: true}) {
		t.Errorf("with a reader: %+v", survey)
	}
}

// Plain files stand in for hugetlbfs, where the host may have no pages.
func TestOnlyThisDomainsOrphansAreSwept(t *testing.T) {
	d, other, huge := domainIn(t, testkit.Domain(t)), domainIn(t, testkit.Domain(t)), t.TempDir()
	testkit.Must(t, os.MkdirAll(flowPath(d, "grains"), 0o755))
	linked := testkit.Write(t, huge, d.ownPrefix()+"A.data.0", "linked")
	testkit.Must(t, os.Symlink(linked, flowPath(d, "grains/data.0")))
	mapped := testkit.Write(t, huge, d.ownPrefix()+"B.data.0", "mapped")
	flock(t, mapped, unix.LOCK_SH)
	kept := []string{mapped, testkit.Write(t, huge, other.ownPrefix()+"C.data.0", "another domain's"), testkit.Write(t, huge, "rtemap_0", "DPDK's")}
	testkit.Write(t, huge, d.ownPrefix()+"D.data.0", "orphan!")
	if freed := d.SweepHugepages(huge); freed != int64(len("orphan!")) {
		t.Errorf("%d bytes were freed", freed)
	}
	testkit.Must(t, os.RemoveAll(d.Dir()))
	d.SweepHugepages(huge)
	if left, _ := filepath.Glob(huge + "/*"); len(left) != len(kept) {
		t.Errorf("left: %q, want %q", left, kept)
	}
	for _, path := range kept {
		_, err := os.Stat(path)
		testkit.Must(t, err)
	}
}
