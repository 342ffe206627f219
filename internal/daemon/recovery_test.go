package daemon

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// withFlows gives the site other flows. Each NAME.sdp starts as a copy of the capture's.
func (s *site) withFlows(flows string, sdpNames ...string) {
	text, err := os.ReadFile(s.config)
	testkit.Must(s.t, err)
	before, _, _ := strings.Cut(string(text), "flows:")
	testkit.Write(s.t, s.dir, "ingestd.yaml", before+"flows: ["+flows+"]\n")
	for _, name := range sdpNames {
		testkit.Run(s.t, "cp", s.dir+"/cam.sdp", s.dir+"/"+name+".sdp")
	}
}

func (s *site) startKeepingGoing() *testkit.Daemon {
	return s.start("sh", "-c", `exec "$@" --keep-going`, "-")
}

func (s *site) header(flow status.Flow) string {
	return filepath.Join(s.domain, flow.ID+".mxl-flow", "data")
}

func inode(t *testing.T, path string) uint64 {
	t.Helper()
	var info unix.Stat_t
	testkit.Must(t, unix.Stat(path, &info))
	return info.Ino
}

// isLive makes the test by which MXL's tools decide not to delete a flow.
func isLive(t *testing.T, header string) bool {
	t.Helper()
	file, err := os.Open(header)
	testkit.Must(t, err)
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
}

func codes(alarms []status.Alarm) (all []string) {
	for _, alarm := range alarms {
		all = append(all, alarm.Code)
	}
	return all
}

func TestKeepGoingLeavesOneBadFlowOffTheAir(t *testing.T) {
	s := newSite(t, "")
	s.withFlows("{name: bad, sdp: bad.sdp}, {name: cam, sdp: cam.sdp}", "bad")
	d := s.start()
	ring := s.header(d.Status().Flows[0])
	before := inode(t, ring)
	d.Stop(syscall.SIGTERM)

	testkit.Write(t, s.dir, "bad.sdp", "")
	if r := testkit.Try(t, testkit.Binary(t), "run", "-c", s.config); r.Code != 2 || !strings.Contains(r.Stderr, "bad.sdp") {
		t.Errorf("without the flag: %+v", r)
	}
	d = s.startKeepingGoing()
	testkit.Eventually(t, "the other flow's pictures", func() bool { return d.Status().Flows[1].Grains.Complete > 0 })
	bad := d.Status().Flows[0]
	if bad.State != status.Failed || !slices.Equal(codes(bad.Alarms), []string{"not_admitted"}) || !strings.Contains(bad.Alarms[0].Message, "bad.sdp") {
		t.Errorf("%+v", bad)
	}
	if s.header(bad) != ring || !isLive(t, ring) {
		t.Errorf("the ring of %+v is not kept", bad)
	}
	for _, view := range [][]string{{"status"}, {"flows"}, {"top", "--interval", "100ms"}} {
		if r := s.ask(view...); !strings.Contains(r.Stdout, "bad   failed") || !strings.Contains(r.Stdout, "ALARM bad not_admitted") {
			t.Errorf("%s: %+v", view, r)
		}
	}

	testkit.Must(t, os.Remove(s.dir+"/bad.sdp"))
	if r := s.ask("reload"); r.Code != 0 || r.Stdout != "failed bad\n1 unchanged\n" || !strings.Contains(r.Stderr, "bad.sdp") {
		t.Errorf("while it still fails: %+v", r)
	}
	s.withFlows("{name: bad, sdp: bad.sdp}, {name: cam, sdp: cam.sdp}, {name: new, sdp: none.sdp}")
	if r := s.ask("reload"); r.Code != 2 || !strings.Contains(r.Stderr, "none.sdp") {
		t.Errorf("with a new flow that fails: %+v", r)
	}
	s.withFlows("{name: bad, sdp: bad.sdp}, {name: cam, sdp: cam.sdp}", "bad")
	if r := s.ask("reload"); r.Stdout != "changed bad\n1 unchanged\n" || inode(t, ring) != before || d.Status().Flows[0].State == status.Failed {
		t.Errorf("once it is mended: %+v", r)
	}
	testkit.Write(t, s.dir, "bad.sdp", "")
	if r := s.ask("reload"); r.Code != 2 || d.Status().Flows[0].State == status.Failed {
		t.Errorf("with a flow on air that would fail: %+v", r)
	}

	d.Stop(syscall.SIGTERM)
	s.startKeepingGoing()
	s.withFlows("{name: cam, sdp: cam.sdp}")
	r := s.ask("reload")
	if _, err := os.Stat(ring); err == nil || r.Stdout != "removed bad\n1 unchanged\n" {
		t.Errorf("once it has left the config: %+v, %v", r, err)
	}
}

