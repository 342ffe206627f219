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
)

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

func (s Spec) ringFiles(dir string) []string {
	if s.format() == formatAudio {
		return []string{filepath.Join(dir, channelsFile)}
	}
	return ringFiles(dir, s.Layout, s.Grains)
}

// build makes the whole flow in a scratch folder.
func (w *Writer) build(dir string) (err error) {
	if err := os.MkdirAll(filepath.Dir(w.spec.ringFiles(dir)[0]), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, definitionFile), w.spec.Definition(), 0o666); err != nil {
		return err
	}
	if w.spec.format() != formatAudio {
		if err := os.WriteFile(filepath.Join(dir, accessFile), nil, 0o666); err != nil {
			return err
		}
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
	return os.Chmod(dir, 0o755)
}

// mapFiles maps the header, and the ring's files side by side in one reservation.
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
	paths := w.spec.ringFiles(dir)
	size := len(w.ring) / len(paths)
	for i, path := range paths {
		if err := placeFile(w.ring[i*size:][:size], path, openFlags); err != nil {
			return err
		}
	}
	if err := w.noteFiles(dir); err != nil {
		return err
	}
	return w.settlePageSize(paths[0])
}

func placeFile(part []byte, path string, openFlags int) error {
	file, err := os.OpenFile(path, os.O_RDWR|openFlags, 0o664)
	if err != nil {
		return err
	}
	defer file.Close()
	// The lock lasts as long as the mapping, and keeps SweepHugepages away. It is only a second guard.
	_ = unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB)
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
	h := w.header
	h.version = headerVersion
	h.size = 2048
	h.id = w.spec.ID
	h.format = w.spec.format()
	h.deviceIndex = -1
	h.inode = inodeOf(info)
	now := Now()
	h.lastWriteTime.Store(now)
	h.lastReadTime.Store(now)
	if h.format == formatAudio {
		w.writeAudioShape()
	} else {
		w.writeGrainShape()
	}
	return nil
}

func (w *Writer) writeGrainShape() {
	h, spec := w.header, w.spec
	h.rate = spec.Video.GrainRate()
	h.commitHint = uint32(min(cmp.Or(spec.CommitSlices, spec.Slices), spec.Slices))
	h.syncHint = h.commitHint
	h.sliceSizes[0] = uint32(spec.SliceSize) - h.sliceSizes[1] // a reused flow may have a key plane
	h.grainCount = uint32(spec.Grains)
	for i := range uint64(spec.Grains) {
		g := w.grain(i)
		g.version, g.size, g.grainSize = headerVersion, 4096, uint32(w.grainSize)
		if w.origin != Reused {
			g.slices.Store(w.slices)
		}
	}
}
