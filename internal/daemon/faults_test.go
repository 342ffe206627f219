package daemon

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// expectAlive waits for a reload's answer, and then for a new status.
func (s *site) expectAlive(d *testkit.Daemon) {
	s.t.Helper()
	if r := s.ask("reload"); r.Stdout != "1 unchanged\n" {
		s.t.Fatalf("the reload gave %+v", r)
	}
	last := d.Status().Time
	testkit.Eventually(s.t, "a new status", func() bool { return d.Status().Time.After(last) })
}

func expectCleanStop(t *testing.T, d *testkit.Daemon) {
	t.Helper()
	if code := d.Stop(syscall.SIGTERM); code != 0 {
		t.Errorf("SIGTERM gave the exit status %d", code)
	}
}

// logPipe returns a pipe that nobody reads, and a command prefix that sends all output there.
func logPipe(t *testing.T, full bool) (pipe *os.File, prefix []string) {
	path := filepath.Join(t.TempDir(), "log")
	testkit.Must(t, unix.Mkfifo(path, 0o600))
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	testkit.Must(t, err)
	for full && err == nil {
		_, err = unix.Write(fd, []byte(strings.Repeat("\n", 4096)))
	}
	pipe = os.NewFile(uintptr(fd), path)
	t.Cleanup(func() { pipe.Close() })
	return pipe, []string{"sh", "-c", `exec "$@" >"$0" 2>&1`, path}
}

func TestAClosedLogDoesNotEndTheDaemon(t *testing.T) {
	s := newSite(t, "")
	pipe, prefix := logPipe(t, false)
	d := s.start(prefix...)
	pipe.Close()
	s.expectAlive(d)
	expectCleanStop(t, d)
}

func TestAFullLogDoesNotHoldUpTheDaemon(t *testing.T) {
	s := newSite(t, "eal_args: [--log-level=*:debug]")
	_, prefix := logPipe(t, true)
	d := s.start(prefix...)
	s.expectAlive(d)
	expectCleanStop(t, d)
}

func TestAFullLogDoesNotHoldUpAFailedStart(t *testing.T) {
	// EAL prints its complaint about an argument by itself, not through its log.
	for settings, want := range map[string]int{"nonsense: 1": 2, "eal_args: [--nonsense]": 1} {
		s := newSite(t, settings)
		_, prefix := logPipe(t, true)
		r := testkit.Try(t, append(prefix, testkit.Binary(t), "run", "-c", s.config)...)
		if r.Code != want {
			t.Errorf("with %q the exit status is %d, want %d", settings, r.Code, want)
		}
	}
}

func TestWhatEALPrintsReachesTheLog(t *testing.T) {
	r := testkit.Try(t, testkit.Binary(t), "run", "-c", newSite(t, "eal_args: [--nonsense]").config)
	if !strings.Contains(r.Stderr, "unrecognized option '--nonsense'") || r.Stdout != "" {
		t.Errorf("got %+v", r)
	}
}

func TestAStraySignalDoesNothing(t *testing.T) {
	meant := []syscall.Signal{
		unix.SIGINT, unix.SIGTERM, unix.SIGKILL, unix.SIGSTOP, unix.SIGCONT,
		unix.SIGABRT, unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS,
	}
	s := newSite(t, "")
	d := s.start()
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", d.Pid))
	testkit.Must(t, err)
	for signal := syscall.Signal(1); signal <= 64; signal++ {
		if slices.Contains(meant, signal) {
			continue
		}
		// The kernel may pick any thread, and some are DPDK's.
		for _, thread := range threads {
			id, err := strconv.Atoi(thread.Name())
			testkit.Must(t, err)
			_ = unix.Kill(d.Pid, signal)
			if signal != sigSetID {
				_ = unix.Tgkill(d.Pid, id, signal) // it may have ended
			}
		}
	}
	s.expectAlive(d)
	// A thread may have blocked its signal just then, so ask the kernel too.
	_, mask, _ := strings.Cut(testkit.Run(t, "grep", "SigIgn", fmt.Sprintf("/proc/%d/status", d.Pid)), "\t")
	ignored, err := strconv.ParseUint(strings.TrimSpace(mask), 16, 64)
	testkit.Must(t, err)
	for _, signal := range []syscall.Signal{unix.SIGQUIT, unix.SIGUSR1, unix.SIGSTKFLT, unix.SIGTSTP, 32, 34, 64} {
		if ignored>>(signal-1)&1 == 0 {
			t.Errorf("signal %d is not ignored", signal)
		}
	}
	if code := d.Stop(syscall.SIGABRT); code != 2 || !strings.Contains(d.Output(), "goroutine ") {
		t.Errorf("the watchdog's signal gave the exit status %d, or no stacks", code)
	}
}

// sigSetID is the C library's own, between its threads.
const sigSetID = 33

func TestIdleClientsKeepNobodyOut(t *testing.T) {
	testkit.Need(t, "prlimit")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	address := free.Addr().String()
	free.Close()
	s := newSite(t, "metrics: "+address)
	d := s.start("prlimit", "--nofile=256")
	for _, client := range []struct{ network, address, says string }{
		{"tcp", address, ""},
		{"tcp", address, "GET /healthz HTTP/1.1\r\nHo"},
		{"tcp", address, "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"},
		{"unix", filepath.Join(s.runtimeDir, socketFile), ""},
	} {
		for range 300 {
			connection, err := net.Dial(client.network, client.address)
			testkit.Must(t, err)
			defer connection.Close()
			_, _ = io.WriteString(connection, client.says) // it may have been shown out already
		}
	}
	s.expectAlive(d)
	answer, err := (&http.Client{Timeout: time.Minute}).Get("http://" + address + "/healthz")
	testkit.Must(t, err)
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK || strings.Contains(d.Output(), "too many open files") {
		t.Errorf("the health is %s, or the daemon ran out of descriptors", answer.Status)
	}
}

func TestAnSDPThatBlocksOnlyFailsItsReload(t *testing.T) {
	s := newSite(t, "")
	d := s.start()
	sdp := filepath.Join(s.dir, "cam.sdp")
	testkit.Must(t, os.Rename(sdp, sdp+".good"))
	testkit.Must(t, unix.Mkfifo(sdp, 0o644))
	if r := s.ask("reload"); r.Code != 2 || !strings.Contains(r.Stderr, "cam.sdp: it is a pipe") {
		t.Errorf("the reload gave %+v", r)
	}
	testkit.Must(t, os.Rename(sdp+".good", sdp))
	s.expectAlive(d)
	expectCleanStop(t, d)
}
