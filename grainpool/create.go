package grainpool

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/internal/textfile"
)

// Origin says what Create found in the domain.
type Origin int

// The origins of a Writer's flow.
const (
	// Created: there was no flow with this id.
	Created Origin = iota
	// Reused: the files were taken over, and readers that have them mapped go on.
	Reused
	// Replaced: the old flow had another shape. Its readers must reopen.
	Replaced
)

// Create returns the writer of a flow. Every page of the ring is claimed and
// mapped before it returns, so a full file system is an error now and never a
// signal later. A flow with this id that this package made, and that has no
// writer, is reused if it has the same shape and replaced if not. Any other is refused.
func (d *Domain) Create(spec Spec) (*Writer, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	d.Sweep()
	origin := Created
	if _, err := os.Lstat(d.flowDir(spec.ID)); err == nil {
		w, err := d.takeOver(spec)
		if w != nil || err != nil {
			return w, d.explain(spec, err)
		}
		origin = Replaced
	}
	w := newWriter(d, spec, origin)
	err := os.MkdirAll(d.dir, 0o777)
	if err == nil {
		err = d.withScratch(w.build)
	}
	if err != nil {
		return nil, errors.Join(d.explain(spec, err), w.Close())
	}
	return w, nil
}

func (d *Domain) explain(spec Spec, err error) error {
	var room unix.Statfs_t
	switch {
	case errors.Is(err, unix.ENOSPC) && unix.Statfs(d.dir, &room) == nil:
		return fmt.Errorf("the domain %s is full: the ring needs %.1f MiB and %.1f MiB are free; enlarge its file system, or use fewer grains (%w)",
			d.dir, float64(spec.RingSize())/(1<<20), float64(room.Bavail)*float64(room.Bsize)/(1<<20), unix.ENOSPC)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EROFS), errors.Is(err, unix.ENOTDIR), isMissing(err):
		return fmt.Errorf("cannot write to the domain %s: %w; name a directory on tmpfs that this user may write to", d.dir, textfile.Cause(err))
	}
	return err
}

// isMissing is true for a failed mkdir, such as one under /proc, but not for a flow's missing file.
func isMissing(err error) bool {
	pathErr, ok := errors.AsType[*fs.PathError](err)
	return ok && pathErr.Op == "mkdir"
}

// ringFiles names the files of a ring, in address order.
func ringFiles(dir string, layout Layout, grains int) []string {
	if layout == Pool {
		return []string{filepath.Join(dir, grainsDir, poolFile)}
	}
	paths := make([]string, grains)
	for i := range paths {
		paths[i] = filepath.Join(dir, grainsDir, "data."+strconv.Itoa(i))
	}
	return paths
}

// build makes the flow in a scratch folder, and publishes it once it is whole.
func (w *Writer) build(dir string) (err error) {
	if err := os.MkdirAll(filepath.Join(dir, grainsDir), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, definitionFile), w.spec.definition(), 0o666); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, accessFile), nil, 0o666); err != nil {
		return err
	}
	if w.file, err = os.OpenFile(filepath.Join(dir, headerFile), os.O_RDWR|os.O_CREATE, 0o664); err != nil {
		return err
	}
	if err := lockAsWriter(w.file); err != nil {
		return err
	}
	if err := w.linkHugeFiles(dir); err != nil {
		return err
	}
	if err := w.mapFiles(dir, os.O_CREATE); err != nil {
		return err
	}
	if err := w.writeHeaders(); err != nil {
		return err
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	final := w.domain.flowDir(w.spec.ID)
	err = unix.Renameat2(unix.AT_FDCWD, dir, unix.AT_FDCWD, final, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("cannot publish %s: %w", final, ErrInUse)
	}
	return os.NewSyscallError("renameat2", err)
}

