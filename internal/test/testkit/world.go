package testkit

import (
	"os"
	"os/exec"
	"runtime/debug"
	"testing"
)

// WhileTheWorldIsStopped runs a shell script, and has Go's runtime keep all goroutines stopped from
// before its start to its end. The script must succeed. It gets a minute, and the arguments from $1.
func WhileTheWorldIsStopped(t testing.TB, script string, args ...string) {
	t.Helper()
	// A heap dump stops the world, and cannot end until the pipe is read.
	out, in, err := os.Pipe()
	Must(t, err)
	const frame = `script=$1; shift; head -c1 >/dev/null; timeout 60 sh -ec "$script" - "$@" </dev/null; code=$?; cat >/dev/null; exit $code`
	shell := exec.Command("sh", append([]string{"-c", frame, "-", script}, args...)...)
	shell.Stdin, shell.Stderr = out, os.Stderr
	Must(t, shell.Start())
	out.Close()
	debug.WriteHeapDump(in.Fd())
	in.Close()
	if err := shell.Wait(); err != nil {
		t.Fatalf("while the world was stopped, %s: %v", script, err)
	}
}
