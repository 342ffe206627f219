package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// claimAndListen holds a runtime directory as a daemon does, and answers each reload with a count of unchanged flows.
func claimAndListen(t *testing.T, dir string, unchanged int) (*controlSocket, *status.Publisher) {
	publisher, err := status.Claim(dir)
	testkit.Must(t, err)
	control, err := listen(dir)
	testkit.Must(t, err)
	go func() {
		for {
			select {
			case reply := <-control.reloads:
				reply <- reloadReply{Changes: ingest.Changes{Unchanged: unchanged}}
			case <-control.closed:
				return
			}
		}
	}()
	t.Cleanup(func() {
		control.Close()
		testkit.Must(t, publisher.Close())
	})
	return control, publisher
}

func expectAnswer(t *testing.T, dir string, unchanged int) {
	t.Helper()
	changes, err := Reload(dir)
	if err != nil || changes.Unchanged != unchanged {
		t.Errorf("want the daemon with %d flows, got %+v, %v", unchanged, changes, err)
	}
}

func TestWhatIsRemovedFromTheRuntimeDirectoryIsMadeAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	control, publisher := claimAndListen(t, dir, 1)
	for _, name := range []string{"", "lock", socketFile} {
		testkit.Must(t, os.RemoveAll(filepath.Join(dir, name)))
		for _, want := range []bool{true, false} {
			remade, err := control.restore(publisher)
			if err != nil || remade != want {
				t.Errorf("without %q: want %v, got %v, %v", name, want, remade, err)
			}
		}
		expectAnswer(t, dir, 1)
	}
}

func TestARuntimeDirectoryThatAnotherDaemonTookIsLeftToIt(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	control, publisher := claimAndListen(t, dir, 1)
	testkit.Must(t, os.RemoveAll(dir))
	claimAndListen(t, dir, 2)
	_, err := control.restore(publisher)
	if err == nil || !strings.Contains(err.Error(), "another ingestd") {
		t.Errorf("got %v", err)
	}
	expectAnswer(t, dir, 2)
}
