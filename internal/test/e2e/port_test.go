package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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

func forEachDriver(t *testing.T, test func(t *testing.T, driver string)) {
	for _, driver := range []string{"af_xdp", "af_packet"} {
		t.Run(driver, func(t *testing.T) { test(t, driver) })
	}
}

// onAir is a daemon that is receiving the flow "steady", with its camera and a reader.
type onAir struct {
	*testkit.Daemon
	camera *camera
	viewer *viewer
	// since is the index of the first picture.
	since uint64
}

// goOnAir starts a daemon whose port has some more keys, and waits for its first picture.
func (s *studio) goOnAir(t *testing.T, portKeys string, what shot) *onAir {
	t.Helper()
	what.stream = liveStream(t, 0, 1)
	s.configure(t, []string{redPort + ", " + portKeys}, s.flow(t, "steady", what.stream))
	a := &onAir{Daemon: s.start(t), camera: startCamera(t, s.outside, "red", what)}
	a.viewer = startViewer(t, s.domain, a.Status().Flows[0])
	a.since = a.viewer.await(t, 0).index
	return a
}

// checkSteady watches a little longer, and fails if any picture so far was wrong or lost.
func (a *onAir) checkSteady(t *testing.T) {
	t.Helper()
	a.viewer.await(t, present()+5)
	a.viewer.checkNoneLost(t, a.camera, a.since)
}

func checkDriver(t *testing.T, d *testkit.Daemon, driver string) {
	t.Helper()
	if got := d.Status().Ports[0].Driver; got != "net_"+driver {
		t.Fatalf("the port uses %s, want %s", got, driver)
	}
}

func (s *studio) xdpProgram(t *testing.T) string {
	t.Helper()
	return regexp.MustCompile(`prog/xdp id \d+`).FindString(s.host.IP(t, "-d", "link", "show", "red"))
}

func TestInterfaceIsLeftAsItWas(t *testing.T) {
	forEachDriver(t, func(t *testing.T, driver string) {
		s := newStudio(t)
		filters := func() string {
			return strings.Join(regexp.MustCompile(`01:00:5e:7c\S+`).FindAllString(s.host.IP(t, "maddr", "show", "red"), -1), " ")
		}
		a := s.goOnAir(t, "driver: "+driver, shot{})
		checkDriver(t, a.Daemon, driver)
		a.checkSteady(t)
		if filters() != "01:00:5e:7c:00:01" || (s.xdpProgram(t) != "") != (driver == "af_xdp") {
			t.Errorf("while running, the interface has the filters %q and the program %q", filters(), s.xdpProgram(t))
		}
		a.Stop(syscall.SIGKILL)
		next := s.start(t)
		a.viewer.await(t, present())
		if code := next.Stop(syscall.SIGTERM); code != 0 || filters() != "" || s.xdpProgram(t) != "" {
			t.Errorf("exit %d left the filters %q and the program %q", code, filters(), s.xdpProgram(t))
		}
		for line := range strings.Lines(a.Output() + next.Output()) {
			if !regexp.MustCompile(`^\d{4}-\S+ `).MatchString(line) {
				t.Errorf("this is not a line of the log: %q", line)
			}
		}
	})
}

// The kernel frees a killed daemon's queue a little later. Here a copy of its socket holds that up.
func TestStartWaitsForAKilledDaemonsQueue(t *testing.T) {
	s := newStudio(t)
	a := s.goOnAir(t, "driver: auto", shot{})
	process, err := unix.PidfdOpen(a.Pid, 0)
	testkit.Must(t, err)
	defer os.NewFile(uintptr(process), "process").Close()
	var socket *os.File
	for fd := 0; socket == nil; fd++ {
		duplicate, err := unix.PidfdGetfd(process, fd, 0)
		if fd > 1000 {
			t.Fatal("the daemon's AF_XDP socket was not found:", err)
		} else if family, _ := unix.GetsockoptInt(duplicate, unix.SOL_SOCKET, unix.SO_DOMAIN); family == unix.AF_XDP {
			socket = os.NewFile(uintptr(duplicate), "socket")
		} else if err == nil {
			testkit.Must(t, unix.Close(duplicate))
		}
	}
	defer socket.Close()
	a.Stop(syscall.SIGKILL)
	leftover := s.xdpProgram(t)
	next := &testkit.Daemon{Process: testkit.Start(t, s.host.Command(testkit.Binary(t), "run", "--config", s.config)...), RuntimeDir: s.runtime}
	testkit.Eventually(t, "the first attempt to fail", func() bool { return s.xdpProgram(t) != leftover })
	testkit.Must(t, socket.Close())
	testkit.Eventually(t, "the daemon to be ready", func() bool { return strings.Contains(next.Output(), " ready ") })
	checkDriver(t, next, "af_xdp")
	a.viewer.await(t, present())
}

