package grainpool

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// Writer fills a flow's ring. For each grain: Claim, write rows from the top,
// Commit them, and Wake the readers. For audio: write to Samples, CommitSamples,
// and Wake; the methods that name a grain's index are not for it. These calls do not allocate
// or block, and only one goroutine may make them.
type Writer struct {
	header    *flowHeader
	ring      []byte
	stride    int
	grainSize int
	slices    uint32
	grains    uint64

	domain       *Domain
	spec         Spec
	origin       Origin
	file         *os.File // holds the lock that marks the flow as live
	headerMemory []byte
	pageSize     int
	shortfall    error
	// inodes has the folder and the files that readers need, by their paths within the folder.
	inodes map[string]uint64

	// Until Publish: where the new flow is, and the lock of the one that it replaces.
	scratch     *scratch
	predecessor *os.File
}

func newWriter(domain *Domain, spec Spec, origin Origin) *Writer {
	if spec.format() == formatAudio {
		return &Writer{domain: domain, spec: spec, origin: origin}
	}
	return &Writer{
		stride: spec.stride(), grainSize: spec.Slices * spec.SliceSize, slices: uint32(spec.Slices), grains: uint64(spec.Grains),
		domain: domain, spec: spec, origin: origin,
	}
}

// Origin says whether the flow's files are new.
func (w *Writer) Origin() Origin { return w.origin }

// Memory is the whole ring, slot after slot, for registering with a device.
func (w *Writer) Memory() []byte { return w.ring }

// Head is the newest committed index, or 0 before the first. For audio it is one past the newest sample.
func (w *Writer) Head() uint64 { return w.header.head.Load() }

func (w *Writer) slot(index uint64) []byte { return w.ring[int(index%w.grains)*w.stride:] }

func (w *Writer) grain(index uint64) *grainHeader { return asGrainHeader(w.slot(index)) }

// Payload returns the pixels of the slot that index uses. Write to it only after Claim.
func (w *Writer) Payload(index uint64) []byte {
	return w.slot(index)[payloadOffset:][:w.grainSize:w.grainSize]
}

// Claim takes a slot from the grain that it held, and returns its payload.
func (w *Writer) Claim(index uint64) []byte {
	g := w.grain(index)
	g.slices.Store(w.slices)
	g.flags.Store(0)
	g.index.Store(index)
	return w.Payload(index)
}

// Commit offers the first slices of a claimed grain. Streaming stores and DMA to
// them must have finished. The head moves up to index, and never back. Indexes
// that it passes are flagged invalid, unless they are claimed.
func (w *Writer) Commit(index uint64, slices int) {
	// The head goes first: MXL readers trust it, not the slot's index, to tell
	// them that the grain one ring earlier is gone.
	w.advance(index)
	w.grain(index).slices.Store(w.slices | min(uint32(slices), w.slices)<<16)
}

// Invalidate publishes index as a grain with no usable picture. It need not be claimed.
func (w *Writer) Invalidate(index uint64) {
	w.flag(index)
	w.advance(index)
}

func (w *Writer) flag(index uint64) {
	g := w.grain(index)
	g.slices.Store(w.slices) // GStreamer's mxlsrc stops on an invalid grain with all its slices
	g.index.Store(index)
	g.flags.Store(flagInvalid)
}

func (w *Writer) advance(index uint64) {
	head := w.Head()
	if index <= head {
		return
	}
	if head != 0 {
		for skipped := index - min(index-head, w.grains) + 1; skipped < index; skipped++ {
			// A slot with a later index was claimed ahead, and is not ours to flag.
			if w.grain(skipped).index.Load() < skipped {
				w.flag(skipped)
			}
		}
	}
	w.header.head.Store(index)
}

// Wake rouses the readers that wait for a commit. now is the TAI time in nanoseconds.
func (w *Writer) Wake(now int64) {
	w.header.lastWriteTime.Store(now)
	w.header.wake()
}

// Reset flags every grain invalid, or silences every sample, and forgets the head, so that
// indexes can start lower. It is for a clock that has stepped back.
func (w *Writer) Reset() {
	for slot := range w.grains {
		g := w.grain(slot)
		g.slices.Store(w.slices)
		g.flags.Store(flagInvalid)
		g.index.Store(0)
	}
	w.header.head.Store(0)
	if w.header.format == formatAudio {
		clear(w.ring)
	}
}

// flagUnfinished gives up the grains that a writer left open, so that no reader waits for them.
func (w *Writer) flagUnfinished() {
	for slot := range w.grains {
		if g := w.grain(slot); g.index.Load() != 0 && g.slices.Load()>>16 < w.slices {
			w.flag(g.index.Load())
		}
	}
	w.header.wake()
}

// Close unmaps the ring and leaves the flow in the domain. A second Close does nothing.
func (w *Writer) Close() error {
	var errs []error
	if w.ring != nil {
		errs = append(errs, vmem.Release(w.ring))
	}
	if w.headerMemory != nil {
		errs = append(errs, unix.Munmap(w.headerMemory))
	}
	if w.file != nil {
		errs = append(errs, w.file.Close())
	}
	w.ring, w.header, w.headerMemory, w.file = nil, nil, nil, nil
	return errors.Join(append(errs, w.dropScratch())...)
}

// Remove deletes the flow from the domain, and closes the writer. A folder that has taken the place of its own stays.
func (w *Writer) Remove() error {
	if w.file == nil {
		return os.ErrClosed
	}
	if !w.stillHas(".") {
		return w.Close()
	}
	return errors.Join(w.domain.discard(w.domain.FlowDir(w.spec.ID)), w.Close())
}

func (w *Writer) noteFiles(dir string) error {
	w.inodes = map[string]uint64{}
	for _, name := range append(w.spec.ringFiles(""), ".", headerFile) {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		w.inodes[name] = inodeOf(info)
	}
	return nil
}

// stillHas is false only where a file is surely gone or another, and not where it cannot be looked at.
func (w *Writer) stillHas(name string) bool {
	info, err := os.Stat(filepath.Join(w.domain.FlowDir(w.spec.ID), name))
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR)
	}
	inode, noted := w.inodes[name]
	return !noted || inode == inodeOf(info)
}

// Gone reports whether the flow, or a file of it, was deleted or replaced, so that no new reader
// can find this ring. It may be called beside the goroutine that writes.
func (w *Writer) Gone() bool {
	for name := range w.inodes {
		if !w.stillHas(name) {
			return true
		}
	}
	return !w.stillHas(definitionFile)
}
