//go:build vfio

// Package guest boots Debian's kernel in QEMU, with an emulated IOMMU and two
// virtio NICs on vfio-pci, so that tests can run ingestd on real VFIO.
//
// The guest has busybox, ingestd, the host's /usr read-only, hugetlbfs on /huge,
// and /share, a directory that it shares with the host.
package guest

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// patience only ends a test that has failed: it measures nothing.
const patience = 3 * time.Minute

const firstCardSlot = 0x14

// Options say what machine to emulate.
type Options struct {
	// NoIOMMU leaves out the IOMMU, so that the NICs have no driver. Otherwise the IOMMU has 39 bits.
	NoIOMMU bool
	// CPUs is 0 for one. They take turns on one thread.
	CPUs int
	// MemoryMiB is 0 for 1024.
	MemoryMiB int
	// Cards are more NICs, beside the two of virtio. Boot fills in their addresses.
	Cards []*NIC
	// Outside, unless empty, is a namespace whose interface "red" shares the cable of Red.
	Outside testkit.Namespace
	// QEMU is more arguments, which come after all others.
	QEMU []string
}

// Guest is a running machine. It is for one goroutine.
type Guest struct {
	// Share is where the host sees the guest's /share.
	Share     string
	Red, Blue *NIC

	shell   net.Conn
	answers *bufio.Reader
	monitor net.Conn
}

// Boot starts a guest, which is killed after the test. Its console is shown if the test fails.
func Boot(t testing.TB, options Options) *Guest {
	t.Helper()
	testkit.Need(t, "qemu-system-x86_64", "busybox", "cpio", "setpriv")
	dir, err := os.MkdirTemp("", "guest") // t.TempDir can be too long for a socket's name
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, os.RemoveAll(dir)) })
	g := &Guest{Share: filepath.Join(dir, "share"), Red: &NIC{Name: "red", Address: "0000:00:10.0"}, Blue: &NIC{Name: "blue", Address: "0000:00:11.0"}}
	testkit.Must(t, os.Mkdir(g.Share, 0o755))
	g.Put(t, testkit.Binary(t), "ingestd")

	sockets := map[string]*net.Conn{"shell": &g.shell, "monitor": &g.monitor, "red": &g.Red.wire, "blue": &g.Blue.wire}
	for _, card := range options.Cards {
		sockets[card.Name] = &card.wire
	}
	listeners := map[string]*net.UnixListener{}
	for name := range sockets {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, name)})
		testkit.Must(t, err)
		defer func() { testkit.Must(t, listener.Close()) }()
		listeners[name] = listener
	}
	testkit.Start(t, g.command(t, dir, options)...)
	for name, listener := range listeners {
		testkit.Must(t, listener.SetDeadline(time.Now().Add(time.Minute)))
		conn, err := listener.Accept()
		testkit.Must(t, err)
		t.Cleanup(func() { conn.Close() })
		*sockets[name] = conn
	}
	go discard(g.monitor)
	for _, nic := range append([]*NIC{g.Red, g.Blue}, options.Cards...) {
		go nic.listen()
	}
	g.answers = bufio.NewReader(g.shell)
	g.answer(t)
	for i, card := range options.Cards {
		card.Address = strings.TrimSpace(g.Run(t, fmt.Sprintf("cd /sys/bus/pci/devices/0000:00:%x.0; echo 0000:??:00.0", firstCardSlot+i)))
	}
	return g
}