// mapFiles maps the header, and the grain files side by side in one reservation.
func (w *Writer) mapFiles(dir string, openFlags int) (err error) {
	if err := allocate(w.file, flowHeaderSize); err != nil {
		return err
	}
	w.headerMemory, err = unix.Mmap(int(w.file.Fd()), 0, flowHeaderSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	w.header = asFlowHeader(w.headerMemory)
	if w.ring, err = vmem.Reserve(w.spec.RingSize()); err != nil {
		return err
	}
	paths := ringFiles(dir, w.spec.Layout, w.spec.Grains)
	size := len(w.ring) / len(paths)
	for i, path := range paths {
		if err := placeFile(w.ring[i*size:][:size], path, openFlags); err != nil {
			return err
		}
	}
	return w.settlePageSize(paths[0])
}

func placeFile(part []byte, path string, openFlags int) error {
	file, err := os.OpenFile(path, os.O_RDWR|openFlags, 0o664)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := allocate(file, len(part)); err != nil {
		return err
	}
	if err := vmem.Place(part, file); err != nil {
		return err
	}
	return vmem.Populate(part)
}

// allocate works in steps, because on tmpfs any signal undoes the call in progress.
func allocate(file *os.File, size int) error {
	for done := 0; done < size; {
		step := min(size-done, vmem.HugePage)
		switch err := unix.Fallocate(int(file.Fd()), 0, int64(done), int64(step)); {
		case err == nil:
			done += step
		case errors.Is(err, unix.EOPNOTSUPP):
			return fmt.Errorf("the file system of %s cannot reserve space: put the domain on tmpfs", file.Name())
		case !errors.Is(err, unix.EINTR):
			return os.NewSyscallError("fallocate", err)
		}
	}
	return nil
}

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func (w *Writer) writeHeaders() error {
	info, err := w.file.Stat()
	if err != nil {
		return err
	}
	h, spec := w.header, w.spec
	h.version, h.size, h.id, h.format = headerVersion, 2048, spec.ID, formatVideo
	h.rate, h.deviceIndex = spec.Video.GrainRate(), -1
	h.commitHint = uint32(min(cmp.Or(spec.CommitSlices, spec.Slices), spec.Slices))
	h.syncHint = h.commitHint
	h.sliceSizes[0], h.grainCount, h.inode = uint32(spec.SliceSize), uint32(spec.Grains), inodeOf(info)
	now := Now()
	h.lastWriteTime.Store(now)
	h.lastReadTime.Store(now)
	for i := range uint64(spec.Grains) {
		g := w.grain(i)
		g.version, g.size, g.grainSize = headerVersion, 4096, uint32(w.grainSize)
		if w.origin != Reused {
			g.slices.Store(w.slices)
		}
	}
	return nil
}

// takeOver returns a writer on the files of an existing flow. If they have
// another shape it deletes them, and returns nil.
func (d *Domain) takeOver(spec Spec) (*Writer, error) {
	header, old, err := d.lockExisting(spec.ID)
	if err != nil {
		return nil, err
	}
	dir := d.flowDir(spec.ID)
	// The spec is compared as it would be read back, with the defaults for what it leaves out.
	wanted, _ := parseDescription(spec.definition())
	if old.Video != wanted.Video || !d.hasShape(spec) {
		defer header.Close()
		return nil, d.discard(dir)
	}
	w := newWriter(d, spec, Reused)
	w.file = header
	err = w.mapFiles(dir, 0)
	if err == nil {
		err = w.writeHeaders()
	}
	if err == nil && old != wanted {
		err = d.withScratch(func(path string) error {
			if err := os.WriteFile(path, spec.definition(), 0o666); err != nil {
				return err
			}
			return os.Rename(path, filepath.Join(dir, definitionFile))
		})
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	w.flagUnfinished()
	return w, nil
}

func (d *Domain) hasShape(spec Spec) bool {
	r, err := d.Open(spec.ID)
	if err != nil {
		return false
	}
	defer r.Close()
	info := r.Info()
	return info.Layout == spec.Layout && info.Grains == spec.Grains && info.Slices == spec.Slices &&
		info.SliceSize == spec.SliceSize && info.GrainRate == spec.Video.GrainRate() && len(r.slots[0]) == spec.stride()
}
