package grainpool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/internal/textfile"
)

// Hugepages says whether a ring is backed by 2 MiB pages.
type Hugepages int

// The choices.
const (
	HugepagesOff Hugepages = iota
	// HugepagesPrefer takes them if they are free, and if padding each slot to them adds at most a quarter.
	HugepagesPrefer
	HugepagesRequire
)

var errNoHugepages = errors.New("the ring cannot have 2 MiB pages")

// wantsHugepages depends on the spec alone, so that a restart finds files of the same size.
func (s Spec) wantsHugepages() bool {
	if s.format() != formatVideo {
		return false
	}
	slot := payloadOffset + s.Slices*s.SliceSize
	return s.Hugepages == HugepagesRequire ||
		s.Hugepages == HugepagesPrefer && (s.HugepageDir != "" || vmem.RoundUp(slot, vmem.HugePage) <= slot+slot/4)
}

// linkHugeFiles points the ring's files into hugetlbfs, if the spec asks and there is room.
// The links come before their targets, so that whoever sweeps up after a kill finds those too.
func (w *Writer) linkHugeFiles(dir string) error {
	spec := w.spec
	if spec.HugepageDir == "" || !spec.wantsHugepages() {
		return nil
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(spec.HugepageDir, &fs); err != nil {
		return fmt.Errorf("cannot use the hugepage directory %s: %w", spec.HugepageDir, err)
	}
	if uint32(fs.Type) != unix.HUGETLBFS_MAGIC || fs.Bsize != vmem.HugePage {
		return fmt.Errorf("the hugepage directory %s is not on hugetlbfs with 2 MiB pages: mount one there, with pagesize=2M", spec.HugepageDir)
	}
	if err := unix.Access(spec.HugepageDir, unix.W_OK); err != nil {
		return fmt.Errorf("cannot write to the hugepage directory %s: %s; give it to this user", spec.HugepageDir, textfile.Cause(err).Error())
	}
	need, free := spec.RingSize()/vmem.HugePage, machine.FreeHugetlbPages()
	if fs.Blocks > 0 {
		free = min(free, int(fs.Bavail))
	}
	if free < need {
		w.shortfall = fmt.Errorf("%w: it needs %d in %s, and %d are free; raise vm.nr_hugepages", errNoHugepages, need, spec.HugepageDir, free)
		if spec.Hugepages == HugepagesRequire {
			return w.shortfall
		}
		return nil
	}
	for _, path := range ringFiles(dir, spec.Layout, spec.Grains) {
		if err := os.Symlink(filepath.Join(spec.HugepageDir, filepath.Base(dir)+"."+filepath.Base(path)), path); err != nil {
			return err
		}
	}
	return nil
}

// settlePageSize asks the domain's tmpfs for 2 MiB pages, unless the ring is on hugetlbfs.
func (w *Writer) settlePageSize(firstFile string) error {
	w.pageSize = os.Getpagesize()
	var fs unix.Statfs_t
	if unix.Statfs(firstFile, &fs) == nil && uint32(fs.Type) == unix.HUGETLBFS_MAGIC {
		w.pageSize = int(fs.Bsize)
		return nil
	}
	if !w.spec.wantsHugepages() {
		return nil
	}
	// With too few free blocks the kernel would compact memory, which takes long
	// and moves the pages of running flows. A reused ring mostly has its pages already.
	need, free := len(w.ring)/vmem.HugePage, machine.FreeHugeBlocks()
	if free < need && w.origin != Reused {
		w.shortfall = fmt.Errorf("%w: it needs %d, and free memory has %d; free or compact memory (vm.compact_memory), or set hugepage_dir", errNoHugepages, need, free)
	} else if err := vmem.Collapse(w.ring); err != nil {
		w.shortfall = fmt.Errorf("%w: the kernel refused %d (%s); that takes Linux 6.1, a domain on tmpfs and transparent hugepages, or else hugepage_dir", errNoHugepages, need, err.Error())
	} else {
		w.pageSize, w.shortfall = vmem.HugePage, nil
	}
	if w.spec.Hugepages == HugepagesRequire && w.shortfall != nil {
		return w.shortfall
	}
	return vmem.Populate(w.ring) // collapsing unmaps
}

// PageSize is the size of the pages that the ring really has. shortfall says why, if it wanted larger ones.
func (w *Writer) PageSize() (size int, shortfall error) { return w.pageSize, w.shortfall }

// removeFolder deletes a flow's folder, and the files on hugetlbfs that were made for it.
func removeFolder(dir string) error {
	entries, _ := os.ReadDir(filepath.Join(dir, grainsDir)) // it may not have got that far
	for _, entry := range entries {
		target, err := os.Readlink(filepath.Join(dir, grainsDir, entry.Name()))
		if err == nil && strings.HasPrefix(filepath.Base(target), scratchPrefix) {
			if err := os.Remove(target); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
	}
	return os.RemoveAll(dir)
}
