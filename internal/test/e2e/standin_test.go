package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

const standInPort = `name: red, device: "net_null0,no-rx=1"`

// startStandIn runs the daemon on a port that behaves as a driver's NIC does, with the cable of "red".
// The test fails if the daemon does what would harm the real one.
func (s *studio) startStandIn(t *testing.T, driver string) *testkit.Daemon {
	t.Helper()
	d := testkit.StartDaemon(t, s.config, s.runtime, s.host.Command("env", "LD_PRELOAD="+testkit.StandIn(t, "standin"),
		"STANDIN_DRIVER="+driver, "STANDIN_INTERFACE=red", "STANDIN_RESET="+filepath.Join(s.dir, "reset"))...)
	t.Cleanup(func() {
		if code := d.Stop(syscall.SIGTERM); code != 0 {
			t.Errorf("the daemon's exit status is %d", code)
		}
		// The second is DPDK's own complaint at a poll of a stopped port.
		if strings.Contains(d.Output(), "harm: ") || strings.Contains(d.Output(), "not ready port") {
			t.Error("the daemon misused the device")
		}
	})
	return d
}

func (s *studio) reloadPorts(t *testing.T, ports []string, flows ...string) {
	t.Helper()
	s.configure(t, ports, flows...)
	if result := s.reload(t); result.Code != 0 {
		t.Fatalf("the reload failed: %s", result.Stderr)
	}
}

// watchStream starts a camera for flow i of the daemon, which is stream n, and waits for its first picture.
func (s *studio) watchStream(t *testing.T, d *testkit.Daemon, link string, i, n int) *onAir {
	t.Helper()
	a := &onAir{Daemon: d, camera: startCamera(t, s.outside, link, shot{stream: liveStream(t, n, 1)})}
	a.viewer = startViewer(t, s.domain, d.Status().Flows[i])
	a.since = a.viewer.await(t, 0).index
	return a
}

// shortRingFlows are the keys of so many flows, of the streams from first on.
func (s *studio) shortRingFlows(t *testing.T, first, count int) (flows []string) {
	t.Helper()
	for n := first; n < first+count; n++ {
		flows = append(flows, strings.Replace(s.flow(t, fmt.Sprint("cam", n), liveStream(t, n, 1)), "grains: 125", "grains: 25", 1))
	}
	return flows
}

func TestMlx5StandInSharesItsPortWithTheKernel(t *testing.T) {
	s := newStudio(t)
	s.host.IP(t, "link", "set", "red", "mtu", "9000")
	bridge := s.addSwitch(t, "red", 3)
	ports := []string{standInPort + ", address: 192.0.2.10/24"}
	steady := s.flow(t, "steady", liveStream(t, 0, 1))
	s.configure(t, ports, steady)
	d := s.startStandIn(t, "mlx5_pci")
	a := s.watchStream(t, d, bridge, 0, 0)

	// The kernel allows one socket only 20 groups.
	s.reloadPorts(t, ports, append(s.shortRingFlows(t, 1, 24), steady)...)
	t.Run("the last of 25 flows", func(t *testing.T) { s.watchStream(t, d, bridge, 23, 24) })
	for n := range 25 {
		s.awaitMembership(t, fmt.Sprintf("red 233.252.0.%d 192.0.2.1", 1+2*n), true)
	}
	if groups := s.host.IP(t, "maddr", "show", "red"); strings.Count(groups, "inet  233.252.0.") != 25 {
		t.Errorf("the kernel should have joined 25 groups:\n%s", groups)
	}
	s.reloadPorts(t, ports, steady)
	s.awaitMembership(t, "red 233.252.0.49", false)
	a.checkSteady(t)

	if link := s.host.IP(t, "link", "show", "red"); !strings.Contains(link, "mtu 9000") {
		t.Errorf("the interface lost its MTU: %s", link)
	}
	if !strings.Contains(d.Output(), "ip address add 192.0.2.10/24 dev red") {
		t.Error("the log does not say that the kernel lacks the port's address")
	}
}