func TestAReloadsOutcomeIsToldAndShown(t *testing.T) {
	s := newSite(t, "")
	d := s.start()
	if first := d.Status(); first.LastReload != nil || first.Alarms == nil {
		t.Errorf("%+v", first)
	}
	s.withFlows("{name: cam, sdp: cam.sdp, grains: 1}")
	s.ask("reload")
	after := d.Status()
	if last := after.LastReload; last.OK || !strings.Contains(last.Error, "grains") || !slices.Equal(codes(after.Alarms), []string{"reload_rejected"}) {
		t.Errorf("%+v, %+v", last, after.Alarms)
	}
	if r := s.ask("status"); !strings.Contains(r.Stdout, "HOST ALARM reload_rejected") {
		t.Errorf("%+v", r)
	}

	s.withFlows("{name: cam, sdp: cam.sdp, grains: 7}")
	if r := s.ask("reload"); r.Stdout != "changed cam\n0 unchanged\nreaders of cam must reopen it\n" {
		t.Errorf("%+v", r)
	}
	if good := d.Status(); !good.LastReload.OK || !good.LastReload.Time.After(after.LastReload.Time) || len(good.Alarms) > 0 {
		t.Errorf("%+v, %+v", good.LastReload, good.Alarms)
	}
	for options, reopen := range map[string]int{"payload: raw": 1, "on_loss: conceal": 0, "slice_rows: 8": 0, "layout: pool": 1} {
		for _, options := range []string{options, ""} {
			s.withFlows("{name: cam, sdp: cam.sdp, grains: 7, " + options + "}")
			var changes ingest.Changes
			testkit.Must(t, json.Unmarshal([]byte(s.ask("reload", "--json").Stdout), &changes))
			if len(changes.Changed) != 1 || len(changes.Reopen) != reopen {
				t.Errorf("with %q: %+v", options, changes)
			}
		}
	}
}

func TestWhatIsRemovedIsMadeAgain(t *testing.T) {
	s := newSite(t, "")
	d := s.start()
	header := s.header(d.Status().Flows[0])
	// A rename takes it away in one step, so the daemon cannot begin anew half-way.
	for i, path := range []string{filepath.Dir(header), s.domain} {
		testkit.Must(t, os.Rename(path, fmt.Sprint(s.dir, "/gone", i)))
		testkit.Eventually(t, "the ring", func() bool { return strings.Count(d.Output(), "has been made again: its readers must reopen") > i })
		if !isLive(t, header) {
			t.Errorf("after %s went, the ring has no writer", path)
		}
	}
	testkit.Must(t, os.Rename(s.runtimeDir, s.dir+"/gone"))
	testkit.Eventually(t, "the runtime directory", func() bool { return s.ask("reload").Stdout == "1 unchanged\n" })
	if d.Status().PID != d.Pid {
		t.Error("the status is another's")
	}
}

// descriptorStore keeps descriptors as systemd's manual says that it does.
type descriptorStore struct {
	mutex sync.Mutex
	files []*os.File
	ready int
}

