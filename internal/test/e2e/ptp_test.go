package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

const (
	redPTPPort  = redPort + ", driver: af_xdp"
	bluePTPPort = "name: blue, interface: blue, driver: af_xdp, address: 198.51.100.10/24"
	// The grandmasters' identities, as an SDP spells them.
	houseClock  = "02-00-00-FF-FE-00-00-0A"
	secondClock = "02-00-00-FF-FE-00-00-0B"
)

// newPTPStudio has red and blue, with an address at the far end of each.
func newPTPStudio(t *testing.T) *studio {
	s := newStudio(t)
	cable(t, s.host, "blue", s.outside, "blue")
	s.outside.IP(t, "address", "add", "192.0.2.1/24", "dev", "red")
	s.outside.IP(t, "address", "add", "198.51.100.1/24", "dev", "blue")
	return s
}

// spelledForPTP4L turns 02-00-00-FF-FE-00-00-0A into 020000.fffe.00000a.
func spelledForPTP4L(identity string) string {
	digits := strings.ToLower(strings.ReplaceAll(identity, "-", ""))
	return digits[:6] + "." + digits[6:10] + "." + digits[10:]
}

func (s *studio) startGrandmaster(t *testing.T, identity, options string) *testkit.PTP4L {
	t.Helper()
	return testkit.StartPTP4L(t, s.outside, "127", strings.Fields("--clockIdentity "+spelledForPTP4L(identity)+" "+options)...)
}

// watchPTP adds to the config. The grandmasters send the machine's UTC, from which its TAI may rightly differ.
func (s *studio) watchPTP(t *testing.T, domain int) {
	t.Helper()
	clock, err := machine.ReadClock()
	testkit.Must(t, err)
	text, err := os.ReadFile(s.config)
	testkit.Must(t, err)
	rest, _, _ := strings.Cut(string(text), "\nptp: ")
	section := fmt.Sprintf("\nptp: {domain: %d, max_offset: %.1fs}\n", domain, (clock.TAIOffset + 200*time.Millisecond).Seconds())
	testkit.Write(t, s.dir, filepath.Base(s.config), rest+section)
}

func awaitStatus(t *testing.T, d *testkit.Daemon, what string, holds func(*status.Document) bool) (document *status.Document) {
	t.Helper()
	testkit.Eventually(t, what, func() bool { document = d.Status(); return holds(document) })
	return document
}

// awaitHostAlarm waits for an alarm whose message has some words.
func awaitHostAlarm(t *testing.T, d *testkit.Daemon, code string, words ...string) *status.Document {
	t.Helper()
	return awaitStatus(t, d, fmt.Sprintf("%s with %q", code, words), func(document *status.Document) bool {
		return slices.ContainsFunc(document.Alarms, func(a status.Alarm) bool {
			return a.Code == code && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(a.Message, word) })
		})
	})
}

func isLocked(d *status.Document) bool {
	return len(d.Alarms) == 0 && !slices.ContainsFunc(d.Ports, func(p status.Port) bool { return p.PTP.State != status.PTPLocked })
}

func (s *studio) expectDoctor(t *testing.T, words ...string) {
	t.Helper()
	out := testkit.Try(t, s.host.Command(testkit.Binary(t), "doctor", "--config", s.config)...).Stdout
	for _, word := range words {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), word) {
			t.Errorf("the doctor does not say %q:\n%s", word, out)
		}
	}
}

