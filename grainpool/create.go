package grainpool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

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
// writer, is reused if it has the same shape, and otherwise deleted first. Any other is refused.
func (d *Domain) Create(spec Spec) (*Writer, error) {
	w, err := d.begin(spec, nil)
	if err != nil {
		return nil, err
	}
	if w.origin == Replaced {
		err = d.discard(d.FlowDir(spec.ID)) // first, so that its room is free
	}
	if err == nil {
		err = w.claim()
	}
	if err == nil {
		err = w.Publish()
	}
	if err != nil {
		return nil, errors.Join(d.explain(spec, err), w.Close())
	}
	return w, nil
}

// Prepare is Create in two steps. Readers see no change until Publish, and a Close before that
// leaves the domain as it was. So a ring that replaces another needs room beside it. held is nil,
// or a lock that the caller has on the flow with this id, from Hold or Writer.Lock. It stays the caller's.
func (d *Domain) Prepare(spec Spec, held *os.File) (*Writer, error) {
	w, err := d.begin(spec, held)
	if err != nil {
		return nil, err
	}
	if err := w.claim(); err != nil {
		return nil, errors.Join(d.explain(spec, err), w.Close())
	}
	return w, nil
}

// begin locks the flow that has the id, if there is one, and returns a writer without a ring.
func (d *Domain) begin(spec Spec, held *os.File) (*Writer, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	d.Sweep()
	if _, err := os.Lstat(d.FlowDir(spec.ID)); err != nil {
		return newWriter(d, spec, Created), nil
	}
	header, err := d.Hold(spec.ID, held)
	if err != nil {
		return nil, d.explain(spec, err)
	}
	same, err := d.hasShape(spec)
	if err != nil {
		header.Close()
		return nil, err
	}
	if same {
		w := newWriter(d, spec, Reused)
		w.file = header
		return w, nil
	}
	w := newWriter(d, spec, Replaced)
	w.predecessor = header
	return w, nil
}

// claim maps the ring: in the flow's own folder if that is reused, and otherwise in a scratch folder.
func (w *Writer) claim() (err error) {
	d := w.domain
	if w.origin == Reused {
		return w.mapFiles(d.FlowDir(w.spec.ID), 0)
	}
	if err := os.MkdirAll(d.dir, 0o777); err != nil {
		return err
	}
	if w.scratch, err = d.newScratch(); err != nil {
		return err
	}
	return w.build(w.scratch.path)
}

// Publish shows readers a flow that Prepare returned, and deletes the one that it replaces.
// Call it once, before the first Claim, and after any earlier writer of the same files has stopped.
func (w *Writer) Publish() error {
	if w.origin == Reused {
		return w.takeOver()
	}
	final := w.domain.FlowDir(w.spec.ID)
	how := uint(unix.RENAME_NOREPLACE)
	if w.predecessor != nil && isAt(w.predecessor, filepath.Join(final, headerFile)) {
		how = unix.RENAME_EXCHANGE // the id is never without a flow
	}
	err := unix.Renameat2(unix.AT_FDCWD, w.scratch.path, unix.AT_FDCWD, final, how)
	if errors.Is(err, unix.EEXIST) {
		err = ErrInUse
	}
	if err != nil {
		return fmt.Errorf("cannot publish %s: %w", final, err)
	}
	_ = w.dropScratch() // the flow is there, and Sweep takes what is left of the old one
	return nil
}

func (w *Writer) dropScratch() error {
	var errs []error
	if w.scratch != nil {
		errs = append(errs, w.scratch.close())
	}
	if w.predecessor != nil {
		errs = append(errs, w.predecessor.Close())
	}
	w.scratch = nil
	w.predecessor = nil
	return errors.Join(errs...)
}

func (d *Domain) explain(spec Spec, err error) error {
	var room unix.Statfs_t
	switch {
	case errors.Is(err, unix.ENOSPC) && unix.Statfs(d.dir, &room) == nil:
		less := "use fewer grains"
		if spec.format() == formatAudio {
			less = "shorten its history duration"
		}
		return fmt.Errorf("the domain %s is full: the ring needs %.1f MiB and %.1f MiB are free; enlarge its file system, or %s (%w)",
			d.dir, float64(spec.RingSize())/(1<<20), float64(room.Bavail)*float64(room.Bsize)/(1<<20), less, unix.ENOSPC)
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

// takeOver makes the files of an existing flow those of this writer.
func (w *Writer) takeOver() error {
	if err := w.domain.redefine(w.spec); err != nil {
		return err
	}
	if err := w.writeHeaders(); err != nil {
		return err
	}
	if w.spec.format() == formatAudio && w.Head() == 0 {
		w.Reset() // the first commit offers half a ring, which a killed writer may have left full
	}
	w.flagUnfinished()
	return nil
}

// hasShape is false for a flow that is damaged. It fails where this process lacks the means to look.
func (d *Domain) hasShape(spec Spec) (bool, error) {
	compare := d.hasGrainShape
	if spec.format() == formatAudio {
		compare = d.hasAudioShape
	}
	same, err := compare(spec)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) {
		return false, err
	}
	return same, nil
}

func (d *Domain) hasAudioShape(spec Spec) (bool, error) {
	r, err := d.OpenAudio(spec.ID)
	if err != nil {
		return false, err
	}
	defer func() { _ = r.Close() }()
	found := r.Info().Audio
	found.ChannelOrder = spec.Audio.ChannelOrder // it is only a tag
	return found == spec.Audio, nil
}

func (d *Domain) hasGrainShape(spec Spec) (bool, error) {
	r, err := d.openGrains(spec.ID, spec.format())
	if err != nil {
		return false, err
	}
	defer r.Close()
	info := r.Info()
	sameGrains := info.Slices == spec.Slices && info.GrainSize == spec.Slices*spec.SliceSize && info.GrainRate == spec.Video.GrainRate()
	sameFiles := info.Layout == spec.Layout && info.Grains == spec.Grains && len(r.slots[0]) == spec.stride()
	return info.Video == spec.description().Video && sameGrains && sameFiles, nil
}
