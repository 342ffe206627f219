package switchboard

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// version1 must load in every later release.
const version1 = `{"version": 1, "runtime_dir": "/run/ingestd", "node_id": "0b7e4c1a-52d3-4f68-9a10-3c5d7e9f2b46", "flows": {"spare": {
  "connection": {"enabled": true, "by": "uid 0, pid 7", "time": "2026-01-02T03:04:05Z",
    "legs": [{"enabled": true, "destination": "233.252.0.8", "port": 5004, "source": "192.0.2.1"}]},
  "stopped": true}}}`

const spare = "[{name: spare, format: 96x8p25, ports: [red, blue]}]"

func (r *rig) plant(text string) {
	testkit.Must(r.t, os.MkdirAll(filepath.Dir(r.stateFile()), 0o755))
	testkit.Must(r.t, os.WriteFile(r.stateFile(), []byte(text), 0o644))
}

func (r *rig) alarms() (codes string) {
	var document status.Document
	r.Annotate(&document)
	for _, alarm := range document.Alarms {
		codes += alarm.Code
	}
	return codes
}

func TestVersion1LoadsHoweverAnEditorSavedIt(t *testing.T) {
	for _, text := range []string{version1, "\ufeff" + strings.ReplaceAll(version1, "\n", "\r\n")} {
		r := newRig(t, spare)
		r.plant(text)
		r.restart(spare)
		r.expectSource("spare", "233.252.0.8:5004 from 192.0.2.1 on [red]")
		id, err := r.NodeID()
		if got := r.Receivers()[0]; err != nil || !strings.Contains(version1, id.String()) || got.Active.By != "uid 0, pid 7" || !got.Ring.Stopped {
			t.Errorf("%s, %v, %+v", id, err, got)
		}
	}
}

func TestAFileThatCannotBeUsedIsNeverReplaced(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "damaged",
		"{}":                           "no format version",
		version1[:200]:                 "damaged",
		version1 + "{}":                "damaged",
		`{"version": 1, "flws": {}}`:   "flws",
		`{"version": 2, "flows": [1]}`: "newer ingestd",
		strings.Repeat(" ", 16<<20+1):  "16 MiB",
	} {
		r := newRig(t, spare)
		r.plant(text)
		_, openErr := Open(r.load(spare), r.fake, zap.NewNop())
		_, idErr := r.NodeID()
		for _, err := range []error{openErr, idErr, r.Take(t.Context(), "a test", 0, Request{Flow: "spare"})} {
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), r.stateFile()) {
				t.Errorf("want %q, got %v", want, err)
			}
		}
		r.Maintain()
		if after, err := os.ReadFile(r.stateFile()); err != nil || string(after) != text || len(r.fake.takes) > 0 {
			t.Errorf("%s: the file or a flow changed: %v", want, err)
		}
	}
}

func TestASecondDaemonIsToldToSetItsOwn(t *testing.T) {
	first := newRig(t, spare)
	first.take(first.request("spare", videoSDP(25, 2)))
	c := first.load(spare)
	c.RuntimeDir += "2"
	second, err := Open(c, first.fake, zap.NewNop())
	testkit.Must(t, err)
	testkit.Must(t, second.Start(c))
	err = second.Take(t.Context(), "a test", 0, Request{Flow: "spare"})
	if second.Receivers()[0].Active.Enabled || !errors.Is(err, ErrForeign) || !strings.Contains(err.Error(), "set state_dir") {
		t.Errorf("%v, with %+v", err, second.Receivers())
	}

	// In the default directory, the state is its maker's even while that is down.
	testkit.Must(t, first.Close())
	shared := newStore(c)
	shared.shared = true
	_, loadErr := shared.load()
	if saveErr := shared.save(state{}); !errors.Is(loadErr, ErrForeign) || !errors.Is(saveErr, ErrForeign) {
		t.Errorf("%v; %v", loadErr, saveErr)
	}
	first.restart(spare)
	first.expectSource("spare", "233.252.0.2:5004 on [red]")
}

func TestWhatIsOnAirIsStoredAsSoonAsItCanBe(t *testing.T) {
	r := newRig(t, spare)
	dir := filepath.Dir(r.stateFile())
	r.fake.whileTaking = func() error { return errors.Join(os.RemoveAll(dir), os.WriteFile(dir, nil, 0o644)) }
	r.take(r.request("spare", videoSDP(25, 2)))
	if got := r.alarms(); got != "state_not_stored" {
		t.Errorf("the alarms are %q", got)
	}
	for range 2 { // first what is in the way, and then the directory itself
		testkit.Must(t, os.RemoveAll(dir))
		r.Maintain()
		if _, err := os.Stat(r.stateFile()); err != nil || r.alarms() != "" {
			t.Errorf("%v, with the alarms %q", err, r.alarms())
		}
	}
	r.restart(spare)
	r.expectSource("spare", "233.252.0.2:5004 on [red]")
}

// FuzzState checks that what is read can be written and read again, and that no record upsets a start.
func FuzzState(f *testing.F) {
	f.Add([]byte(version1))
	f.Add([]byte(`{"version": 1, "flows": {"spare": {"last_sdp": "v=0", "connection": {"legs": [{}, {}, {}]}}}}`))
	f.Add([]byte(`{"version": 1, "flows": {"spare": {"connection": {"enabled": true, "legs": [{"enabled": true, "port": 1, "source": "::1"}]}}}}`))
	r := &rig{t: f, dir: f.TempDir()}
	s, err := newSite(r.load(spare), new(fakeHost).Ports())
	testkit.Must(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		read, err := parseState(data)
		if err != nil {
			return
		}
		lines, _ := s.restore(nil, []string{"spare"}, read.Flows)
		if got := lines[0].receiver(); got.Ring == nil || len(got.Active.Legs) != 2 {
			t.Fatalf("the flow became %+v", got)
		}
		written, err := read.encode()
		if err != nil {
			return // JSON can read a time that it cannot write
		}
		again, err := parseState(written)
		testkit.Must(t, err)
		if rewritten, _ := again.encode(); !bytes.Equal(written, rewritten) {
			t.Fatalf("%s became %s", written, rewritten)
		}
	})
}
