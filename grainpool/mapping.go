package grainpool

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// mappedFile is a file and its place in a Reader's memory.
type mappedFile struct {
	path   string
	info   os.FileInfo
	memory []byte
}

// mapSideBySide maps files of at least least bytes each, read-only, into one range.
func (v *view) mapSideBySide(paths []string, least int) (whole []byte, files []mappedFile, err error) {
	page := os.Getpagesize()
	infos, offsets := make([]os.FileInfo, len(paths)), make([]int, len(paths))
	total, alignment := 0, page
	for i, path := range paths {
		if infos[i], err = os.Stat(path); err != nil {
			return nil, nil, err
		}
		size := int(infos[i].Size())
		switch {
		case !infos[i].Mode().IsRegular() || size > 1<<46-total:
			return nil, nil, fmt.Errorf("%s is not a file that can be mapped", filepath.Base(path))
		case size < least:
			return nil, nil, fmt.Errorf("%s has %d bytes, and needs at least %d", filepath.Base(path), size, least)
		}
		// A file on hugetlbfs must start on one of its pages.
		if block := int(infos[i].Sys().(*syscall.Stat_t).Blksize); block > page && block%page == 0 && size%block == 0 {
			total, alignment = vmem.RoundUp(total, block), max(alignment, block)
		}
		offsets[i], total = total, total+vmem.RoundUp(size, page)
	}
	reserved, err := unix.Mmap(-1, 0, total+alignment-page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, nil, os.NewSyscallError("mmap", err)
	}
	v.mappings = append(v.mappings, reserved)
	start := int(vmem.Address(reserved))
	whole = reserved[vmem.RoundUp(start, alignment)-start:][:total:total]
	for i, path := range paths {
		file := mappedFile{path, infos[i], whole[offsets[i]:][:infos[i].Size()]}
		if err := file.place(os.O_RDONLY, unix.PROT_READ); err != nil {
			return nil, nil, err
		}
		files = append(files, file)
	}
	return whole, files, nil
}

// AllowPinning maps the ring writable, at the same addresses. Linux 6.1 pins no other
// shared memory for an RDMA device, even to be read. It needs the right to write to the grain files.
func (r *Reader) AllowPinning() error {
	for _, file := range r.ringFiles {
		if err := file.place(os.O_RDWR, unix.PROT_READ|unix.PROT_WRITE); err != nil {
			return err
		}
	}
	return nil
}

func (m mappedFile) place(openFlags, protection int) error {
	file, err := os.OpenFile(m.path, openFlags, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !os.SameFile(info, m.info) {
		return ErrGone
	}
	_, err = unix.MmapPtr(int(file.Fd()), 0, unsafe.Pointer(&m.memory[0]), uintptr(len(m.memory)), protection, unix.MAP_SHARED|unix.MAP_FIXED)
	return os.NewSyscallError("mmap", err)
}