// By itself, the kernel would wait for the switch's next query.
func TestMlx5StandInJoinsAgainAfterLinkUp(t *testing.T) {
	s := newStudio(t)
	s.host.IP(t, "address", "add", "192.0.2.10/24", "dev", "red")
	wire := newTap(t, s.outside, "red", isV3(5))
	s.configure(t, []string{standInPort}, s.shortRingFlows(t, 0, 1)...)
	d := s.startStandIn(t, "mlx5_pci")
	const kernelRepeats = 2
	testkit.Eventually(t, "the first join", func() bool { return len(wire.seen()) >= kernelRepeats })
	s.outside.IP(t, "link", "set", "red", "down")
	testkit.Eventually(t, "the link to go down", func() bool { return !d.Status().Ports[0].Link })
	before := len(wire.seen())
	s.outside.IP(t, "link", "set", "red", "up")
	testkit.Eventually(t, "a new join", func() bool { return len(wire.seen()) > before })
	if source := wire.seen()[before].frame[26:30]; !slices.Equal(source, []byte{192, 0, 2, 10}) {
		t.Errorf("the join comes from %v, not from the kernel's address", source)
	}
}

func TestMlx5StandInGivesEachCoreItsFlows(t *testing.T) {
	s := newStudio(t)
	s.configure(t, []string{standInPort}, s.shortRingFlows(t, 0, 2)...)
	config, err := os.ReadFile(s.config)
	testkit.Must(t, err)
	testkit.Write(t, s.dir, filepath.Base(s.config), string(config)+"cores: [0, 1]\n")
	d := s.startStandIn(t, "mlx5_pci")
	for i := range 2 {
		s.watchStream(t, d, "red", i, i).viewer.checkPictures(t)
	}
	if state := d.Status(); state.Flows[0].Core == state.Flows[1].Core || state.Ports[0].HandedOn != 0 {
		t.Errorf("each core should read its own queue: %+v", state)
	}
}

func TestMlx5StandInWithoutTheKernelsVLANJoinsByItself(t *testing.T) {
	s := newStudio(t)
	wire := newTap(t, s.outside, "red", isV3(5))
	s.configure(t, []string{standInPort + ", vlan: 100"}, s.shortRingFlows(t, 0, 1)...)
	d := s.startStandIn(t, "mlx5_pci")
	awaitFrame(t, wire, "a tagged join", func(frame []byte) bool { return slices.Equal(frame[12:16], []byte{0x81, 0, 0, 100}) })
	if !strings.Contains(d.Output(), "ip link add link red name vlan100 up type vlan id 100") {
		t.Error("the log does not say how to give the kernel the VLAN")
	}
}

func TestMlx5StandInPlacesByBufferSplit(t *testing.T) {
	// A row is one payload of 1,200 bytes.
	const width, rows = 480, 270
	format, err := sender.ParseFormat("480x270p25")
	testkit.Must(t, err)
	stream, pattern := sender.Describe(format, 0, 1), sender.NewPattern(width)
	s := newStudio(t)
	s.configure(t, []string{standInPort}, s.flow(t, "placed", stream)+", payload: raw, zero_copy: true")
	d := s.startStandIn(t, "mlx5_pci")

	packets, err := sender.New(stream, 0, pattern, 1200)
	testkit.Must(t, err)
	cable, frame := rawSocket(t, s.outside, "red", 0), make([]byte, 1500)
	index := present()
	repeat(t, func() {
		index = max(index+1, present())
		time.Sleep(time.Duration(liveRate.Time(index) - grainpool.Now()))
		for packets.Begin(index); !packets.Done(); {
			_, _ = unix.Write(cable, frame[:packets.Next(frame)]) // a lost packet only spoils its picture
		}
	})
	testkit.Eventually(t, "pictures that the NIC placed", func() bool { return d.Status().Flows[0].Packets.InPlace > 10*rows })
	reader, exact := openFlow(t, s.domain, d.Status().Flows[0]), map[uint64]bool{}
	testkit.Eventually(t, "ten good pictures", func() bool {
		index := reader.Head() - 1
		grain, err := reader.Read(index, 0)
		if err != nil {
			return false
		}
		// On a busy machine the sender falls behind, and its pictures get the host's indexes.
		for picture := index - 250; picture < index+250 && !exact[index]; picture++ {
			if pattern.Matches(picture, grain.Payload, rows, true) {
				exact[index] = true
			}
		}
		if !exact[index] && reader.Check(grain) == nil {
			t.Fatalf("grain %d is offered as good, and holds none of the sender's pictures", index)
		}
		return len(exact) >= 10
	})

	// The port is opened anew for an ordinary flow.
	s.reloadPorts(t, []string{standInPort}, s.shortRingFlows(t, 1, 1)...)
	s.watchStream(t, d, "red", 0, 1).viewer.checkPictures(t)
}

