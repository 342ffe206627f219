package grainpool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
)

// The reasons why a grain, or audio, is not returned.
var (
	ErrTooEarly = errors.New("the grain has not been written yet")
	ErrTooLate  = errors.New("the grain has left the ring")
	ErrInvalid  = errors.New("the grain holds no valid picture")
	// ErrGone means that the flow was deleted or replaced. Open it again.
	ErrGone = errors.New("the flow was deleted or replaced")
)

// Info is the shape of an open flow.
type Info struct {
	Description
	GrainRate         Rate
	Slices, SliceSize int
	// GrainSize is the length of a Payload. It is more than its slices where the flow has a second plane.
	GrainSize int
	Grains    int
	Layout    Layout
}

// Grain is a picture, or its ancillary data, in the ring. It is not copied or locked, and the writer
// may reuse its slot: call Reader.Check after using Payload.
type Grain struct {
	Index uint64
	// Slices is how many slices, from the top, are ready.
	Slices  int
	Payload []byte
}

// Reader reads a video or data flow from any MXL writer. It is safe for concurrent use until Close.
type Reader struct {
	info Info
	view
	ring      []byte
	ringFiles []mappedFile
	slots     [][]byte
}

// Open maps a video flow for reading, in whichever layout it has.
func (d *Domain) Open(id uuid.UUID) (*Reader, error) { return d.openGrains(id, formatVideo) }

// OpenData is Open for a flow of ancillary data. Each Payload is RFC 8331 from its Length field on.
func (d *Domain) OpenData(id uuid.UUID) (*Reader, error) { return d.openGrains(id, formatData) }

func (d *Domain) openGrains(id uuid.UUID, want format) (*Reader, error) {
	dir := d.FlowDir(id)
	description, err := readDescription(dir)
	if err != nil {
		return nil, err
	}
	r := &Reader{info: Info{Description: description}}
	if err = r.mapHeader(dir, want); err == nil {
		err = r.mapSlots(dir)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the flow %s: %w", dir, err), r.Close())
	}
	return r, nil
}

func (r *Reader) mapSlots(dir string) error {
	h := r.header
	if h.grainCount == 0 || h.grainCount > 1<<16 || h.sliceSizes[0] == 0 {
		return errDamagedHeader
	}
	r.info.GrainRate = h.rate
	r.info.Grains = int(h.grainCount)
	r.info.SliceSize = int(h.sliceSizes[0])
	r.info.Layout = Files
	if _, err := os.Stat(filepath.Join(dir, grainsDir, poolFile)); err == nil {
		r.info.Layout = Pool
	}
	paths := ringFiles(dir, r.info.Layout, r.info.Grains)
	slotsPerFile := r.info.Grains / len(paths)
	ring, files, err := r.mapSideBySide(paths, slotsPerFile*payloadOffset)
	if err != nil {
		return err
	}
	r.ring = ring
	r.ringFiles = files
	for _, file := range files {
		memory := file.memory
		stride := len(memory) / slotsPerFile
		if slotsPerFile > 1 && stride%4 != 0 {
			return fmt.Errorf("%s does not divide into %d slots", poolFile, slotsPerFile)
		}
		for i := range slotsPerFile {
			r.slots = append(r.slots, memory[i*stride:][:stride])
		}
	}
	first := asGrainHeader(r.slots[0])
	r.info.GrainSize, r.info.Slices = int(first.grainSize), int(first.slices.Load()&0xffff)
	for i, slot := range r.slots {
		if asGrainHeader(slot).version != headerVersion || len(slot) < payloadOffset+r.info.GrainSize ||
			r.info.Slices == 0 || r.info.GrainSize < r.info.Slices*r.info.SliceSize {
			return fmt.Errorf("slot %d is damaged or too short", i)
		}
	}
	return nil
}

// Info returns the flow's shape.
func (r *Reader) Info() Info { return r.info }

// Memory is the whole ring as one read-only range, for registering with a device. Every Payload lies in it.
func (r *Reader) Memory() []byte { return r.ring }

// Wait returns a number that changes with each commit. If it is still seen, Wait
// first sleeps until the next commit, for at most timeout.
func (r *Reader) Wait(seen uint32, timeout time.Duration) uint32 { return r.awaitCommit(seen, timeout) }

// Head is the newest index that the writer has begun, or 0 before the first.
func (r *Reader) Head() uint64 { return r.header.head.Load() }

// Read returns a whole grain, waiting up to timeout for it.
func (r *Reader) Read(index uint64, timeout time.Duration) (Grain, error) {
	return r.ReadSlices(index, r.info.Slices, timeout)
}

// ReadSlices returns a grain once its first slices are ready, waiting up to timeout for them.
func (r *Reader) ReadSlices(index uint64, slices int, timeout time.Duration) (Grain, error) {
	var grain Grain
	err := r.await(timeout, func() (err error) {
		grain, err = r.peek(index, min(slices, r.info.Slices))
		return err
	})
	return grain, err
}

// Check returns nil if a grain is still intact, so that what was read from it can be trusted.
func (r *Reader) Check(grain Grain) error {
	_, err := r.peek(grain.Index, grain.Slices)
	if errors.Is(err, ErrTooEarly) {
		return ErrInvalid // the writer took back slices that it had offered
	}
	return err
}

func (r *Reader) peek(index uint64, wanted int) (Grain, error) {
	head := r.Head()
	if index > head || head == 0 {
		return Grain{}, ErrTooEarly
	}
	slot := r.slots[index%uint64(len(r.slots))]
	g := asGrainHeader(slot)
	held := g.index.Load()
	valid, flags := int(g.slices.Load()>>16), g.flags.Load()
	switch {
	case head-index >= uint64(len(r.slots)) || g.index.Load() > index:
		return Grain{}, ErrTooLate
	case held < index || flags&flagInvalid != 0:
		// The SDK's writer leaves an old picture in a slot that it skips.
		return Grain{}, ErrInvalid
	case valid < wanted:
		return Grain{}, ErrTooEarly
	}
	return Grain{index, min(valid, r.info.Slices), slot[payloadOffset:][:r.info.GrainSize:r.info.GrainSize]}, nil
}

// Close unmaps the flow. No Payload may be used after it.
func (r *Reader) Close() error {
	r.ringFiles = nil
	r.ring = nil
	r.slots = nil
	return r.unmap()
}
