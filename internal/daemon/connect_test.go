package daemon

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// newRouter is a site whose port is silent, with the sources a.sdp and b.sdp, and big.sdp of another format.
func newRouter(t *testing.T, flows string) *site {
	s := &site{t: t, dir: testkit.Domain(t)}
	s.domain = filepath.Join(s.dir, "mxl")
	s.runtimeDir = filepath.Join(s.dir, "run")
	s.writeSDP("a.sdp", 1, 96)
	s.writeSDP("b.sdp", 2, 96)
	s.writeSDP("big.sdp", 3, 192)
	s.route(flows)
	return s
}

func (s *site) writeSDP(name string, group, width int) {
	testkit.Write(s.t, s.dir, name, fmt.Sprintf("v=0\nm=video 5004 RTP/AVP 96\nc=IN IP4 233.252.0.%d/64\na=rtpmap:96 raw/90000\n"+
		"a=fmtp:96 sampling=YCbCr-4:2:2; width=%d; height=8; exactframerate=25; depth=10; colorimetry=BT709\n", group, width))
}

func (s *site) route(flows string) {
	s.config = testkit.Write(s.t, s.dir, "ingestd.yaml",
		"domain: mxl\nruntime_dir: run\nstate_dir: state\nports: [{name: red, device: 'net_ring0'}]\nflows: "+flows+"\n")
}

func (s *site) connect(flow, file string) testkit.Result {
	return s.ask("connect", flow, "--sdp", filepath.Join(s.dir, file))
}

func (s *site) succeeds(r testkit.Result, want string) {
	s.t.Helper()
	if r.Code != 0 || !strings.Contains(r.Stdout, want) {
		s.t.Fatalf("want %q, got %+v", want, r)
	}
}

// expectGroups compares the last byte of each flow's group, or 0 for a flow that is disconnected.
func expectGroups(t *testing.T, d *testkit.Daemon, want ...int) {
	t.Helper()
	var got []int
	for _, flow := range d.Status().Flows {
		group := -1
		if len(flow.Legs) > 0 {
			_, err := fmt.Sscanf(flow.Legs[0].Group, "233.252.0.%d", &group)
			testkit.Must(t, err)
		} else if flow.State == status.Disconnected {
			group = 0
		}
		got = append(got, group)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the flows have the groups %v, not %v", got, want)
	}
}

func hasAlarm(alarms []status.Alarm, code string) bool {
	return slices.ContainsFunc(alarms, func(a status.Alarm) bool { return a.Code == code })
}

func TestConnectionsOutliveAReloadAKillAndAReboot(t *testing.T) {
	s := newRouter(t, "[{name: cam, sdp: a.sdp}, {name: parked, sdp: a.sdp}, {name: spare, format: 96x8p25}]")
	d := s.start()
	expectGroups(t, d, 1, 1, 0)
	if _, err := os.Stat(s.dir + "/state"); err == nil {
		t.Error("the state directory was made with nothing to store")
	}
	s.succeeds(s.connect("cam", "b.sdp"), "connected cam to 233.252.0.2:5004\n")
	s.succeeds(s.connect("spare", "a.sdp"), "connected spare")
	s.succeeds(s.ask("disconnect", "parked"), "disconnected parked\n")
	expectGroups(t, d, 2, 0, 1)
	made := d.Status().Flows[0].Connection
	logged := regexp.MustCompile(`flow switched.*"flow": "cam", "by": "(uid \d+, pid \d+)", "old": "233.252.0.1:5004", "new": "233.252.0.2:5004"`)
	testkit.Eventually(t, "the switch in the log", func() bool { return logged.MatchString(d.Output()) })
	if made == nil || made.By != logged.FindStringSubmatch(d.Output())[1] || !strings.HasPrefix(made.By, fmt.Sprint("uid ", os.Getuid(), ",")) {
		t.Fatalf("the status has %+v", made)
	}

	s.succeeds(s.ask("reload"), "3 unchanged\n")
	expectGroups(t, d, 2, 0, 1)
	d.Stop(syscall.SIGKILL)
	d = s.start()
	expectGroups(t, d, 2, 0, 1)
	if strings.Contains(d.Output(), `"reused": false`) {
		t.Error("a ring was made anew, and its readers stranded")
	}
	d.Stop(syscall.SIGKILL)
	testkit.Must(t, os.RemoveAll(s.domain))
	testkit.Must(t, os.RemoveAll(s.runtimeDir))
	d = s.start()
	expectGroups(t, d, 2, 0, 1)
	if restored := d.Status().Flows[0].Connection; restored == nil || *restored != *made {
		t.Errorf("%+v came back as %+v", made, restored)
	}
}

