package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func (s *studio) mustReload(t *testing.T, want string) {
	t.Helper()
	if result := s.reload(t); result.Code != 0 || result.Stdout != want {
		t.Fatalf("want %q from the reload, got %+v", want, result)
	}
}

func flowNames(d *status.Document) (names []string) {
	for _, flow := range d.Flows {
		names = append(names, flow.Name)
	}
	return names
}

func TestReloadsCostASteadyFlowNoPicture(t *testing.T) {
	s := newStudio(t)
	a, ports := s.goOnAir(t, "driver: auto", shot{}), []string{redPort}
	steady, guest := s.flow(t, "steady", liveStream(t, 0, 1)), s.flow(t, "guest", liveStream(t, 1, 1))
	startCamera(t, s.outside, "red", shot{stream: liveStream(t, 1, 1)})
	for round := range 50 {
		s.configure(t, ports, guest, steady)
		s.mustReload(t, "added guest\n1 unchanged\n")
		if round%10 == 0 {
			testkit.Eventually(t, "the guest's pictures", func() bool { return a.Status().Flows[0].Grains.Complete > 0 })
		}
		s.configure(t, ports, steady)
		s.mustReload(t, "removed guest\n1 unchanged\n")
	}
	a.checkSteady(t)
	folders, err := os.ReadDir(s.domain)
	testkit.Must(t, err)
	if after := a.Status(); after.Flows[0].Packets.Lost > 0 || after.Memseg.Flows != 1 || after.Ports[0].Groups != 1 || len(folders) != 1 {
		t.Errorf("the domain holds %v, and the status is %+v", folders, after)
	}
}

func TestRejectedReloadKeepsTheOldFlows(t *testing.T) {
	s := newStudio(t)
	a, steady := s.goOnAir(t, "driver: auto", shot{}), s.flow(t, "steady", liveStream(t, 0, 1))
	var tooMany []string
	for n := range 130 {
		tooMany = append(tooMany, s.flow(t, fmt.Sprint("flow", n), liveStream(t, n+1, 1)))
	}
	testkit.Write(t, s.dir, "broken.sdp", "v=0\n")
	for _, c := range []struct {
		port    string
		flows   []string
		message string
	}{
		{redPort, []string{tooMany[0], steady + ", colour: blue"}, "colour"},
		{redPort, []string{tooMany[0], "name: broken, sdp: broken.sdp"}, "broken.sdp"},
		{redPort, tooMany, "128"},
		{redPort + ", vlan: 7", tooMany[:1], "ports needs a restart"},
	} {
		s.configure(t, []string{c.port}, c.flows...)
		if result := s.reload(t); result.Code != 2 || !strings.Contains(result.Stderr, c.message) {
			t.Errorf("want exit 2 and %q, got %+v", c.message, result)
		}
		folders, err := os.ReadDir(s.domain)
		testkit.Must(t, err)
		if names := flowNames(a.Status()); !slices.Equal(names, []string{"steady"}) || len(folders) != 1 {
			t.Errorf("after the error with %q, the flows are %v and the domain holds %v", c.message, names, folders)
		}
	}
	a.checkSteady(t)
}

func TestHangupPicksUpAChangedSDP(t *testing.T) {
	s := newStudio(t)
	wire := s.tapDuties(t, "red")
	a, steady := s.goOnAir(t, "driver: auto", shot{}), s.flow(t, "steady", liveStream(t, 0, 1))
	s.configure(t, []string{redPort}, steady, s.flow(t, "moved", liveStream(t, 1, 1)))
	testkit.Must(t, a.Signal(syscall.SIGHUP))
	testkit.Eventually(t, "the new flow", func() bool { return len(a.Status().Flows) == 2 })
	moved := startViewer(t, s.domain, a.Status().Flows[1])

	// Only the new address has a sender, and the reader keeps the ring that it mapped before.
	c := startCamera(t, s.outside, "red", shot{stream: liveStream(t, 2, 1)})
	s.flow(t, "moved", liveStream(t, 2, 1))
	testkit.Must(t, a.Signal(syscall.SIGHUP))
	first := moved.await(t, 0).index
	a.checkSteady(t)
	moved.checkNoneLost(t, c, first)
	judge(t, wire.seen(), "igmp.maddr == 233.252.0.3 && igmp.record_type == 6", "igmp.maddr == 233.252.0.5 && igmp.record_type == 5")
}

func TestFlowsShareAGroup(t *testing.T) {
	s := newStudio(t)
	wire := s.tapDuties(t, "red")
	// The twin differs only in its source, and stamps each picture with the next index.
	twin := liveStream(t, 0, 1)
	twin.Legs[0].Sources[0] = twin.Legs[0].Sources[0].Next()
	startCamera(t, s.outside, "red", shot{stream: twin, stampShift: 3600})
	a, steady := s.goOnAir(t, "driver: auto", shot{}), s.flow(t, "steady", liveStream(t, 0, 1))
	s.configure(t, []string{redPort}, steady, s.flow(t, "twin", twin))
	s.mustReload(t, "added twin\n1 unchanged\n")
	t.Run("the twin", func(t *testing.T) {
		if first := startViewer(t, s.domain, a.Status().Flows[1]).await(t, 0); uint64(first.picture) != (first.index-1)%patternPeriod {
			t.Errorf("grain %d holds picture %d", first.index, first.picture)
		}
	})
	s.configure(t, []string{redPort}, steady)
	s.mustReload(t, "removed twin\n1 unchanged\n")
	a.checkSteady(t)
	awaitFrame(t, wire, "the twin's source to be blocked", func(frame []byte) bool {
		return bytes.Contains(igmpMessage(frame), []byte{6, 0, 0, 1, 233, 252, 0, 1, 192, 0, 2, 2})
	})
}

func TestReaderSurvivesKills(t *testing.T) {
	s := newStudio(t)
	// In a short ring every slot holds an old picture, which a careless restart would offer as new.
	s.flow(t, "steady", liveStream(t, 0, 1))
	s.configure(t, []string{redPort}, "name: steady, sdp: steady.sdp, grains: 6, slice_rows: 1")
	startCamera(t, s.outside, "red", shot{stream: liveStream(t, 0, 1)})
	d := s.start(t)
	v, random := startViewer(t, s.domain, d.Status().Flows[0]), rand.New(rand.NewPCG(5, 2))
	v.await(t, present()+6)
	var recoveries []time.Duration
	for kill := range 20 {
		time.Sleep(time.Duration(random.Int64N(int64(300 * time.Millisecond))))
		d.Stop(syscall.SIGKILL)
		if kill%4 == 3 { // and once more, somewhere in the start
			starting := testkit.Start(t, s.host.Command(testkit.Binary(t), "run", "--config", s.config)...)
			time.Sleep(time.Duration(random.Int64N(int64(slices.Min(recoveries)))))
			starting.Stop(syscall.SIGKILL)
		}
		began, index := time.Now(), present()+1
		d = s.start(t)
		recoveries = append(recoveries, v.await(t, index).at.Sub(began).Round(time.Millisecond))
		checkDriver(t, d, "af_xdp")
	}
	v.checkPictures(t)
	if left, _ := filepath.Glob(filepath.Join(s.domain, "*")); len(left) != 1 {
		t.Errorf("the domain holds %v", left)
	}
	slices.Sort(recoveries)
	t.Logf("%d good pictures; from each start to the first: %v", len(v.seen()), recoveries)
}
