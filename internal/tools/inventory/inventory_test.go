package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

type testDomain struct {
	*grainpool.Domain
	t *testing.T
}

func newDomain(t *testing.T) testDomain {
	domain, err := grainpool.OpenDomain(testkit.Domain(t))
	testkit.Must(t, err)
	return testDomain{domain, t}
}

func (d testDomain) live(name string) (uuid.UUID, *grainpool.Writer) {
	video := grainpool.Video{MediaType: grainpool.MediaV210, Width: 48, Height: 2, FrameRate: grainpool.Rate{Num: 50, Den: 1}}
	spec := grainpool.Spec{ID: uuid.New(), Label: name, Video: video, Slices: 2, SliceSize: 128, Grains: 2, Layout: grainpool.Files}
	w, err := d.Create(spec)
	testkit.Must(d.t, err)
	d.t.Cleanup(func() { testkit.Must(d.t, w.Close()) })
	return spec.ID, w
}

func (d testDomain) still(name string) uuid.UUID {
	id, w := d.live(name)
	testkit.Must(d.t, w.Close())
	return id
}

func (d testDomain) redefine(id uuid.UUID, old, replacement string) {
	text, err := os.ReadFile(filepath.Join(d.FlowDir(id), "flow_def.json"))
	testkit.Must(d.t, err)
	testkit.Write(d.t, d.FlowDir(id), "flow_def.json", strings.ReplaceAll(string(text), old, replacement))
}

func (d testDomain) finds(text, want string) {
	d.t.Helper()
	if got := fmt.Sprint(Find(d.Domain, text)); !strings.Contains(got, want) {
		d.t.Errorf("%s: got %s, want %s", text, got, want)
	}
}

func TestFind(t *testing.T) {
	d := newDomain(t)
	d.finds("cam1", "nor any other")
	cam1, twin := d.still("cam1"), d.still("twin")
	d.still("twin")
	d.finds("cam1", cam1.String())
	d.finds(strings.ToUpper(twin.String()), twin.String())
	d.finds("twin", "several flows")
	d.finds("cam2", `there is no flow "cam2"`)
	d.finds("cam2", `"cam1"`)

	d.redefine(cam1, "{", "")
	d.finds("cam1", "that cannot be read")
	d.finds(cam1.String(), "is there, but cannot be read")
}

func TestListHasEveryFlowAndItsState(t *testing.T) {
	d := newDomain(t)
	_, w := d.live("live")
	w.Invalidate(grainpool.Rate{Num: 50, Den: 1}.Index(grainpool.Now()) - 50*3600)
	testkit.Must(t, os.Remove(d.FlowDir(d.still("short"))+"/grains/data.1"))
	d.redefine(d.still("garbled"), "{", "")
	flows, err := List(d.Domain)
	testkit.Must(t, err)
	if len(flows) != 3 {
		t.Fatalf("%+v", flows)
	}
	garbled, live, short := flows[0], flows[1], flows[2]
	if !live.HasWriter || !live.Ours || live.Format != "48x2p50 v210" || live.Error != "" || *live.AgeSeconds < 3599 || *live.AgeSeconds > 3700 {
		t.Errorf("%+v", live)
	}
	if short.HasWriter || !strings.Contains(short.Error, "data.1") || !strings.Contains(garbled.Error, "flow_def.json") {
		t.Errorf("%+v, %+v", short, garbled)
	}
}

func TestOnlyIdleFlowsOfOursAreRemoved(t *testing.T) {
	d, elsewhere := newDomain(t), newDomain(t)
	d.still("idle")
	d.live("live")
	lock, err := d.Hold(d.still("held"), nil)
	testkit.Must(t, err)
	defer lock.Close()
	d.redefine(d.still("foreign"), "ingestd", "other")
	outside := elsewhere.still("linked")
	testkit.Must(t, os.Symlink(elsewhere.FlowDir(outside), d.FlowDir(outside)))
	path, err := filepath.Rel(d.Dir(), elsewhere.FlowDir(outside))
	testkit.Must(t, err)

	for name, want := range map[string]string{"live": "has a writer", "held": "has a writer", "foreign": "not made by ingestd", "linked": "is a link", path: "no flow"} {
		if removed, err := RemoveAll(d.Domain, []string{name}); len(removed) > 0 || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, %v, want %q", name, removed, err, want)
		}
	}
	if removed, err := RemoveAll(d.Domain, []string{"live", "idle"}); len(removed) != 1 || err == nil {
		t.Errorf("got %v, %v", removed, err)
	}
	flows, _ := List(d.Domain)
	entries, _ := os.ReadDir(d.Dir())
	for _, flow := range flows {
		if flow.Name == "idle" || flow.Error != "" {
			t.Errorf("%+v", flow)
		}
	}
	if len(entries) != 4 {
		t.Errorf("the domain has %v", entries)
	}
}

// moveOut makes a slot a link to a file in dir, named as those on hugetlbfs are.
func (d testDomain) moveOut(id uuid.UUID, dir string) string {
	w, err := d.Prepare(grainpool.Spec{ID: uuid.New(), Label: "scratch", Audio: grainpool.Audio{SampleRate: 48000, Channels: 1, Length: 64}}, nil)
	testkit.Must(d.t, err)
	scratch, _ := filepath.Glob(d.Dir() + "/.mxl-tmp-*")
	testkit.Must(d.t, w.Close())
	slot, target := d.FlowDir(id)+"/grains/data.0", filepath.Join(dir, filepath.Base(scratch[0])+".data.0")
	testkit.Must(d.t, os.Rename(slot, target))
	testkit.Must(d.t, os.Symlink(target, slot))
	return target
}

func TestRemovingACopySparesTheOriginalsHugepages(t *testing.T) {
	original, copied, relinked := newDomain(t), newDomain(t), newDomain(t)
	id := original.still("cam")
	target := original.moveOut(id, testkit.Domain(t))
	testkit.Run(t, "cp", "-a", original.FlowDir(id), copied.Dir())
	testkit.Run(t, "cp", "-a", original.FlowDir(id), relinked.Dir())
	testkit.Must(t, os.RemoveAll(relinked.FlowDir(id)+"/grains"))
	testkit.Must(t, os.Symlink(original.FlowDir(id)+"/grains", relinked.FlowDir(id)+"/grains"))
	for _, d := range []testDomain{copied, relinked} {
		removed, err := RemoveAll(d.Domain, []string{"cam"})
		testkit.Must(t, err)
		if flow := inspect(original.Domain, id); flow.Error != "" || len(removed[0].Left) != 1 {
			t.Fatalf("%+v, after %+v", flow, removed)
		}
	}
	removed, err := RemoveAll(original.Domain, []string{"cam"})
	if _, statErr := os.Stat(target); err != nil || statErr == nil || len(removed[0].Left) > 0 {
		t.Errorf("the original's own file stays: %+v, %v", removed, err)
	}
}
