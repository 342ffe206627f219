package bench

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/st2110"
)

// staging is the usual way to make v210: copy each payload into a staging
// picture, then convert the picture. It is spared the engine's flow lookup,
// checks, counters and wake-ups, so the comparison is in its favour.
//
// Its copy is the one that the engine has for raw flows, whose streaming stores beat the C library's memcpy.
type staging struct {
	worker *worker
	memory []byte
	raw    *pixels.Layout
	copies *pixels.List
	flows  []stagedFlow
	turn   int
	// Rows are staged in the order of the wire. firstSegment is those before a segmented frame's second half, or 0.
	firstSegment int
}

type stagedFlow struct {
	pictures [2][]byte
	canvas   pixels.Canvas
	packets  int
	index    uint64
}

func newStaging(w *worker) (s *staging, err error) {
	s = &staging{worker: w, flows: make([]stagedFlow, len(w.flows))}
	if s.raw, err = pixels.NewLayout(w.Kernel, w.Format, true); err != nil {
		return nil, err
	}
	if w.Format.Scan == st2110.Segmented {
		s.firstSegment = (w.rows + 1) / 2
	}
	s.copies = pixels.NewList(unmanaged.NewPermit(), s.raw)
	size := vmem.RoundUp(w.rows*s.raw.Stride, pixels.LineBytes)
	if s.memory, err = mapHuge(2 * size * len(s.flows)); err != nil {
		return nil, fmt.Errorf("cannot make the staging pictures of two_pass: %w", err)
	}
	for i := range s.flows {
		s.flows[i].pictures = [2][]byte{s.memory[2*i*size:][:size], s.memory[(2*i+1)*size:][:size]}
	}
	return s, nil
}

// mapHuge returns memory that is present, and on transparent huge pages if the host has them.
func mapHuge(size int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, vmem.RoundUp(size, vmem.HugePage), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // fails only where the kernel has none
	clear(memory)
	return memory, nil
}

func (s *staging) close() error { return unix.Munmap(s.memory) }

// beginRound prepares for the pictures from an index on.
func (s *staging) beginRound(index uint64) {
	for i := range s.flows {
		s.beginPicture(&s.flows[i], index)
	}
}

func (s *staging) beginPicture(flow *stagedFlow, index uint64) {
	flow.index, flow.packets = index, 0
	flow.canvas.Begin(s.raw, flow.pictures[index%2], 1)
}

func (s *staging) pollAll() {
	for more := true; more; {
		more = s.poll() > 0
	}
}

func (s *staging) poll() int {
	frames, _ := s.worker.queue.Receive()
	for i := range frames {
		flow := &s.flows[s.turn]
		s.copyPacket(flow, frames[i].Bytes())
		if flow.packets++; flow.packets == s.worker.packets {
			s.convert(flow, s.worker.host.Ring(s.worker.flows[s.turn]).Payload(flow.index))
			s.beginPicture(flow, flow.index+1)
		}
		if s.turn++; s.turn == len(s.flows) {
			s.turn = 0
		}
	}
	s.copies.Write()
	return len(frames)
}

// copyPacket trusts the frame, and reads nothing of it but the row headers and pixels.
func (s *staging) copyPacket(flow *stagedFlow, frame []byte) {
	const headersAt, headerSize, topBit = payloadAt + 2, 6, 1 << 15
	dataAt := headersAt + headerSize
	for binary.BigEndian.Uint16(frame[dataAt-2:])&topBit != 0 {
		dataAt += headerSize
	}
	data := frame[dataAt:]
	fieldAndRow := int(binary.BigEndian.Uint16(frame[headersAt+2:]))
	pixel := int(binary.BigEndian.Uint16(frame[headersAt+4:]) &^ topBit)
	row := fieldAndRow&^topBit + fieldAndRow/topBit*s.firstSegment
	stride := s.raw.Stride
	from := row*stride + pixel/2*5
	if flow.canvas.IsAt(int32(from)) && len(data) >= pixels.LeastAppend {
		flow.canvas.Append(s.copies, int32(from+len(data)), vmem.Address(data), len(data))
		return
	}
	for len(data) > 0 {
		inRow := min(stride-from%stride, len(data))
		flow.canvas.Put(s.copies, from/stride, from%stride, data[:inRow], int32(from+inRow))
		from, data = from+inRow, data[inRow:]
	}
}

func (s *staging) convert(flow *stagedFlow, grain []byte) {
	s.copies.Write()
	flow.canvas.Flush()
	pixels.Fence()
	w, picture := s.worker, flow.pictures[flow.index%2]
	stride := pixels.V210Stride(w.Format.Width)
	for row := range w.rows {
		staged := row
		if s.firstSegment > 0 {
			staged = row/2 + row%2*s.firstSegment
		}
		w.baseline.ConvertRow(grain[row*stride:], picture[staged*s.raw.Stride:][:s.raw.Stride])
	}
}

// check compares the last picture of the last flow with what was sent.
func (s *staging) check() error {
	w := s.worker
	last := len(s.flows) - 1
	index := s.flows[last].index - 1
	if !w.pattern.Matches(index, w.host.Ring(w.flows[last]).Payload(index), w.rows, false) {
		return errors.New("the pictures of two_pass are not the ones that were sent; please report this")
	}
	return nil
}
