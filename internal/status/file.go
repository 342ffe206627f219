package status

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/textfile"
)

const (
	statusFile = "status.json"
	lockFile   = "lock"
)

// Publisher is the one daemon of a runtime directory.
type Publisher struct {
	dir  string
	lock *os.File
}

// Claim creates a runtime directory and locks it for as long as the process lives.
func Claim(dir string) (*Publisher, error) {
	err := os.MkdirAll(dir, 0o755)
	var lock *os.File
	if err == nil {
		lock, err = os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR|os.O_CREATE, 0o644)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the runtime directory %s: %w; set runtime_dir to one that this user may write to", dir, textfile.Cause(err))
	}
	if unix.FcntlFlock(lock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}) != nil {
		lock.Close()
		return nil, errTaken(dir)
	}
	// The last daemon's status must not pass for ours.
	if err := os.Remove(filepath.Join(dir, statusFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		lock.Close()
		return nil, err
	}
	return &Publisher{dir, lock}, nil
}

func errTaken(dir string) error {
	return fmt.Errorf("another ingestd is already running with the runtime directory %s: stop it, or set another runtime_dir", dir)
}

// CheckVacant refuses a runtime directory that has a daemon. It creates nothing.
func CheckVacant(dir string) error {
	if Running(dir) == nil {
		return errTaken(dir)
	}
	return nil
}

// Publish replaces status.json in one step.
func (p *Publisher) Publish(document *Document) error {
	text, err := json.Marshal(document)
	if err != nil {
		return err
	}
	scratch := filepath.Join(p.dir, "."+statusFile)
	if err := os.WriteFile(scratch, append(text, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(scratch, filepath.Join(p.dir, statusFile))
}

// Close gives up the directory. The last status stays, and Read knows it for a dead daemon's.
func (p *Publisher) Close() error { return p.lock.Close() }

// Running returns nil if a daemon holds a runtime directory. It only looks at the lock, so it cannot keep one from starting.
func Running(dir string) error {
	lock, err := os.Open(filepath.Join(dir, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("no ingestd is running with the runtime directory %s: start one with \"ingestd run --config FILE\", or pass its --runtime-dir", dir)
	} else if err != nil {
		return fmt.Errorf("cannot read the runtime directory %s: %w", dir, textfile.Cause(err))
	}
	defer lock.Close()
	holder := unix.Flock_t{Type: unix.F_RDLCK}
	if err := unix.FcntlFlock(lock.Fd(), unix.F_OFD_GETLK, &holder); err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	if holder.Type == unix.F_UNLCK {
		return fmt.Errorf("the ingestd of %s is not running any more, and its last status is stale: start it with \"ingestd run --config FILE\"", dir)
	}
	return nil
}

// Read returns the status of the daemon that is running in a runtime directory.
func Read(dir string) (*Document, error) {
	if err := Running(dir); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, statusFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the ingestd of %s is still starting: try again in a moment", dir)
	} else if err != nil {
		return nil, err
	}
	var document Document
	if err := json.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return &document, nil
}
