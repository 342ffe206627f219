package e2e

import (
	"errors"
	"math/bits"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// cable joins two namespaces with a veth pair, and brings it up.
func cable(t *testing.T, a testkit.Namespace, aName string, b testkit.Namespace, bName string) {
	t.Helper()
	a.IP(t, "link", "add", aName, "up", "type", "veth", "peer", "name", bName, "netns", string(b))
	b.IP(t, "link", "set", bName, "up")
}

// openInside opens a descriptor in a namespace, and closes it after the test.
func openInside(t *testing.T, n testkit.Namespace, open func() (int, error)) (fd int) {
	t.Helper()
	namespace, err := os.Open(filepath.Join("/run/netns", string(n)))
	testkit.Must(t, err)
	defer namespace.Close()
	home, err := os.Open("/proc/thread-self/ns/net")
	testkit.Must(t, err)
	defer home.Close()

	// The thread goes back, and does not end: that would kill the programs that it has started.
	runtime.LockOSThread()
	testkit.Must(t, unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
	fd, err = open()
	testkit.Must(t, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
	runtime.UnlockOSThread()
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, unix.Close(fd)) })
	return fd
}

// ptp4l and Chromium are started so that they die with the test. Linux takes that to mean the thread that started them.
func TestOpeningASocketInsideKillsNoProgram(t *testing.T) {
	s := newStudio(t)
	var programs []*testkit.Process
	for range 10 {
		program := testkit.Start(t, "setpriv", "--pdeathsig", "KILL", "sh", "-c", "echo ready; exec sleep infinity")
		testkit.Eventually(t, "the program", func() bool { return program.Output() != "" })
		programs = append(programs, program)
		for range 3 {
			rawSocket(t, s.outside, "red", 0)
		}
	}
	for i, program := range programs {
		if program.Ended() {
			t.Errorf("program %d was killed", i)
		}
	}
}

// rawSocket opens a packet socket on an interface. With protocol 0 it only sends.
func rawSocket(t *testing.T, n testkit.Namespace, name string, protocol uint16) int {
	t.Helper()
	return openInside(t, n, func() (int, error) {
		link, err := net.InterfaceByName(name)
		if err != nil {
			return -1, err
		}
		fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
		return fd, errors.Join(err, unix.Bind(fd, &unix.SockaddrLinklayer{Ifindex: link.Index, Protocol: bits.ReverseBytes16(protocol)}))
	})
}

// record is an Ethernet frame and when it was on the wire.
type record struct {
	frame []byte
	at    time.Time
}

func writeCapture(t *testing.T, records []record) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "capture.pcap"))
	testkit.Must(t, err)
	out := capture.NewWriter(file)
	for _, r := range records {
		testkit.Must(t, out.Write(r.frame, r.at))
	}
	testkit.Must(t, errors.Join(out.Flush(), file.Close()))
	return file.Name()
}

// tap records the frames that pass an interface, with the kernel's times, and can send its own.
type tap struct {
	fd      int
	mutex   sync.Mutex
	records []record
}

func newTap(t *testing.T, n testkit.Namespace, name string, keep func(frame []byte) bool) *tap {
	t.Helper()
	p := &tap{fd: rawSocket(t, n, name, unix.ETH_P_ALL)}
	testkit.Must(t, errors.Join(
		unix.SetsockoptInt(p.fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 64<<20),
		unix.SetsockoptInt(p.fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1),
		unix.SetsockoptInt(p.fd, unix.SOL_PACKET, unix.PACKET_AUXDATA, 1),
		unix.SetsockoptTimeval(p.fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Usec: 50_000})))
	buffer, control := make([]byte, 1<<16), make([]byte, 256)
	repeat(t, func() {
		length, controlLength, _, _, err := unix.Recvmsg(p.fd, buffer, control, 0)
		if err != nil || !keep(buffer[:length]) {
			return
		}
		r := record{frame: slices.Clone(buffer[:length])}
		messages, _ := unix.ParseSocketControlMessage(control[:controlLength])
		for _, m := range messages {
			if m.Header.Level == unix.SOL_SOCKET {
				r.at = time.Unix((*unix.Timespec)(unsafe.Pointer(&m.Data[0])).Unix())
			} else if aux := (*unix.TpacketAuxdata)(unsafe.Pointer(&m.Data[0])); aux.Status&unix.TP_STATUS_VLAN_VALID != 0 {
				r.frame = tagged(r.frame, int(aux.Vlan_tci)) // the kernel took the tag out
			}
		}
		p.mutex.Lock()
		p.records = append(p.records, r)
		p.mutex.Unlock()
	})
	return p
}

func (p *tap) seen() []record {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.Clone(p.records)
}

func (p *tap) send(t *testing.T, frame []byte) {
	t.Helper()
	_, err := unix.Write(p.fd, frame)
	testkit.Must(t, err)
}

// tagged returns a frame with a VLAN tag, or as it is for VLAN 0.
func tagged(frame []byte, vlan int) []byte {
	if vlan == 0 {
		return frame
	}
	return slices.Concat(frame[:12], []byte{0x81, 0, byte(vlan >> 8), byte(vlan)}, frame[12:])
}

// repeat calls step in the background, again and again, until the test ends.
func repeat(t *testing.T, step func()) {
	var running sync.WaitGroup
	running.Go(func() {
		for t.Context().Err() == nil {
			step()
		}
	})
	t.Cleanup(running.Wait)
}
