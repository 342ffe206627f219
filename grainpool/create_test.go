package grainpool

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// flock opens a file and locks it as an MXL process would. It returns nil if the lock is refused.
func flock(t *testing.T, path string, mode int) *os.File {
	t.Helper()
	file, err := os.Open(path)
	testkit.Must(t, err)
	t.Cleanup(func() { file.Close() })
	if unix.Flock(int(file.Fd()), mode|unix.LOCK_NB) != nil {
		return nil
	}
	return file
}

func TestAFlowIsLiveWhileItHasAWriter(t *testing.T) {
	d, spec := domainIn(t, testkit.Domain(t)), small(Files)
	w := mustCreate(t, d, spec, Created)
	if flock(t, flowPath(d, "data"), unix.LOCK_EX) != nil {
		t.Fatal("MXL would collect the flow as dead")
	}
	mustRefuse(t, d, spec, "another writer", ErrInUse)
	if err := d.Remove(spec.ID); !errors.Is(err, ErrInUse) {
		t.Errorf("got %v", err)
	}
	testkit.Must(t, w.Close())
	probe := flock(t, flowPath(d, "data"), unix.LOCK_EX)
	if probe == nil {
		t.Fatal("the flow is still live")
	}
	testkit.Must(t, unix.Flock(int(probe.Fd()), unix.LOCK_SH)) // now as an SDK writer holds it
	mustRefuse(t, d, spec, "another writer")
	probe.Close()
	testkit.Must(t, d.Remove(spec.ID))
	expectEntries(t, d.Dir(), "")
}

func TestReadersGoOnAfterATakeover(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, d *Domain, spec Spec) {
		spec.Video.Sampling, spec.Video.Depth = "", 0 // a definition need not state them
		w, r := mustCreate(t, d, spec, Created), mustOpen(t, d)
		writeGrain(w, 100, 16)
		writeGrain(w, 101, 3)
		testkit.Must(t, w.Close())

		spec.Label = "renamed"
		w = mustCreate(t, d, spec, Reused)
		if w.Head() != 101 || mustOpen(t, d).Info().Label != "renamed" {
			t.Errorf("head %d, %+v", w.Head(), mustOpen(t, d).Info())
		}
		expectSlot(t, d, spec, 101, 1, 0)
		writeGrain(w, 102, 16)
		for _, index := range []uint64{100, 102} {
			grain, err := r.Read(index, 0)
			testkit.Must(t, err)
			expectBytes(t, "the picture", grain.Payload, pictureOf(index))
		}
		if _, err := r.Read(103, 0); !errors.Is(err, ErrTooEarly) {
			t.Errorf("the next grain: %v", err)
		}
		expectEntries(t, d.Dir(), testID+".mxl-flow")
	})
}

func TestAnotherShapeReplacesTheFlow(t *testing.T) {
	for name, change := range map[string]func(*Spec){
		"grains": func(s *Spec) { s.Grains = 3 },
		"layout": func(s *Spec) { s.Layout = Pool },
		"rate":   func(s *Spec) { s.Video.FrameRate = Rate{50, 1} },
		"colour": func(s *Spec) { s.Video.Colorspace = "BT2020" },
		"rows":   func(s *Spec) { s.Slices, s.SliceSize = 32, 128 },
	} {
		t.Run(name, func(t *testing.T) {
			d, spec := domainIn(t, testkit.Domain(t)), small(Files)
			w, r := mustCreate(t, d, spec, Created), mustOpen(t, d)
			writeGrain(w, 100, 16)
			testkit.Must(t, w.Close())
			change(&spec)
			mustCreate(t, d, spec, Replaced)
			grain, _ := r.Read(100, 0)
			expectBytes(t, "the old reader's picture", grain.Payload, pictureOf(100))
			if _, err := r.Read(101, 0); !errors.Is(err, ErrGone) || mustOpen(t, d).Head() != 0 {
				t.Errorf("the old reader gets %v", err)
			}
			expectEntries(t, d.Dir(), testID+".mxl-flow")
		})
	}
}

func TestFlowsOfOthersAreLeftAlone(t *testing.T) {
	for want, edit := range map[string][2]string{
		"not made by ingestd":    {"x-ingestd", "x-other"},
		`format version "2"`:     {`"1"`, `"2"`},
		"not an NMOS flow defin": {"{", "["},
	} {
		d, spec := domainIn(t, testkit.Domain(t)), small(Files)
		testkit.Must(t, mustCreate(t, d, spec, Created).Close())
		testkit.Write(t, flowPath(d, ""), "flow_def.json", strings.ReplaceAll(string(flowFile(t, d, "flow_def.json")), edit[0], edit[1]))
		before := flowFile(t, d, "data")
		mustRefuse(t, d, spec, want)
		if d.Remove(spec.ID) == nil {
			t.Error("it was removed")
		}
		expectBytes(t, "its header", flowFile(t, d, "data"), before)
	}
}

