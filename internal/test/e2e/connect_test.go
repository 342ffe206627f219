package e2e

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// The second camera's timestamps run one picture ahead, so the pattern in a grain tells which camera it came from.
func TestConnectPutsAnotherCameraBeforeTheSameReader(t *testing.T) {
	const onePicture = 3600
	s := newStudio(t)
	s.flow(t, "second", liveStream(t, 1, 1))
	s.configure(t, []string{redPort}, s.flow(t, "cam", liveStream(t, 0, 1)))
	command := func(args ...string) {
		testkit.Run(t, append([]string{testkit.Binary(t), "--runtime-dir", s.runtime}, args...)...)
	}
	d := s.start(t)
	startCamera(t, s.outside, "red", shot{stream: liveStream(t, 0, 1)})
	startCamera(t, s.outside, "red", shot{stream: liveStream(t, 1, 1), stampShift: onePicture})
	v := startViewer(t, s.domain, d.Status().Flows[0])
	expectCamera := func(when string, ahead uint64) {
		t.Helper()
		seen := v.await(t, present()+5)
		if want := int64((seen.index - ahead) % patternPeriod); seen.picture != want {
			t.Errorf("%s, grain %d holds picture %d, not %d", when, seen.index, seen.picture, want)
		}
	}
	expectCamera("at the start", 0)
	command("connect", "cam", "--sdp", filepath.Join(s.dir, "second.sdp"))
	expectCamera("after the take", 1)
	d.Stop(syscall.SIGKILL)
	d = s.start(t)
	expectCamera("after a kill", 1)

	command("disconnect", "cam")
	parkedFrom := present() + 2
	testkit.Eventually(t, "some pictures' time", func() bool { return present() > parkedFrom+5 })
	if after := d.Status(); after.Flows[0].State != status.Disconnected || len(after.Flows[0].Alarms) > 0 || after.Ports[0].Groups != 0 {
		t.Errorf("a parked flow: %+v", after)
	}
	parkedTo := present() - 2
	command("connect", "cam", "--sdp", filepath.Join(s.dir, "cam.sdp"))
	expectCamera("back on the first camera", 0)
	if good := v.await(t, parkedFrom); good.index < parkedTo {
		t.Errorf("grain %d passed as good while the flow was parked", good.index)
	}
	v.checkWhole(t)
}