func TestEachFaultOfPTPShows(t *testing.T) {
	t.Parallel()
	s := newPTPStudio(t)
	naming := func(name string, n int, grandmaster string) string {
		stream := liveStream(t, n, 1)
		keys := s.flow(t, name, stream)
		testkit.Write(t, s.dir, name+".sdp", strings.ReplaceAll(string(sender.SDP(stream)), "traceable", strings.ToLower(grandmaster)+":127"))
		return keys + ", ports: [red]"
	}
	s.configure(t, []string{redPTPPort, bluePTPPort}, naming("right", 0, houseClock), naming("stale", 1, secondClock), "name: parked, format: "+liveFormat+", ports: [red]")
	s.watchPTP(t, 0)
	house := s.startGrandmaster(t, houseClock, "-i red -i blue --masterOnly 1")
	house.ClaimTAI()
	d := s.start(t)

	t.Log("a wrong domain")
	heard := awaitHostAlarm(t, d, status.AlarmPTPLost, "Port red", "Port blue", "It hears domain 127").Ports[0].PTP
	if heard.State != status.PTPNone || !slices.Equal(heard.OtherDomains, []int{127}) {
		t.Errorf("in the wrong domain, the port has %+v", heard)
	}

	t.Log("the right one")
	s.watchPTP(t, 127)
	if result := s.reload(t); result.Code != 0 {
		t.Fatalf("%+v", result)
	}
	document := awaitStatus(t, d, "the lock", isLocked)
	heard = document.Ports[1].PTP
	if got := fmt.Sprint(heard.Grandmaster, " ", heard.ClockClass, heard.UTCOffset, heard.Traceable, " ", heard.Timescale); got != houseClock+" 6 37 false ptp" {
		t.Errorf("the port has %+v", heard)
	}
	if right, stale := document.Flows[0].Clock, document.Flows[1].Clock; !*right.ReferenceMatches || *stale.ReferenceMatches {
		t.Errorf("%s matches: %t, and %s: %t", right.Reference, *right.ReferenceMatches, stale.Reference, *stale.ReferenceMatches)
	}
	if stray := document.Ports[0].Dropped["no_flow"]; stray > 0 {
		t.Errorf("%d frames were counted as having no flow", stray)
	}
	s.expectDoctor(t, "ok ptp on port red", "from grandmaster "+houseClock, `flow "stale" names the clock`)

	t.Log("a better grandmaster on blue alone, whose time is a second behind")
	second := s.startGrandmaster(t, secondClock, "-i blue --masterOnly 1 --priority1 1 --egressLatency -1000000000")
	awaitHostAlarm(t, d, status.AlarmPTPOffset, "ahead of PTP's time on port blue")
	document = awaitHostAlarm(t, d, status.AlarmPTPSplit, "red has "+houseClock, "blue has "+secondClock)
	red, blue := document.Ports[0].PTP, document.Ports[1].PTP
	if apart := blue.OffsetUS - red.OffsetUS; red.Changes != 0 || blue.Changes == 0 || apart < 0.8e6 || apart > 1.2e6 {
		t.Errorf("red has %+v, and blue %+v", red, blue)
	}

	t.Log("none")
	house.Stop(syscall.SIGKILL)
	second.Stop(syscall.SIGKILL)
	document = awaitHostAlarm(t, d, status.AlarmPTPLost, "The last was "+houseClock, "Port blue")
	if len(document.Alarms) != 1 || document.Flows[0].Clock.ReferenceMatches != nil {
		t.Errorf("with no grandmaster, there are %v and %+v", document.Alarms, document.Flows[0].Clock)
	}
	s.expectDoctor(t, "warn ptp Port red hears no grandmaster")
	for _, line := range []string{"new PTP grandmaster", status.AlarmPTPSplit} {
		if !strings.Contains(d.Output(), line) {
			t.Errorf("the log lacks %q", line)
		}
	}
}

// On mlx5, the kernel keeps PTP, and the cores never see it.
func TestPTPIsWatchedBesideTheKernel(t *testing.T) {
	t.Parallel()
	s := newPTPStudio(t)
	s.host.IP(t, "address", "add", "192.0.2.10/24", "dev", "red")
	s.configure(t, []string{standInPort}, s.flow(t, "steady", liveStream(t, 0, 1)))
	s.watchPTP(t, 127)
	s.startGrandmaster(t, houseClock, "-i red --masterOnly 1")
	follower := testkit.StartPTP4L(t, s.host, "127", "-i", "red", "-s")
	awaitStatus(t, s.startStandIn(t, "mlx5_pci"), "the lock", isLocked)
	awaitFollowing(t, follower)
}
