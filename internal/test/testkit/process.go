package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
)

// Process is a program in the background. It is killed after the test.
type Process struct {
	*os.Process
	t       testing.TB
	command *exec.Cmd
	log     string
	ended   chan struct{}
}

// Start starts a program. Its output is shown if the test fails.
func Start(t testing.TB, command ...string) *Process {
	t.Helper()
	p := &Process{t: t, command: exec.Command(command[0], command[1:]...), log: filepath.Join(t.TempDir(), "log"), ended: make(chan struct{})}
	log, err := os.Create(p.log)
	Must(t, err)
	defer log.Close()
	p.command.Stdout, p.command.Stderr = log, log
	Must(t, p.command.Start())
	p.Process = p.command.Process
	go func() {
		_ = p.command.Wait() // Stop returns the exit status
		close(p.ended)
	}()
	t.Cleanup(func() {
		p.Stop(syscall.SIGKILL)
		if strings.Contains(p.Output(), "WARNING: DATA RACE") {
			t.Error("the program has a data race")
		}
		if t.Failed() {
			t.Logf("%v:\n%s", command, p.Output())
		}
	})
	return p
}

// Ended reports whether the program has exited.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Stop sends a signal, waits for the end and returns the exit status.
func (p *Process) Stop(signal syscall.Signal) int {
	p.t.Helper()
	_ = p.Signal(signal) // it may have ended already
	Eventually(p.t, "the process to end", p.Ended)
	return p.command.ProcessState.ExitCode()
}

// Output is what the program has printed so far.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// Daemon is a running "ingestd run".
type Daemon struct {
	*Process
	RuntimeDir string
}

// StartDaemon runs the daemon, behind a prefix such as Namespace.Command(), and waits until it is ready.
func StartDaemon(t testing.TB, configPath, runtimeDir string, prefix ...string) *Daemon {
	t.Helper()
	d := &Daemon{Start(t, slices.Concat(prefix, []string{Binary(t), "run", "--config", configPath})...), runtimeDir}
	Eventually(t, "the daemon's first status", func() bool {
		if d.Ended() {
			t.Fatal("the daemon exited")
		}
		document, err := status.Read(runtimeDir)
		return err == nil && document.PID == d.Pid
	})
	return d
}

// Status reads the daemon's status.
func (d *Daemon) Status() *status.Document {
	d.t.Helper()
	document, err := status.Read(d.RuntimeDir)
	Must(d.t, err)
	return document
}

// Namespace is a network namespace that is deleted after the test.
type Namespace string

var namespaces atomic.Int32

// NewNamespace makes a namespace with only its loopback, which is up.
func NewNamespace(t testing.TB) Namespace {
	t.Helper()
	Need(t, "ip")
	n := Namespace(fmt.Sprintf("ingestd-test-%d-%d", os.Getpid(), namespaces.Add(1)))
	if Try(t, "ip", "netns", "add", string(n)).Code != 0 {
		Missing(t, "root, for network namespaces")
	}
	t.Cleanup(func() { Run(t, "ip", "netns", "delete", string(n)) })
	n.IP(t, "link", "set", "lo", "up")
	return n
}

// Command returns a command line that runs inside the namespace.
func (n Namespace) Command(command ...string) []string {
	return append([]string{"ip", "netns", "exec", string(n)}, command...)
}

// DisableIPv6 keeps a link, or "all", from getting an IPv6 address and announcing it.
func (n Namespace) DisableIPv6(t testing.TB, link string) {
	t.Helper()
	Run(t, n.Command("sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/"+link+"/disable_ipv6")...)
}

// IP runs ip(8) in the namespace.
func (n Namespace) IP(t testing.TB, args ...string) string {
	t.Helper()
	return Run(t, append([]string{"ip", "-n", string(n)}, args...)...)
}
