package grainpool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

var errDamagedHeader = errors.New("its header is damaged")

// view is what readers of grains and of samples share: a flow's header, and their mappings.
type view struct {
	headerPath string
	header     *flowHeader
	mappings   [][]byte
}

func (v *view) mapHeader(dir string, want format) error {
	v.headerPath = filepath.Join(dir, headerFile)
	_, files, err := v.mapSideBySide([]string{v.headerPath}, flowHeaderSize)
	if err != nil {
		return err
	}
	h := asFlowHeader(files[0].memory)
	switch {
	case h.version != headerVersion:
		return fmt.Errorf("its header has version %d, and only %d is known", h.version, headerVersion)
	case h.format != want && want == formatAudio:
		return errors.New("it is not an audio flow")
	case h.format != want:
		return fmt.Errorf("it is not a %s flow", want)
	case !h.rate.valid():
		return errDamagedHeader
	}
	v.header = h
	return nil
}

func (v *view) awaitCommit(seen uint32, timeout time.Duration) uint32 {
	if timeout > 0 && v.header.syncCounter.Load() == seen {
		v.header.wait(seen, timeout)
	}
	return v.header.syncCounter.Load()
}

// await calls read after each commit, until it is no longer too early or the time is up.
func (v *view) await(timeout time.Duration, read func() error) error {
	deadline := time.Now().Add(timeout)
	for {
		seen := v.header.syncCounter.Load()
		err := read()
		if !errors.Is(err, ErrTooEarly) {
			return err
		}
		left := time.Until(deadline)
		if left <= 0 {
			if info, statErr := os.Stat(v.headerPath); statErr != nil || inodeOf(info) != v.header.inode {
				return ErrGone
			}
			return err
		}
		v.header.wait(seen, left)
	}
}

func (v *view) unmap() error {
	var errs []error
	for _, memory := range v.mappings {
		errs = append(errs, unix.Munmap(memory))
	}
	v.mappings = nil
	v.header = nil
	return errors.Join(errs...)
}
