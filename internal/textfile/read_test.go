package textfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func withPatience(t *testing.T, patience time.Duration) {
	usual := outages
	outages = &outageList{patience: patience, files: map[string]outage{}}
	t.Cleanup(func() { outages = usual })
}

func namedPipe(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, unix.Mkfifo(path, 0o600))
	return path
}

func TestAPipeThatBlocksIsGivenUp(t *testing.T) {
	for _, written := range []string{"", "v=0"} {
		withPatience(t, time.Second)
		path := namedPipe(t)
		if written != "" {
			writer, err := os.OpenFile(path, os.O_RDWR, 0)
			must(t, err)
			defer writer.Close()
			fmt.Fprint(writer, written)
		}
		if data, err := Read(path); !errors.Is(err, errIdlePipe) && !errors.Is(err, errNoAnswer) {
			t.Errorf("after %q: got %q, %v", written, data, err)
		}
	}
}

func TestAPipesWriterMayComeLate(t *testing.T) {
	withPatience(t, time.Minute)
	path := namedPipe(t)
	go func() { _ = os.WriteFile(path, []byte("v=0"), 0) }() // its open waits for the reader's
	if data, err := Read(path); string(data) != "v=0" {
		t.Errorf("got %q, %v", data, err)
	}
	if _, err := ReadOrdinary(path); !errors.Is(err, ErrNotOrdinary) {
		t.Errorf("as an ordinary file: %v", err)
	}
}

func TestTheShellsPipeIsWaitedFor(t *testing.T) {
	withPatience(t, time.Millisecond)
	in, out, err := os.Pipe()
	must(t, err)
	defer in.Close()
	time.AfterFunc(100*time.Millisecond, func() {
		fmt.Fprint(out, "v=0")
		out.Close()
	})
	if data, err := Read(fmt.Sprint("/dev/fd/", in.Fd())); string(data) != "v=0" {
		t.Errorf("got %q, %v", data, err)
	}
}

// A lease makes open block in the kernel, as a dead mount does.
func TestAFileThatBlocksIsGivenUpAndReadOnceItAnswers(t *testing.T) {
	withPatience(t, 200*time.Millisecond)
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte("v=0"), 0o600))
	holder, err := os.Open(path)
	must(t, err)
	_, err = unix.FcntlInt(holder.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	must(t, err)
	if _, err := Read(path); !errors.Is(err, errNoAnswer) {
		t.Errorf("got %v", err)
	}
	holder.Close()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		data, err := Read(path)
		if string(data) == "v=0" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestADeadMountCostsFewThreadsAndLittleTime(t *testing.T) {
	withPatience(t, time.Hour)
	outages.gaveUpAt = time.Now()
	if got := outages.patienceFor("the next file"); got != time.Hour/20 {
		t.Errorf("after one file has blocked, the next gets %s", got)
	}

	withPatience(t, time.Millisecond)
	var threads atomic.Int32
	for start := time.Now(); time.Since(start) < 500*time.Millisecond; time.Sleep(time.Millisecond) {
		_, err := outages.attempt("file", func(string, time.Time) ([]byte, error) {
			threads.Add(1)
			<-t.Context().Done()
			return nil, nil
		})
		if !errors.Is(err, errNoAnswer) {
			t.Fatal(err)
		}
	}
	if got := threads.Load(); got > 10 {
		t.Errorf("%d reads were left behind", got)
	}
}
