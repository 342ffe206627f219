package grainpool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// ErrInUse reports a flow that another writer holds.
var ErrInUse = errors.New("another writer holds it")

// scratchPrefix names a folder that is being made or deleted. MXL ignores ".mxl-tmp-".
const scratchPrefix = ".mxl-tmp-ingestd-"

// lockExisting becomes the writer of a flow, if it is ours and has none.
func (d *Domain) lockExisting(id uuid.UUID) (*os.File, Description, error) {
	dir := d.flowDir(id)
	description, err := readDescription(dir)
	switch {
	case err != nil:
		return nil, description, fmt.Errorf("%w; remove %s, or give the flow another id", err, dir)
	case description.Version == "":
		return nil, description, fmt.Errorf("%s was not made by ingestd, so it is left alone: remove it, or give the flow another id", dir)
	case description.Version != formatVersion:
		return nil, description, fmt.Errorf("%s has format version %q, and this release knows only %s: upgrade, or remove the folder", dir, description.Version, formatVersion)
	}
	header, err := os.OpenFile(filepath.Join(dir, headerFile), os.O_RDWR|os.O_CREATE, 0o664)
	if err != nil {
		return nil, description, err
	}
	if err := lockAsWriter(header); err != nil {
		header.Close()
		return nil, description, fmt.Errorf("cannot take the flow %s: %w; stop that writer, or give the flow another name or id", dir, err)
	}
	return header, description, nil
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
	held, err := header.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(header.Name()); err != nil || !os.SameFile(held, named) {
		return ErrInUse // it was collected or replaced while we waited
	}
	return nil
}

// Sweep frees what a killed process left of flows that it was making or deleting.
// Create does so too; call Sweep before measuring the domain's free space.
func (d *Domain) Sweep() {
	dir, err := os.Open(d.dir)
	if err != nil {
		return
	}
	defer dir.Close()
	// Each user of a scratch folder holds a shared lock, so with this one every such folder is a leftover.
	if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return
	}
	names, _ := dir.Readdirnames(-1) // what cannot be swept only costs space
	for _, name := range names {
		if strings.HasPrefix(name, scratchPrefix) {
			_ = removeFolder(filepath.Join(d.dir, name))
		}
	}
}

// withScratch calls use with an unused path in the domain, and deletes whatever is there afterwards.
func (d *Domain) withScratch(use func(path string) error) error {
	dir, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_SH); err != nil {
		return os.NewSyscallError("flock", err)
	}
	path := filepath.Join(d.dir, scratchPrefix+rand.Text())
	return errors.Join(use(path), removeFolder(path))
}

// discard takes a flow out of the domain in one step, then deletes it.
func (d *Domain) discard(flowDir string) error {
	return d.withScratch(func(path string) error { return os.Rename(flowDir, path) })
}
