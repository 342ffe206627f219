package grainpool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// ErrInUse reports a flow that another writer holds.
var ErrInUse = errors.New("another writer holds it")

// Hold marks a flow that this package made as live, without writing to it, until the result is closed.
// MXL's tools then do not delete it. held is nil, or a lock that the caller has from an earlier Hold or
// Writer.Lock, perhaps in an earlier process. If that is on this flow, the result shares it.
func (d *Domain) Hold(id uuid.UUID, held *os.File) (*os.File, error) {
	dir := d.FlowDir(id)
	description, err := readDescription(dir)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; remove %s, or give the flow another id", err, dir)
	case description.Version == "":
		return nil, fmt.Errorf("%s was not made by ingestd, so it is left alone: remove it, or give the flow another id", dir)
	case description.Version != formatVersion:
		return nil, fmt.Errorf("%s has format version %q, and this release knows only %s: upgrade, or remove the folder", dir, description.Version, formatVersion)
	}
	path := filepath.Join(dir, headerFile)
	if held != nil && isAt(held, path) {
		return duplicate(held)
	}
	header, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o664)
	if err != nil {
		return nil, err
	}
	if err := lockAsWriter(header); err != nil {
		header.Close()
		return nil, fmt.Errorf("cannot take the flow %s: %w; stop that writer, or give the flow another name or id", dir, err)
	}
	return header, nil
}

// HasWriter reports whether any MXL writer, or a Hold, has a flow.
func (d *Domain) HasWriter(id uuid.UUID) (bool, error) {
	header, err := os.OpenFile(filepath.Join(d.FlowDir(id), headerFile), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false, err
	}
	defer header.Close()
	// MXL's test: it holds the lock for a moment, which writers allow for.
	err = unix.Flock(int(header.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return true, nil
	}
	return false, os.NewSyscallError("flock", err)
}

// lockAsWriter leaves the shared flock by which MXL knows a live flow.
func lockAsWriter(header *os.File) error {
	// A flock cannot turn from exclusive to shared atomically. This lock keeps
	// another of our writers out in between.
	if unix.FcntlFlock(header.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}) != nil {
		return ErrInUse
	}
	for _, mode := range []int{unix.LOCK_EX, unix.LOCK_SH} {
		// MXL's test for a live flow holds the lock for a moment.
		for tries := 0; unix.Flock(int(header.Fd()), mode|unix.LOCK_NB) != nil; tries++ {
			if tries == 20 {
				return ErrInUse
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
	if !isAt(header, header.Name()) {
		return ErrInUse // it was collected or replaced while we waited
	}
	return nil
}

// Lock returns a share in the lock that marks the writer's flow as live. The flow stays so until that is closed too.
func (w *Writer) Lock() (*os.File, error) { return duplicate(w.file) }

func duplicate(file *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
}

// isAt reports whether a path leads to an open file.
func isAt(file *os.File, path string) bool {
	open, openErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}
