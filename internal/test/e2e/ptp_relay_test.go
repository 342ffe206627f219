package e2e

import (
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func (s *studio) runTAPScript(t *testing.T, arguments ...string) testkit.Result {
	t.Helper()
	return testkit.Try(t, s.host.Command(append([]string{filepath.Join(testkit.Root(), "scripts/ingestd-tap")}, arguments...)...)...)
}

func (s *studio) makeTAP(t *testing.T, name string) {
	t.Helper()
	if result := s.runTAPScript(t, "up", name, "root"); result.Code != 0 {
		t.Fatalf("%+v", result)
	}
}

// awaitFollowing waits until a follower has measured its path, which takes messages both ways.
func awaitFollowing(t *testing.T, follower *testkit.PTP4L) {
	t.Helper()
	testkit.Eventually(t, "ptp4l to measure the path", func() bool {
		delay := follower.Manage("GET CURRENT_DATA_SET")["meanPathDelay"]
		return delay != "" && delay != "0.0"
	})
}

// medianErrors takes turns at asking followers for their offsets. They share the grandmaster's clock, so an offset is an error.
func medianErrors(t *testing.T, followers ...*testkit.PTP4L) (medians []time.Duration) {
	t.Helper()
	const samples = 25
	bySync := make([]map[string]time.Duration, len(followers))
	for i := range bySync {
		bySync[i] = map[string]time.Duration{}
	}
	testkit.Eventually(t, "the offsets", func() bool {
		for i, follower := range followers {
			state := follower.Manage("GET TIME_STATUS_NP")
			if offset, err := strconv.Atoi(state["master_offset"]); err == nil && state["ingress_time"] != "0" {
				bySync[i][state["ingress_time"]] = time.Duration(offset).Abs()
			}
		}
		return !slices.ContainsFunc(bySync, func(errors map[string]time.Duration) bool { return len(errors) < samples })
	})
	for _, errors := range bySync {
		medians = append(medians, slices.Sorted(maps.Values(errors))[len(errors)/2])
	}
	return medians
}

// keepOffCore leaves a core to the daemon, as isolcpus would, while the test runs. What the test starts keeps off it too.
func keepOffCore(t *testing.T, cpu int) {
	var all unix.CPUSet
	testkit.Must(t, unix.SchedGetaffinity(0, &all))
	confine := func(cpus unix.CPUSet) {
		for range 2 { // a thread may begin meanwhile
			threads, err := os.ReadDir("/proc/self/task")
			testkit.Must(t, err)
			for _, thread := range threads {
				id, _ := strconv.Atoi(thread.Name())
				_ = unix.SchedSetaffinity(id, &cpus) // the thread may have ended, or there may be no other core
			}
		}
	}
	others := all
	others.Clear(cpu)
	confine(others)
	t.Cleanup(func() { confine(all) })
}

func TestTheRelayBesideAPlainCable(t *testing.T) {
	s := newPTPStudio(t)
	// This switch sends PTP only to a port that has joined its group.
	bridge := s.addSwitch(t, "red", 3)
	cable(t, s.outside, "house", s.outside, "to-house")
	s.outside.IP(t, "link", "set", "to-house", "master", bridge)
	s.outside.IP(t, "address", "add", "192.0.2.2/24", "dev", "house")
	neighbour := testkit.NewNamespace(t)
	cable(t, neighbour, "plain", s.outside, "plain")
	neighbour.IP(t, "address", "add", "203.0.113.10/24", "dev", "plain")
	s.outside.IP(t, "address", "add", "203.0.113.1/24", "dev", "plain")

	s.makeTAP(t, "ptp0")
	s.makeTAP(t, "ptp1")
	stream := liveStream(t, 0, 1)
	s.configure(t, []string{redPTPPort + ", ptp_tap: ptp0", bluePTPPort + ", ptp_tap: ptp1"}, s.flow(t, "steady", stream)+", ports: [blue]")
	s.watchPTP(t, 127)
	d := s.start(t)
	keepOffCore(t, d.Status().Cores[0].CPU)
	s.startGrandmaster(t, houseClock, "-i house -i blue -i plain --masterOnly 1")
	relayed := testkit.StartPTP4L(t, s.host, "127", "-f", filepath.Join(testkit.Root(), "deploy/examples/ptp4l.conf"))
	plain := testkit.StartPTP4L(t, neighbour, "127", "-i", "plain", "-s")
	startCamera(t, s.outside, "blue", shot{stream: stream})
	awaitFollowing(t, relayed)
	awaitFollowing(t, plain)

	// A Sync waits up to 20 ms in the daemon. Left uncorrected, that makes a median error of 5 ms.
	testkit.Eventually(t, "a small error", func() bool {
		medians := medianErrors(t, relayed, plain)
		t.Logf("the median error is %v through the relay, and %v on a plain veth", medians[0], medians[1])
		return medians[0] < 2*time.Millisecond
	})

	t.Log("red fails, and ptp4l asks on blue")
	before := d.Status().Ports[1].PTP.Relay.Sent
	s.outside.IP(t, "link", "set", "red", "down")
	awaitStatus(t, d, "delay requests on blue", func(d *status.Document) bool { return d.Ports[1].PTP.Relay.Sent > before+4 })
}

func TestOnlyDelayRequestsAndARPGetOut(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "tshark", "ping")
	s := newPTPStudio(t)
	s.host.DisableIPv6(t, "red")
	farEnd := strings.Fields(s.outside.IP(t, "-brief", "link", "show", "red"))[2]
	wire := newTap(t, s.outside, "red", func(frame []byte) bool { return net.HardwareAddr(frame[6:12]).String() != farEnd })
	// This grandmaster would give way to a better one.
	house := s.startGrandmaster(t, houseClock, "-i red --hybrid_e2e 1")
	s.makeTAP(t, "ptp0")
	s.configure(t, []string{redPTPPort + ", ptp_tap: ptp0"}, s.flow(t, "steady", liveStream(t, 0, 1)))
	s.watchPTP(t, 127)
	d := s.start(t)

	for _, byUnicast := range []string{"0", "1"} {
		follower := testkit.StartPTP4L(t, s.host, "127", "-i", "ptp0", "-s", "--hybrid_e2e", byUnicast)
		awaitFollowing(t, follower)
		follower.Stop(syscall.SIGKILL)
	}
	testkit.Try(t, s.host.Command("ping", "-c", "1", "-W", "0.1", "-I", "ptp0", "192.0.2.1")...)
	testkit.StartPTP4L(t, s.host, "127", "-i", "ptp0", "--priority1", "0", "--masterOnly", "1")
	awaitStatus(t, d, "a leader's messages to be blocked", func(d *status.Document) bool { return d.Ports[0].PTP.Relay.Blocked > 30 })
	if got := house.Manage("GET TIME_STATUS_NP")["gmIdentity"]; got != spelledForPTP4L(houseClock) {
		t.Errorf("the grandmaster is now %s", got)
	}

	// IGMP and the ARP that announces or answers are the port's own.
	const faulty = "_ws.malformed || ip.checksum.status != 1"
	own := s.mac(t, "red").String()
	kinds := map[string]bool{}
	for line := range strings.Lines(testkit.Run(t, "tshark", "-n", "-o", "ip.check_checksum:TRUE", "-r", writeCapture(t, wire.seen()),
		"-Y", faulty+" || !(igmp.type == 0x22 || arp.isgratuitous || arp.opcode == 2)", "-T", "fields", "-e", "eth.src", "-e", "ip.checksum.status",
		"-e", "ip.src", "-e", "ip.dst", "-e", "ptp.v2.messagetype", "-e", "arp.src.proto_ipv4", "-e", "arp.dst.proto_ipv4", "-e", "_ws.malformed")) {
		kinds[strings.Join(strings.Fields(strings.TrimPrefix(line, own)), " ")] = true
	}
	want := []string{"1 192.0.2.10 192.0.2.1 0x01", "1 192.0.2.10 224.0.1.129 0x01", "192.0.2.10 192.0.2.1"}
	if got := slices.Sorted(maps.Keys(kinds)); !slices.Equal(got, want) {
		t.Errorf("tshark finds %q on the wire, want %q", got, want)
	}
}