func TestDamagedFilesAreRefusedByReadersAndReplacedByWriters(t *testing.T) {
	patch := func(offset int64, data ...byte) func(string) error {
		return func(path string) error {
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err == nil {
				defer file.Close()
				_, err = file.WriteAt(data, offset)
			}
			return err
		}
	}
	cut := func(size int64) func(string) error { return func(path string) error { return os.Truncate(path, size) } }
	for _, c := range []struct {
		file   string
		damage func(path string) error
	}{
		{"data", os.Remove}, {"data", cut(100)}, {"data", patch(0, 2)}, {"data", patch(24, 2)}, {"data", patch(40, 0, 0)},
		{"data", patch(136, 0, 9)}, {"data", patch(152, 0)}, {"data", patch(152, 255, 255, 255, 255)},
		{"grains/data.3", os.Remove}, {"grains/data.3", cut(0)}, {"grains/data.3", cut(9000)}, {"grains/data.3", patch(0, 2)},
		{"grains/data.0", patch(20, 255, 255, 255, 255)}, {"grains/data.0", patch(24, 0)}, {"grains", os.RemoveAll},
		{"grains/pool.data", cut(4 * 9000)}, {"grains/pool.data", cut(4*65536 - 3)},
	} {
		d, spec := domainIn(t, testkit.Domain(t)), small(Files)
		if strings.Contains(c.file, "pool") {
			spec.Layout = Pool
		}
		testkit.Must(t, mustCreate(t, d, spec, Created).Close())
		testkit.Must(t, c.damage(flowPath(d, c.file)))
		if _, err := d.Open(spec.ID); err == nil {
			t.Errorf("a flow with a damaged %s was opened", c.file)
		}
		mustCreate(t, d, spec, Replaced)
		mustOpen(t, d)
	}
}

func TestAFullDomainIsAnErrorAtAdmission(t *testing.T) {
	for _, layout := range []Layout{Files, Pool} {
		d, spec := domainIn(t, privateMount(t, "tmpfs", "size=400k")), small(layout)
		w := mustCreate(t, d, spec, Created)
		spec.ID = uuid.New()
		mustRefuse(t, d, spec, "is full: the ring needs 0.2 MiB", unix.ENOSPC)
		expectEntries(t, d.Dir(), testID+".mxl-flow")

		// A page that the first ring had not claimed would now end the test with SIGBUS.
		if err := os.WriteFile(filepath.Join(d.Dir(), "filler"), make([]byte, 400<<10), 0o644); !errors.Is(err, unix.ENOSPC) {
			t.Fatalf("filling the domain: %v", err)
		}
		clear(w.Memory())
	}
}

func TestADomainThatCannotBeWritten(t *testing.T) {
	dir := privateMount(t, "tmpfs", "ro")
	mustRefuse(t, domainIn(t, dir), small(Files), "cannot write to the domain "+dir+": read-only file system")
	mustRefuse(t, domainIn(t, dir+"/new"), small(Files), "cannot write to the domain")
}

func TestLeftoversOfAKillAreSwept(t *testing.T) {
	d, spec, elsewhere := domainIn(t, testkit.Domain(t)), small(Files), t.TempDir()
	testkit.Must(t, mustCreate(t, d, spec, Created).Close())
	grains := filepath.Join(d.Dir(), ".mxl-tmp-ingestd-X", "grains")
	testkit.Must(t, errors.Join(
		os.MkdirAll(grains, 0o755), os.Mkdir(filepath.Join(d.Dir(), ".mxl-tmp-sdk"), 0o755),
		os.Symlink(testkit.Write(t, elsewhere, ".mxl-tmp-ingestd-X.data.0", "ours"), filepath.Join(grains, "data.0")),
		os.Symlink(testkit.Write(t, elsewhere, "precious", "not ours"), filepath.Join(grains, "data.1")),
	))
	builder := flock(t, d.Dir(), unix.LOCK_SH)
	d.Sweep()
	expectEntries(t, grains, "data.0 data.1")

	builder.Close()
	mustCreate(t, d, spec, Reused)
	expectEntries(t, d.Dir(), ".mxl-tmp-sdk "+testID+".mxl-flow")
	expectEntries(t, elsewhere, "precious")
}

func TestImpossibleSpecsCreateNothing(t *testing.T) {
	d := domainIn(t, testkit.Domain(t))
	for want, change := range map[string]func(*Spec){
		"label":        func(s *Spec) { s.Label = "" },
		"frame rate":   func(s *Spec) { s.Video.FrameRate.Den = 0 },
		"65536 slices": func(s *Spec) { s.Slices = 1 << 16 },
		"make a grain": func(s *Spec) { s.SliceSize = 1 << 28 },
		"1 grains":     func(s *Spec) { s.Grains = 1 },
		"layout":       func(s *Spec) { s.Layout = "" },
	} {
		spec := small(Files)
		change(&spec)
		mustRefuse(t, d, spec, want)
	}
	expectEntries(t, d.Dir(), "")
}

func TestNothingLeaks(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, d *Domain, spec Spec) {
		held := func() [2]int {
			descriptors, err := os.ReadDir("/proc/self/fd")
			testkit.Must(t, err)
			maps, err := os.ReadFile("/proc/self/maps")
			testkit.Must(t, err)
			return [2]int{len(descriptors), bytes.Count(maps, []byte(d.Dir()))}
		}
		before, addresses := held(), map[*byte]bool{}
		for range 20 {
			w := mustCreate(t, d, spec, Created)
			addresses[&w.Memory()[0]] = true // a reservation that leaked would move the next
			mustRefuse(t, d, spec, "another writer")
			testkit.Must(t, errors.Join(mustOpen(t, d).Close(), w.Close()))
			testkit.Must(t, mustCreate(t, d, spec, Reused).Close())
			testkit.Must(t, os.RemoveAll(flowPath(d, "grains")))
			testkit.Must(t, mustCreate(t, d, spec, Replaced).Remove())
		}
		if after := held(); after != before || len(addresses) != 1 {
			t.Errorf("descriptors and mappings went from %v to %v, with %d ring addresses", before, after, len(addresses))
		}
		expectEntries(t, d.Dir(), "")
	})
}
