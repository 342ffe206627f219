package grainpool

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// scratchPrefix names a folder that is being made or deleted. MXL ignores ".mxl-tmp-".
const scratchPrefix = ".mxl-tmp-ingestd-"

// scratch is an unused path in the domain, which Sweep leaves alone while it is open.
type scratch struct {
	path string
	lock *os.File
}

// ownPrefix starts the names of this domain's scratch folders, and so of its files on hugetlbfs.
func (d *Domain) ownPrefix() string {
	dir, _ := filepath.Abs(d.dir) // without a working directory, a relative domain has no files
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("%s%x-", scratchPrefix, sum[:8])
}

func (d *Domain) newScratch() (*scratch, error) {
	dir, err := os.Open(d.dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_SH); err != nil {
		dir.Close()
		return nil, os.NewSyscallError("flock", err)
	}
	return &scratch{path: filepath.Join(d.dir, d.ownPrefix()+rand.Text()), lock: dir}, nil
}

// close deletes whatever is at the path.
func (s *scratch) close() error {
	s.lock.Close() // first, in case descriptors are short: a Sweep could only help
	return removeFolder(s.path)
}

func (d *Domain) withScratch(use func(path string) error) error {
	s, err := d.newScratch()
	if err != nil {
		return err
	}
	return errors.Join(use(s.path), s.close())
}

// discard takes a flow out of the domain in one step, then deletes it.
func (d *Domain) discard(flowDir string) error {
	return d.withScratch(func(path string) error { return os.Rename(flowDir, path) })
}

// lockIdle opens a file or folder with an exclusive lock. It fails while anyone has a shared one.
func lockIdle(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Sweep frees what a killed process left of flows that it was making or deleting.
// Create does so too; call Sweep before measuring the domain's free space.
func (d *Domain) Sweep() {
	// Each user of a scratch folder holds a shared lock, so with this one every such folder is a leftover.
	dir, err := lockIdle(d.dir)
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1) // what cannot be swept only costs space
	for _, name := range names {
		if strings.HasPrefix(name, scratchPrefix) {
			_ = removeFolder(filepath.Join(d.dir, name))
		}
	}
}

// SweepHugepages deletes the files in a hugepage directory that were made for this domain, and to
// which none of its flows links any more. Whoever deletes a flow as a plain folder leaves them, as
// MXL's tools do. It returns the bytes that they held.
func (d *Domain) SweepHugepages(hugepageDir string) (freed int64) {
	files, _ := os.ReadDir(hugepageDir) // what cannot be swept only costs space
	linked, err := d.linkedFiles()
	if err != nil {
		return 0
	}
	prefix := d.ownPrefix()
	for _, entry := range files {
		if entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), prefix) && !linked[entry.Name()] {
			freed += removeUnmapped(filepath.Join(hugepageDir, entry.Name()))
		}
	}
	return freed
}

// linkedFiles has the last part of each path to which a flow links. It fails unless it is sure to have them all.
func (d *Domain) linkedFiles() (map[string]bool, error) {
	linked := map[string]bool{}
	dir, err := lockIdle(d.dir) // no flow is being made or moved
	if errors.Is(err, fs.ErrNotExist) {
		return linked, nil
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !strings.HasSuffix(name, flowSuffix) {
			continue
		}
		grains := filepath.Join(d.dir, name, grainsDir)
		entries, err := os.ReadDir(grains)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if target, err := os.Readlink(filepath.Join(grains, entry.Name())); err == nil {
				linked[filepath.Base(target)] = true
			}
		}
	}
	return linked, nil
}

// removeUnmapped deletes a file unless a writer has it mapped, and returns its size if it did.
func removeUnmapped(path string) int64 {
	file, err := lockIdle(path)
	if err != nil {
		return 0
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || os.Remove(path) != nil {
		return 0
	}
	return info.Size()
}
