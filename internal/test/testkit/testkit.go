// Package testkit runs the real ingestd binary for tests.
package testkit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Root is the top of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

var build = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(Root(), "bin", "test")
	// Under the race detector, the daemon that the tests run has it too.
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if race {
		dir += "-race"
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	if out, err := exec.Command("go", "build", "-C", Root(), fmt.Sprint("-race=", race), "-o", dir, "./cmd/ingestd").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return filepath.Join(dir, "ingestd"), nil
})

// Binary builds ingestd, once, and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Missing skips a test that lacks something, except in CI, where it fails.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// Need calls Missing unless the programs are installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, program)
		}
	}
}

// Sample returns the path of a third-party sample. They are not part of the project, so without them the test is skipped.
func Sample(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", "samples", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the optional sample %s is not here", name)
	}
	return path
}

// Domain returns an empty directory on tmpfs that is deleted after the test.
func Domain(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/dev/shm", "ingestd-test-")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	return dir
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Write creates a file in dir and returns its path.
func Write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	Must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Try runs a program to its end, for at most two minutes.
func Try(t testing.TB, command ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	process := exec.CommandContext(ctx, command[0], command[1:]...)
	process.Stdout, process.Stderr = &stdout, &stderr
	if err := process.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), process.ProcessState.ExitCode()}
}

// Run runs a program that must succeed, and returns its standard output.
func Run(t testing.TB, command ...string) string {
	t.Helper()
	result := Try(t, command...)
	if result.Code != 0 {
		t.Fatalf("%s: exit %d\n%s", strings.Join(command, " "), result.Code, result.Stderr)
	}
	return result.Stdout
}

// Eventually waits for a condition. The limit only ends a test that has failed: it measures nothing.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
