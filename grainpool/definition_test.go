package grainpool

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestAVideoDefinitionIsStillTheFirstReleases(t *testing.T) {
	const released = "5b46e68329570cb79b769d64b0e0c1ae62ef9504b2b77bc3c507611267f5909a"
	if text := small(Files).Definition(); fmt.Sprintf("%x", sha256.Sum256(text)) != released {
		t.Errorf("it has changed to %s", text)
	}
}

func TestAGroupKeepsTheFolderOfAVideoFlow(t *testing.T) {
	d, spec := domainIn(t, testkit.Domain(t)), small(Files)
	testkit.Must(t, mustCreate(t, d, spec, Created).Close())
	spec.GroupHint = "studio:Video 2"
	w := mustCreate(t, d, spec, Reused)
	expectBytes(t, "the definition", flowFile(t, d, "flow_def.json"), spec.Definition())
	if found, err := d.Describe(spec.ID); err != nil || found.GroupHint != spec.GroupHint {
		t.Errorf("got %+v and %v", found, err)
	}
	testkit.Must(t, w.Retag("", ""))
	expectBytes(t, "the definition", flowFile(t, d, "flow_def.json"), small(Files).Definition())
}

func TestAReusedFlowKeepsItsKeyPlane(t *testing.T) {
	d, spec := domainIn(t, testkit.Domain(t)), small(Files)
	w := mustCreate(t, d, spec, Created)
	testkit.Must(t, w.Adopt(spec.Definition(), 56))
	testkit.Must(t, w.Close())
	mustCreate(t, d, spec, Reused)
	expectBytes(t, "the slice sizes", flowFile(t, d, "data")[136:144], bytesWith(t, 8, map[int]any{0: []uint32{200, 56}}))
}

func TestADomainKeepsItsFirstIdentity(t *testing.T) {
	d := domainIn(t, filepath.Join(testkit.Domain(t), "new"))
	first := uuid.MustParse(testID)
	for _, offered := range []uuid.UUID{first, uuid.New()} {
		if id, err := d.Identify(offered, `a "b"`); err != nil || id != first {
			t.Fatalf("got %v and %v", id, err)
		}
	}
	expectEntries(t, d.Dir(), "domain_def.json")
	text, err := os.ReadFile(filepath.Join(d.Dir(), "domain_def.json"))
	testkit.Must(t, err)
	if want := `{ "description": "a \"b\"", "id": "` + testID + `", "label": "a \"b\"", "tags": {} }`; strings.Join(strings.Fields(string(text)), " ") != want {
		t.Errorf("it wrote %s", text)
	}

	testkit.Write(t, d.Dir(), "domain_def.json", "\ufeff{\"id\": \""+strings.ToUpper(testID)+"\"}\r\n")
	if id, err := d.Identify(uuid.New(), ""); err != nil || id != first {
		t.Errorf("got %v and %v", id, err)
	}
	for _, wrong := range []string{"", "{", `{"id": 7}`, `{"id": "seven"}`} {
		testkit.Write(t, d.Dir(), "domain_def.json", wrong)
		if _, err := d.Identify(first, ""); err == nil || !strings.Contains(err.Error(), "correct the file or remove it") {
			t.Errorf("%q gave %v", wrong, err)
		}
	}
}