func TestIavfStandInKeepsItsFlowsAtItsLimit(t *testing.T) {
	s := newStudio(t)
	ports := []string{standInPort}
	steady := s.flow(t, "steady", liveStream(t, 50, 1))
	s.configure(t, ports, steady)
	d := s.startStandIn(t, "net_iavf")
	a := s.watchStream(t, d, "red", 0, 50)
	s.reloadPorts(t, ports, append(s.shortRingFlows(t, 0, 14), steady)...)
	if strings.Contains(d.Output(), "virtual function") {
		t.Error("15 groups fit, and the log says otherwise")
	}
	s.reloadPorts(t, ports, append(s.shortRingFlows(t, 0, 15), steady)...)
	for _, text := range []string{"room for 15 groups, and has joined 16, so 233.252.0.29 may get nothing", "trust on"} {
		if !strings.Contains(d.Output(), text) {
			t.Errorf("the log lacks %q", text)
		}
	}
	testkit.Eventually(t, "the alarm to name the limit", func() bool {
		flows := d.Status().Flows
		return len(flows) == 16 && len(flows[14].Alarms) == 1 && strings.Contains(flows[14].Alarms[0].Message, "233.252.0.29 may get nothing")
	})
	// The flow that had no place gets the first that is freed.
	s.reloadPorts(t, ports, append(s.shortRingFlows(t, 1, 14), steady)...)
	s.watchStream(t, d, "red", 13, 14)
	a.checkSteady(t)
}

func TestIavfStandInComesBackFromResets(t *testing.T) {
	s := newStudio(t)
	s.configure(t, []string{standInPort}, s.flow(t, "steady", liveStream(t, 0, 1)))
	d := s.startStandIn(t, "net_iavf")
	a := s.watchStream(t, d, "red", 0, 0)
	wire := newTap(t, s.outside, "red", isV3(5))
	for resets := 1; resets <= 2; resets++ {
		testkit.Write(t, s.dir, "reset", "")
		testkit.Eventually(t, "the reset", func() bool { return strings.Count(d.Output(), "the device was reset") == resets })
		joins := len(wire.seen())
		testkit.Eventually(t, "the port's return", func() bool { return strings.Count(d.Output(), "the port is back") == resets })
		testkit.Eventually(t, "a new join", func() bool { return len(wire.seen()) > joins })
		a.viewer.await(t, present()+1)
	}
	a.viewer.checkPictures(t)
	testkit.Eventually(t, "the status to count both", func() bool { return d.Status().Ports[0].Resets == 2 && d.Status().Ports[0].Link })
}

func TestNewerPcapStandInGivesTheSameTimes(t *testing.T) {
	dir := t.TempDir()
	testkit.Run(t, testkit.Binary(t), "gen", "-o", dir+"/cam.pcap", "--format", "96x8p25", "--pictures", "5")
	want, wantGrains := replay(t, dir+"/cam.pcap", dir+"/cam.sdp")
	t.Setenv("LD_PRELOAD", testkit.StandIn(t, "newer-pcap"))
	got, grains := replay(t, dir+"/cam.pcap", dir+"/cam.sdp")
	if !got.Time.Equal(want.Time) || len(grains) != 5 || !reflect.DeepEqual(grains, wantGrains) {
		t.Errorf("the replay ends at %v with %d good grains, and should end at %v with the same 5", got.Time, len(grains), want.Time)
	}
}