func whileStopped(t *testing.T, d *testkit.Daemon, do func()) {
	t.Helper()
	testkit.Must(t, d.Signal(syscall.SIGSTOP))
	testkit.Eventually(t, "every thread to stop", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", d.Pid))
		return !slices.ContainsFunc(threads, func(path string) bool {
			stat, _ := os.ReadFile(path)
			return !strings.Contains(string(stat), ") T ")
		})
	})
	do()
	testkit.Must(t, d.Signal(syscall.SIGCONT))
}

// The queue holds every packet, so a daemon that was kept off its core has lost nothing.
func TestStallCostsNoPicture(t *testing.T) {
	forEachDriver(t, func(t *testing.T, driver string) {
		a := newStudio(t).goOnAir(t, "driver: "+driver, shot{})
		for range 8 {
			// This is in the middle of a picture.
			time.Sleep(time.Duration(liveRate.Time(present()+2)-grainpool.Now()) + 7*time.Millisecond)
			testkit.Must(t, a.Signal(syscall.SIGSTOP))
			time.Sleep(150 * time.Millisecond)
			testkit.Must(t, a.Signal(syscall.SIGCONT))
		}
		a.checkSteady(t)
	})
}

func TestBacklogIsHeldOrCounted(t *testing.T) {
	forEachDriver(t, func(t *testing.T, driver string) {
		s := newStudio(t)
		s.configure(t, []string{redPort + ", driver: " + driver}, s.flow(t, "steady", liveStream(t, 0, 1)))
		d, wire := s.start(t), newTap(t, s.outside, "red", func([]byte) bool { return false })
		packets, err := sender.New(liveStream(t, 1, 1), 0, livePattern, 1200)
		testkit.Must(t, err)
		frame := make([]byte, 1500)
		frame = frame[:packets.Next(frame)]
		burst := func(count int) {
			whileStopped(t, d, func() {
				for range count {
					wire.send(t, frame)
				}
			})
		}
		sent := uint64(0)
		settle := func() (missed uint64) {
			testkit.Eventually(t, "each frame to be counted", func() bool {
				port := d.Status().Ports[0]
				missed = port.RxMissed
				return port.Dropped["no_flow"]+missed >= sent
			})
			return missed
		}
		for range 3 {
			burst(1500)
			if sent += 1500; settle() > 0 {
				t.Fatalf("after %d frames, the port cannot hold a burst that fits its ring: %+v", sent, d.Status().Ports[0])
			}
		}
		burst(20000)
		if sent += 20000; settle() == 0 {
			t.Error("rx_missed does not count the frames that overflowed the ring")
		}
	})
}

// A NIC spreads flows over its queues. A TAP device stands in for it, with a camera on each queue.
func TestEveryQueueIsRead(t *testing.T) {
	s := newStudio(t)
	var flows []string
	for n := range 3 {
		queue := openInside(t, s.host, func() (int, error) {
			fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
			request, _ := unix.NewIfreq("green") // the name is short enough
			request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI | unix.IFF_MULTI_QUEUE)
			return fd, errors.Join(err, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
		})
		flows = append(flows, s.flow(t, fmt.Sprint("flow", n), liveStream(t, n, 1)))
		startCameraOn(t, queue, shot{stream: liveStream(t, n, 1)})
	}
	s.host.IP(t, "link", "set", "green", "up")
	s.configure(t, []string{"name: green, interface: green, driver: af_xdp"}, flows...)
	for _, flow := range s.start(t).Status().Flows {
		v := startViewer(t, s.domain, flow)
		v.await(t, 0)
		v.checkPictures(t)
	}
}