func newDescriptorStore(t *testing.T) *descriptorStore {
	store, name := new(descriptorStore), fmt.Sprintf("@ingestd-test-%d-%s", os.Getpid(), t.Name())
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: name})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, socket.Close()) })
	t.Setenv("NOTIFY_SOCKET", name)
	go func() {
		for message, control := make([]byte, 1024), make([]byte, 64); ; {
			n, controlSize, _, _, err := socket.ReadMsgUnix(message, control)
			if err != nil {
				return
			}
			store.handle(string(message[:n]), control[:controlSize])
		}
	}()
	return store
}

func (store *descriptorStore) handle(message string, control []byte) {
	store.mutex.Lock()
	defer store.mutex.Unlock()
	_, name, _ := strings.Cut(message, "FDNAME=")
	switch {
	case message == "READY=1":
		store.ready++
	case strings.HasPrefix(message, "FDSTOREREMOVE=1\n"):
		store.files = slices.DeleteFunc(store.files, func(f *os.File) bool { return f.Name() == name && f.Close() == nil })
	case strings.HasPrefix(message, "FDSTORE=1\n"):
		parts, _ := unix.ParseSocketControlMessage(control)
		fds, _ := unix.ParseUnixRights(&parts[0])
		store.files = append(store.files, os.NewFile(uintptr(fds[0]), name))
	}
}

// await returns the descriptors after so many starts and reloads.
func (store *descriptorStore) await(t *testing.T, ready int) (files []*os.File) {
	testkit.Eventually(t, "the daemon to be ready", func() bool {
		store.mutex.Lock()
		defer store.mutex.Unlock()
		files = slices.Clone(store.files)
		return store.ready == ready
	})
	return files
}

func (s *site) startWith(files []*os.File) (kill func()) {
	var names []string
	for _, file := range files {
		names = append(names, file.Name())
	}
	command := exec.Command("sh", "-c", `LISTEN_PID=$$ exec "$@"`, "-", testkit.Binary(s.t), "run", "--keep-going", "-c", s.config)
	command.Env = append(os.Environ(), fmt.Sprint("LISTEN_FDS=", len(files)), "LISTEN_FDNAMES="+strings.Join(names, ":"))
	command.ExtraFiles = files
	testkit.Must(s.t, command.Start())
	kill = sync.OnceFunc(func() { _, _ = command.Process.Kill(), command.Wait() })
	s.t.Cleanup(kill)
	return kill
}

func TestFlowsStayLockedThroughARestart(t *testing.T) {
	s, store := newSite(t, ""), newDescriptorStore(t)
	s.withFlows("{name: same, sdp: cam.sdp}, {name: longer, sdp: cam.sdp}, {name: bad, sdp: bad.sdp}, {name: dropped, sdp: cam.sdp}", "bad")
	kill := s.startWith(nil)
	files := store.await(t, 1)
	document, err := status.Read(s.runtimeDir)
	testkit.Must(t, err)
	kill()
	expectLive := func(flows []status.Flow) {
		t.Helper()
		folders, _ := filepath.Glob(s.domain + "/*")
		if len(files) != len(flows) || len(folders) != len(flows) {
			t.Errorf("%d locks and %d folders for %d flows", len(files), len(folders), len(flows))
		}
		for _, flow := range flows {
			if !isLive(t, s.header(flow)) {
				t.Errorf("MXL would delete %s", flow.Name)
			}
		}
	}
	expectLive(document.Flows)

	before := inode(t, s.header(document.Flows[0]))
	s.withFlows("{name: same, sdp: cam.sdp}, {name: longer, sdp: cam.sdp, grains: 9}, {name: bad, sdp: bad.sdp}")
	testkit.Write(t, s.dir, "bad.sdp", "")
	kill = s.startWith(files)
	files = store.await(t, 2)
	document, err = status.Read(s.runtimeDir)
	testkit.Must(t, err)
	kill()
	expectLive(document.Flows)
	if f := document.Flows; inode(t, s.header(f[0])) != before || f[0].State == status.Failed || f[1].Ring.Grains != 9 || f[2].State != status.Failed {
		t.Errorf("%+v", f)
	}
}