func TestAMissingTAPIsNamedAndTakenUpAgain(t *testing.T) {
	t.Parallel()
	s := newPTPStudio(t)
	s.configure(t, []string{redPTPPort + ", ptp_tap: ptp0"}, s.flow(t, "steady", liveStream(t, 0, 1)))
	s.watchPTP(t, 127)
	s.startGrandmaster(t, houseClock, "-i red --masterOnly 1")
	if r := testkit.Try(t, s.host.Command(testkit.Binary(t), "run", "--config", s.config)...); r.Code == 0 || !strings.Contains(r.Stderr, "ingestd-tap@ptp0") {
		t.Errorf("a start with no TAP: %+v", r)
	}
	s.expectDoctor(t, "warn ptp_tap port red cannot relay PTP: this host has no TAP ptp0")
	for _, command := range []string{"up", "down"} {
		if r := s.runTAPScript(t, command, "red"); r.Code != 1 || !strings.Contains(r.Stderr, "red is not a TAP") {
			t.Errorf("the script on a NIC: %+v", r)
		}
	}

	s.makeTAP(t, "ptp0")
	d := s.start(t)
	awaitRelay := func() {
		before := d.Status().Ports[0].PTP.Relay.Delivered
		awaitStatus(t, d, "the relay", func(d *status.Document) bool { return isLocked(d) && d.Ports[0].PTP.Relay.Delivered > before })
	}
	awaitRelay()
	s.expectDoctor(t, "ok ptp_tap")
	s.host.IP(t, "link", "set", "ptp0", "down")
	awaitHostAlarm(t, d, status.AlarmPTPRelayDown, "ip link set ptp0 up")
	s.runTAPScript(t, "down", "ptp0")
	awaitHostAlarm(t, d, status.AlarmPTPRelayDown, "no TAP ptp0")
	s.makeTAP(t, "ptp0")
	awaitRelay()
	if code := d.Stop(syscall.SIGTERM); code != 0 {
		t.Errorf("the daemon's exit status is %d", code)
	}
}