func TestAChangedSDPFileWins(t *testing.T) {
	s := newRouter(t, "[{name: cam, sdp: a.sdp}]")
	d := s.start()
	s.succeeds(s.connect("cam", "b.sdp"), "connected")
	text, err := os.ReadFile(s.dir + "/a.sdp")
	testkit.Must(t, err)
	testkit.Write(t, s.dir, "a.sdp", "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
	s.succeeds(s.ask("reload"), "1 unchanged")
	expectGroups(t, d, 2)

	// The file names the source that the host was started with, and still wins.
	testkit.Write(t, s.dir, "a.sdp", string(text)+"i=back to the first camera\n")
	s.succeeds(s.ask("reload"), "changed cam\n0 unchanged")
	expectGroups(t, d, 1)
	testkit.Write(t, s.dir, "a.sdp", string(text))
	s.succeeds(s.ask("reload"), "1 unchanged")
	expectGroups(t, d, 1)

	s.succeeds(s.connect("cam", "b.sdp"), "connected")
	d.Stop(syscall.SIGTERM)
	s.writeSDP("a.sdp", 7, 96)
	d = s.start()
	expectGroups(t, d, 7)
	if c := d.Status().Flows[0].Connection; c != nil {
		t.Errorf("the config's source was made by %+v", c)
	}
}

func TestAnotherFormatGetsANewRingUnlessTheFormatIsFixed(t *testing.T) {
	const flows = "[{name: cam, sdp: a.sdp%s}, {name: fixed, sdp: a.sdp, format: 96x8p25}, {name: other, sdp: a.sdp}]"
	s := newRouter(t, fmt.Sprintf(flows, ""))
	d := s.start()
	first := d.Status().Flows[0].ID
	s.succeeds(s.connect("other", "b.sdp"), "connected")
	if r := s.connect("fixed", "big.sdp"); r.Code != 2 || !strings.Contains(r.Stderr, "192x8") {
		t.Errorf("%+v", r)
	}
	r := s.connect("cam", "big.sdp")
	second := d.Status().Flows[0].ID
	s.succeeds(r, "cam has a new ring, with the id "+second)
	expectGroups(t, d, 3, 1, 2)
	s.succeeds(s.ask("disconnect", "cam"), "disconnected")
	d.Stop(syscall.SIGKILL)
	d = s.start()
	folders := testkit.Run(t, "ls", s.domain)
	if d.Status().Flows[0].ID != second || strings.Contains(folders, first) || !strings.Contains(folders, second) {
		t.Errorf("the ring went from %s to %s, and now the domain holds %s", first, second, folders)
	}

	s.succeeds(s.connect("cam", "big.sdp"), "connected")
	d.Stop(syscall.SIGTERM)
	s.route(fmt.Sprintf(flows, ", format: 96x8p25"))
	d = s.start()
	expectGroups(t, d, 1, 1, 2)
	if cam := d.Status().Flows[0]; !hasAlarm(cam.Alarms, "connection_not_restored") {
		t.Errorf("a connection that no longer fits went unmentioned: %+v", cam)
	}
	s.route(fmt.Sprintf(flows, ""))
	s.succeeds(s.ask("reload"), "changed cam")
	expectGroups(t, d, 3, 1, 2)
}

func TestAZeroCopyFlowCanBeParkedAndConnected(t *testing.T) {
	s := newRouter(t, "[{name: cam, sdp: a.sdp, payload: raw, zero_copy: true}]")
	d := s.start()
	before := d.Status().Flows[0]
	s.succeeds(s.ask("disconnect", "cam"), "disconnected")
	expectGroups(t, d, 0)
	s.succeeds(s.connect("cam", "b.sdp"), "connected")
	expectGroups(t, d, 2)
	if after := d.Status().Flows[0]; after.ID != before.ID || after.Path != before.Path {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestWrongSwitchesAreRefused(t *testing.T) {
	s := newRouter(t, "[{name: cam, sdp: a.sdp}]")
	d := s.start()
	testkit.Write(t, s.dir, "empty.sdp", "")
	testkit.Write(t, s.dir, "huge.sdp", strings.Repeat("x", 1<<20+1))
	testkit.Write(t, s.dir, "sound.sdp", "v=0\nm=audio 5004 RTP/AVP 97\nc=IN IP4 233.252.0.9/64\na=rtpmap:97 L24/48000/2\n")
	for want, r := range map[string]testkit.Result{
		`no flow "ca\x1bm"`: s.connect("ca\x1bm", "b.sdp"),
		`no flow "gone"`:    s.ask("disconnect", "gone"),
		"absent.sdp":        s.connect("cam", "absent.sdp"),
		"empty":             s.connect("cam", "empty.sdp"),
		"1 MiB":             s.connect("cam", "huge.sdp"),
		"audio":             s.connect("cam", "sound.sdp"),
	} {
		if r.Code != 2 || r.Stdout != "" || !strings.Contains(r.Stderr, want) {
			t.Errorf("want exit 2 and %q, got %+v", want, r)
		}
	}
	testkit.Write(t, s.dir, "state", "a file in the directory's place")
	expectRefusal(t, s.connect("cam", "b.sdp"), "state_dir")
	expectGroups(t, d, 1)
}

func TestADamagedStateStopsTheStartUnlessItIsToKeepGoing(t *testing.T) {
	const text = `{"version": 1, "flows": {"cam": {"conn`
	s := newRouter(t, "[{name: cam, sdp: a.sdp}]")
	testkit.Must(t, os.Mkdir(s.dir+"/state", 0o755))
	file := testkit.Write(t, s.dir, "state/state.json", text)
	expectRefusal(t, testkit.Try(t, testkit.Binary(t), "run", "-c", s.config), file+" cannot be used: it is damaged")

	d := s.start("sh", "-c", `exec "$@" --keep-going`, "-")
	expectRefusal(t, s.connect("cam", "b.sdp"), "it is damaged")
	expectGroups(t, d, 1)
	if !hasAlarm(d.Status().Alarms, "state_unusable") || testkit.Run(t, "cat", file) != text {
		t.Errorf("the file changed, or there is no alarm: %+v", d.Status().Alarms)
	}
	testkit.Must(t, os.Rename(file, file+".damaged"))
	s.succeeds(s.connect("cam", "b.sdp"), "connected")
	if alarms := d.Status().Alarms; len(alarms) > 0 {
		t.Errorf("%+v", alarms)
	}
}