func (g *Guest) command(t testing.TB, dir string, options Options) []string {
	kernel := kernel(t)
	// setpriv ends QEMU with a test that is killed. KVM is not used, because it hangs on some nested hosts.
	// One thread: with two, the emulated kernel can hang while it patches its own code.
	command := slices.Concat(strings.Fields("setpriv --pdeathsig KILL"), emulator(t, options.Cards),
		strings.Fields("-machine q35,kernel-irqchip=split -accel tcg,thread=single -cpu max -nodefaults -nic none -display none -no-reboot"))
	command = append(command, "-smp", strconv.Itoa(max(options.CPUs, 1)), "-m", strconv.Itoa(cmp.Or(options.MemoryMiB, 1024)))
	// The kernel's timer check fails on a loaded host.
	boot := "console=ttyS0 quiet panic=-1 no_timer_check tsc=reliable mitigations=off cryptomgr.notests "
	if len(options.Cards) > 0 {
		boot += "pci=realloc pci=assign-busses " // the firmware leaves no room for virtual functions
	}
	if !options.NoIOMMU {
		// In strict mode, an unmap takes effect at once.
		boot += "intel_iommu=on iommu.strict=1"
		command = append(command, "-device", "intel-iommu,intremap=on,aw-bits=39")
	}
	command = append(command, "-kernel", filepath.Join(kernel, "vmlinuz"), "-initrd", initramfs(t, kernel, dir), "-append", boot,
		"-chardev", "file,id=console,path=/dev/stdout,append=on", "-serial", "chardev:console", "-serial", "unix:"+dir+"/shell", "-monitor", "unix:"+dir+"/monitor",
		"-virtfs", "local,path=/usr,mount_tag=usr,security_model=none,readonly=on,multidevs=remap",
		"-virtfs", "local,path="+g.Share+",mount_tag=share,security_model=none")
	for _, nic := range []*NIC{g.Red, g.Blue} {
		command = append(command, "-netdev", nic.cable(dir))
		plug := nic.Name
		if nic == g.Red && options.Outside != "" {
			plug = "hub"
			command = options.Outside.Command(append(command,
				"-netdev", "tap,id=outside,ifname=red,script=no,downscript=no,vnet_hdr=off",
				"-netdev", "hubport,id=to-outside,hubid=0,netdev=outside",
				"-netdev", "hubport,id=to-test,hubid=0,netdev=red",
				"-netdev", "hubport,id=hub,hubid=0")...)
		}
		command = append(command,
			"-device", fmt.Sprintf("virtio-net-pci,netdev=%s,addr=%s,romfile=,disable-legacy=on,iommu_platform=on,mrg_rxbuf=on,rx_queue_size=256",
				plug, strings.TrimPrefix(nic.Address, "0000:00:")))
	}
	for i, card := range options.Cards {
		// A root port gives the card an IOMMU group of its own.
		command = append(command,
			"-netdev", card.cable(dir),
			"-device", fmt.Sprintf("pcie-root-port,id=slot%d,chassis=%[1]d,addr=%x", i+1, firstCardSlot+i),
			"-device", fmt.Sprintf("%s,netdev=%s,bus=slot%d,romfile=", card.Model, card.Name, i+1))
	}
	return append(command, options.QEMU...)
}

func (g *Guest) answer(t testing.TB) (code int) {
	t.Helper()
	testkit.Must(t, g.shell.SetReadDeadline(time.Now().Add(patience)))
	if _, err := fmt.Fscanln(g.answers, &code); err != nil {
		t.Fatalf("the guest does not answer: %v", err)
	}
	return code
}

// Put copies a file of the host to /share/name.
func (g *Guest) Put(t testing.TB, path, name string) {
	t.Helper()
	testkit.Run(t, "cp", path, filepath.Join(g.Share, name))
}

// Try runs a script in the guest, as root, with sh -e.
// What it leaves in the background must have its output redirected.
func (g *Guest) Try(t testing.TB, script string) testkit.Result {
	t.Helper()
	testkit.Write(t, g.Share, "job", script+"\n")
	_, err := fmt.Fprintln(g.shell)
	if err != nil {
		t.Fatalf("the guest has ended: %v", err)
	}
	code := g.answer(t)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(g.Share, name))
		testkit.Must(t, err)
		return string(text)
	}
	return testkit.Result{Stdout: read("stdout"), Stderr: read("stderr"), Code: code}
}

// Run runs a script that must succeed, and returns its standard output.
func (g *Guest) Run(t testing.TB, script string) string {
	t.Helper()
	result := g.Try(t, script)
	if result.Code != 0 {
		t.Fatalf("in the guest, %s: exit %d\n%s%s", script, result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// SetLink plugs a NIC's cable in, or pulls it out. It takes effect a moment later.
func (g *Guest) SetLink(t testing.TB, nic *NIC, up bool) {
	t.Helper()
	_, err := fmt.Fprintln(g.monitor, "set_link", nic.Name, map[bool]string{true: "on", false: "off"}[up])
	testkit.Must(t, err)
}

// Faults returns the DMA faults that the kernel has logged since the last call.
func (g *Guest) Faults(t testing.TB) (faults []string) {
	t.Helper()
	for line := range strings.Lines(g.Run(t, "dmesg -c")) {
		if strings.Contains(line, "DMAR") && strings.Contains(strings.ReplaceAll(line, "default", ""), "fault") {
			faults = append(faults, line)
		}
	}
	return faults
}
