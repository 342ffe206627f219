package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// MaxSize is the largest config or SDP file.
const MaxSize = 1 << 20

var (
	// ErrTooLarge reports input past MaxSize.
	ErrTooLarge = errors.New("it is larger than 1 MiB, the limit for a config or SDP file")
	// ErrNotOrdinary is ReadOrdinary's answer to a pipe, a device or a directory.
	ErrNotOrdinary = errors.New("it is not an ordinary file")

	errIdlePipe = errors.New("it is a pipe or device that gave no whole text in time: use an ordinary file")
)

var everyWaitIsLimited atomic.Bool

// LimitEveryWait is for a service, which has no user to wait for.
func LimitEveryWait() { everyWaitIsLimited.Store(true) }

// Read returns a file's bytes. It stops at MaxSize, so an endless file is refused at once, and it gives
// up on one that blocks. Only a pipe from the user's shell, which may be asking for a password, is waited for.
func Read(path string) ([]byte, error) {
	fromShell := path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
	if fromShell && !everyWaitIsLimited.Load() {
		data, err := readBlocking(path)
		return data, explain(path, err)
	}
	data, err := outages.attempt(path, readAny)
	return data, explain(path, err)
}

// ReadOrdinary is Read for a file that must give the same text each time.
func ReadOrdinary(path string) ([]byte, error) {
	data, err := outages.attempt(path, readOrdinary)
	return data, explain(path, err)
}

func explain(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read %s: %w", path, Cause(err))
}

func readOrdinary(path string, _ time.Time) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, ErrNotOrdinary
	}
	return readBlocking(path)
}

func readAny(path string, deadline time.Time) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) == 0 {
		return readBlocking(path)
	}
	data, err := readPipe(path, deadline)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, errIdlePipe
	}
	return data, err
}

func readBlocking(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readToLimit(file)
}

// readPipe leaves no reader behind, which would take the text that is meant for the next.
func readPipe(path string, deadline time.Time) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	_ = file.SetReadDeadline(deadline) // a device that takes none never blocks
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	// Until its writer has come, a named pipe reads as empty.
	err = raw.Read(func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
	if err != nil {
		return nil, err
	}
	return readToLimit(file)
}

func readToLimit(file *os.File) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > MaxSize:
		return nil, ErrTooLarge
	}
	return data, nil
}
