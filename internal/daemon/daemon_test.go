package daemon

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// site is a config with one flow, whose port plays five small pictures.
type site struct {
	t                               *testing.T
	dir, config, domain, runtimeDir string
}

func newSite(t *testing.T, settings string) *site {
	s := &site{t: t, dir: testkit.Domain(t)}
	testkit.Must(t, os.Chmod(s.dir, 0o755))
	s.domain, s.runtimeDir = filepath.Join(s.dir, "mxl"), filepath.Join(s.dir, "run")
	testkit.Run(t, testkit.Binary(t), "gen", "-o", s.dir+"/cam.pcap", "--format", "96x8p25", "--pictures", "5")
	s.config = testkit.Write(t, s.dir, "ingestd.yaml", fmt.Sprintf(
		"domain: mxl\nruntime_dir: run\nstate_dir: state\nports: [{name: red, device: 'net_pcap0,rx_pcap=%s/cam.pcap'}]\nflows: [{name: cam, sdp: cam.sdp}]\n%s\n", s.dir, settings))
	return s
}

func (s *site) start(prefix ...string) *testkit.Daemon {
	return testkit.StartDaemon(s.t, s.config, s.runtimeDir, prefix...)
}

func (s *site) ask(args ...string) testkit.Result {
	return testkit.Try(s.t, append([]string{testkit.Binary(s.t), "--runtime-dir", s.runtimeDir}, args...)...)
}

func expectRefusal(t *testing.T, r testkit.Result, want string) {
	t.Helper()
	if r.Code != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, want) || strings.Count(r.Stderr, "\n") != 1 {
		t.Errorf("want exit 1 and one line with %q, got %+v", want, r)
	}
}

func TestADeadDaemonIsToldFromALiveOne(t *testing.T) {
	s := newSite(t, "")
	expectRefusal(t, s.ask("status"), "no ingestd is running")
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		d := s.start()
		if r := s.ask("reload"); r.Stdout != "1 unchanged\n" {
			t.Errorf("a live daemon's reload: %+v", r)
		}
		d.Stop(signal)
		for _, command := range []string{"status", "flows", "memseg", "top", "reload"} {
			expectRefusal(t, s.ask(command), "not running any more")
		}
	}
}

func TestASecondDaemonIsRefused(t *testing.T) {
	s := newSite(t, "")
	d := s.start()
	expectRefusal(t, testkit.Try(t, testkit.Binary(t), "run", "-c", s.config), "already running")
	text, err := os.ReadFile(s.config)
	testkit.Must(t, err)
	elsewhere := testkit.Write(t, s.dir, "other.yaml", strings.Replace(string(text), "runtime_dir: run", "runtime_dir: other", 1))
	expectRefusal(t, testkit.Try(t, testkit.Binary(t), "run", "-c", elsewhere), "another writer holds it")

	after := d.Status()
	if _, err := os.Stat(filepath.Join(s.domain, after.Flows[0].ID+".mxl-flow", "data")); err != nil || after.PID != d.Pid || s.ask("reload").Code != 0 {
		t.Errorf("the first daemon was disturbed: %v, %+v", err, after)
	}
}

func TestTheControlSocketIsForItsOwnerAndGroup(t *testing.T) {
	testkit.Need(t, "setpriv")
	if os.Getuid() != 0 {
		testkit.Missing(t, "root, to be other users")
	}
	s := newSite(t, "")
	testkit.Run(t, "install", "-m", "755", testkit.Binary(t), s.dir)
	as := func(group, command string) testkit.Result {
		return testkit.Try(t, "setpriv", "--reuid=65534", "--regid="+group, "--clear-groups", s.dir+"/ingestd", command, "--runtime-dir", s.runtimeDir)
	}
	for _, umask := range []string{"000", "022"} {
		d := s.start("sh", "-c", "umask "+umask+`; exec "$@"`, "-")
		expectRefusal(t, as("65534", "reload"), "only the daemon's user and group")
		if member, reader := as("0", "reload"), as("65534", "status"); member.Code != 0 || reader.Code != 0 {
			t.Errorf("with umask %s, the group's reload gave %+v, and another's status %+v", umask, member, reader)
		}
		d.Stop(syscall.SIGTERM)
	}
}