func TestLongFrames(t *testing.T) {
	for _, c := range []struct {
		mtu          int
		driver, used string
	}{{1890, "af_xdp", "af_xdp"}, {3400, "auto", "af_xdp"}, {9000, "auto", "af_packet"}} {
		t.Run(fmt.Sprint(c.mtu), func(t *testing.T) {
			s := newStudio(t)
			s.host.IP(t, "link", "set", "red", "mtu", fmt.Sprint(c.mtu))
			s.outside.IP(t, "link", "set", "red", "mtu", fmt.Sprint(c.mtu))
			a := s.goOnAir(t, "driver: "+c.driver, shot{frameSize: c.mtu + 14})
			checkDriver(t, a.Daemon, c.used)
			a.checkSteady(t)
		})
	}
}

func TestAutoFallsBackToAFPacket(t *testing.T) {
	for name, commands := range map[string][]string{
		// DPDK's driver would read only the first of these.
		"separate receive queues": {"link delete red", "link add red up numrxqueues 2 type veth peer name red netns OUTSIDE", "-n OUTSIDE link set red up"},
		"default route":           {"route add default dev red"},
		"IPv6 default route":      {"-6 route add default dev red"},
		"under a bridge":          {"link add br0 up type bridge", "link set red master br0", "route add default dev br0"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStudio(t)
			for _, command := range commands {
				s.host.IP(t, strings.Fields(strings.ReplaceAll(command, "OUTSIDE", string(s.outside)))...)
			}
			checkDriver(t, s.goOnAir(t, "driver: auto", shot{}).Daemon, "af_packet")
		})
	}
}

func TestAnotherXDPProgramStays(t *testing.T) {
	objects, _ := filepath.Glob("/usr/lib/*/bpf/xdp-dispatcher.o")
	if len(objects) == 0 {
		testkit.Missing(t, "libxdp's programs")
	}
	s := newStudio(t)
	s.host.IP(t, "link", "set", "red", "xdp", "object", objects[0], "program", "xdp_pass")
	before := s.xdpProgram(t)
	a := s.goOnAir(t, "driver: auto", shot{})
	checkDriver(t, a.Daemon, "af_packet")
	if a.Stop(syscall.SIGTERM); before == "" || s.xdpProgram(t) != before {
		t.Errorf("the interface had %q and has %q", before, s.xdpProgram(t))
	}
}

func TestSecondDaemonDoesNotDisturbTheFirst(t *testing.T) {
	forEachDriver(t, func(t *testing.T, driver string) {
		s := newStudio(t)
		first, second := s.goOnAir(t, "driver: "+driver, shot{}), s.withOwnFiles(t)
		if driver == "af_xdp" {
			second.configure(t, []string{redPort}, second.flow(t, "steady", liveStream(t, 0, 1)))
			second.checkRefused(t, "another ingestd has taken the interface red")
		} else {
			second.configure(t, []string{"name: red, interface: red"}, second.flow(t, "steady", liveStream(t, 0, 1)))
			d := second.start(t)
			checkDriver(t, d, "af_packet")
			startViewer(t, second.domain, d.Status().Flows[0]).await(t, 0)
			d.Stop(syscall.SIGTERM)
		}
		first.checkSteady(t)
	})
}

func (s *studio) checkRefused(t *testing.T, message string, prefix ...string) {
	t.Helper()
	result := testkit.Try(t, s.host.Command(append(prefix, testkit.Binary(t), "run", "--config", s.config)...)...)
	if result.Code == 0 || !strings.Contains(result.Stderr, message) || strings.Count(result.Stderr, "\n") != 1 {
		t.Errorf("want one line with %q, got exit %d and:\n%s", message, result.Code, result.Stderr)
	}
}

func TestUnusablePortIsExplained(t *testing.T) {
	testkit.Need(t, "setpriv", "prlimit")
	s := newStudio(t)
	for _, c := range []struct{ port, prefix, message string }{
		{"interface: green", "", `no interface "green"`},
		{"interface: red, mtu: 9000", "", "the kernel has 1500"},
		{"interface: red", "setpriv --bounding-set=-net_admin", "CAP_NET_RAW and CAP_NET_ADMIN"},
		{"interface: red, driver: af_xdp", "setpriv --bounding-set=-sys_admin", "CAP_SYS_ADMIN"},
		{"interface: red, driver: af_packet", "prlimit --memlock=65536 setpriv --bounding-set=-ipc_lock", "64 MiB, and the locked memory limit (RLIMIT_MEMLOCK) is 64 KiB: raise it"},
	} {
		s.configure(t, []string{"name: red, " + c.port}, s.flow(t, "steady", liveStream(t, 0, 1)))
		s.checkRefused(t, c.message, strings.Fields(c.prefix)...)
	}
}