func TestMetricsAddress(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	address := taken.Addr().String()
	s := newSite(t, "metrics: "+address)
	expectRefusal(t, testkit.Try(t, testkit.Binary(t), "run", "-c", s.config), "cannot serve metrics on "+address)
	for _, dir := range []string{s.domain, s.runtimeDir} {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s was created", dir)
		}
	}

	taken.Close()
	s.start()
	for route, want := range map[string]string{"/readyz": "ok\n", "/healthz": "ok\n", "/metrics": `ingestd_flow_state{flow="cam",state="lost"} 1`} {
		testkit.Eventually(t, route, func() bool {
			answer, err := http.Get("http://" + address + route)
			testkit.Must(t, err)
			defer answer.Body.Close()
			body, err := io.ReadAll(answer.Body)
			return err == nil && answer.StatusCode == http.StatusOK && strings.Contains(string(body), want)
		})
	}
}

func TestSystemdIsToldOfEachStage(t *testing.T) {
	s, next := newSite(t, ""), fakeSystemd(t)
	await := func(prefixes ...string) {
		for _, prefix := range prefixes {
			testkit.Eventually(t, prefix, func() bool { return strings.HasPrefix(next(), prefix) })
		}
	}
	d := s.start()
	await("READY=1", "WATCHDOG=1")
	testkit.Write(t, s.dir, "ingestd.yaml", "wrong") // a rejected reload ends too
	testkit.Must(t, d.Signal(syscall.SIGHUP))
	await("RELOADING=1\nMONOTONIC_USEC=", "READY=1")
	testkit.Must(t, d.Signal(syscall.SIGTERM))
	await("STOPPING=1")
}

func TestACablePulledIsLoggedForThePort(t *testing.T) {
	s, space := newSite(t, ""), testkit.NewNamespace(t)
	space.IP(t, "link", "add", "near", "up", "type", "veth", "peer", "far")
	space.IP(t, "link", "set", "far", "up")
	testkit.Write(t, s.dir, "ingestd.yaml", "domain: mxl\nruntime_dir: run\nports: [{name: red, interface: near, driver: af_packet}]\n"+
		"flows: [{name: a, sdp: cam.sdp}, {name: b, sdp: cam.sdp}]")
	d := s.start(space.Command()...)
	testkit.Eventually(t, "both flows' alarms", func() bool { return strings.Count(d.Output(), "no_packets") == 2 })
	before := len(d.Output())
	for _, state := range []string{"down", "up"} {
		space.IP(t, "link", "set", "far", state)
		testkit.Eventually(t, "the link "+state, func() bool {
			return strings.Contains(d.Output()[before:], "link "+state+` {"port": "red", "flows": ["a", "b"]}`)
		})
	}
	if log := d.Output()[before:]; strings.Count(log, "\n") != 2 {
		t.Errorf("want two lines, got:\n%s", log)
	}
}

func TestTop(t *testing.T) {
	s := newSite(t, "")
	d := s.start()
	testkit.Eventually(t, "the capture's end", func() bool { return strings.Contains(d.Output(), "no_packets") })
	view := s.ask("top", "--interval", "100ms").Stdout
	for _, want := range []string{`memseg +\[[#.]{20}\] +2 of 128`, `core \d+ +\[`, `red +up +0.0 `, `cam +lost +0.0 +\d+ +0 +red +0.0 +0 +no_packets`, `ALARM cam no_packets`} {
		if !regexp.MustCompile(want).MatchString(view) {
			t.Errorf("no %s in:\n%s", want, view)
		}
	}

	// On a terminal it outlives the daemon, and leaves the terminal as it was.
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	testkit.Must(t, err)
	defer terminal.Close()
	fd := int(terminal.Fd())
	testkit.Must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	testkit.Must(t, err)
	top := testkit.Start(t, "sh", "-c", fmt.Sprintf(`exec "$@" <>/dev/pts/%d >&0`, number), "-", testkit.Binary(t), "top", "--interval", "100ms", "--runtime-dir", s.runtimeDir)
	testkit.Must(t, unix.SetNonblock(fd, true))
	var shown []byte
	await := func(text string) {
		shown = nil
		testkit.Eventually(t, "top to show "+text, func() bool {
			more := make([]byte, 1<<16)
			n, _ := unix.Read(fd, more) // nothing yet, perhaps
			shown = append(shown, more[:max(n, 0)]...)
			return strings.Contains(string(shown), text)
		})
	}
	await("no_packets")
	d.Stop(syscall.SIGKILL)
	await("not running any more")
	await(fmt.Sprint("pid ", s.start().Pid))
	_, err = terminal.WriteString("q")
	testkit.Must(t, err)
	await("\x1b[?1049l")
	testkit.Eventually(t, "top to end", top.Ended)
	if settings, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil || settings.Lflag&unix.ECHO == 0 || top.Stop(0) != 0 {
		t.Errorf("top failed, or left the terminal raw: %v", err)
	}
}
