package replicate

import (
	"fmt"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/replicate/libfabric"
)

// landing checks what a peer has written into a ring, and offers it to the readers.
type landing struct {
	writer *grainpool.Writer
	blank  header
	slots  [][]byte
	// last is what each slot's latest completion said.
	last              []progress
	complete, invalid uint64
}

type progress struct {
	index uint64
	// settled is true once the grain is whole or invalid.
	settled bool
	invalid bool
}

func newLanding(writer *grainpool.Writer, spec grainpool.Spec) *landing {
	l := &landing{writer: writer, blank: blankHeader(spec.Slices, spec.Slices*spec.SliceSize), last: make([]progress, spec.Grains)}
	stride := len(writer.Memory()) / spec.Grains
	for i := range spec.Grains {
		l.slots = append(l.slots, writer.Memory()[i*stride:][:stride])
		l.last[i] = progress{index: headerOf(l.slots[i]).index, settled: true}
	}
	l.settle()
	return l
}

func (l *landing) memory() []byte { return l.writer.Memory() }

func (l *landing) describe(d *description, start libfabric.Remote) {
	for i, slot := range l.slots {
		d.Regions = append(d.Regions, region{start.Addr + uint64(i*len(slot)), payloadOffset + uint64(l.blank.grainSize), start.Key})
	}
}

func (l *landing) count(into *Received) {
	into.Grains.Complete = l.complete
	into.Grains.Invalid = l.invalid
}

// A late look at a slot finds its header true, so grains need no catching up.
func (l *landing) behind() bool { return false }
func (l *landing) caughtUp()    {}

// take handles one completion. Our own sender keeps each header true, so its headers are left as they
// are: by now the slot may hold a later grain, which an earlier one's count must not make good.
func (l *landing) take(data uint32, fromOurs bool) error {
	slot, slices := unpackData(data)
	if slot >= len(l.slots) {
		return fmt.Errorf("it named slot %d in a ring of %d", slot, len(l.slots))
	}
	h := headerOf(l.slots[slot])
	if h.index == 0 && h.invalid() {
		return nil // more rows of a grain whose header never came, or was wiped
	}
	if err := l.check(h, slot, slices); err != nil {
		return err
	}
	ring, last := uint64(len(l.slots)), &l.last[slot]
	repeated := last.index == h.index && last.settled
	if fromOurs {
		slices = h.valid
	} else if repeated {
		h.flags |= flagInvalid // rows came without their header, and have spoilt the slot's old grain
	}
	if head := l.writer.Head(); h.index < head && head-h.index >= ring {
		if repeated && !fromOurs {
			l.writer.Invalidate(h.index)
			return nil
		}
		l.wipe() // the sender's clock has stepped back
		h.put(l.slots[slot])
	}
	if !fromOurs {
		l.flagSkipped(h.index)
	}
	switch {
	case fromOurs:
		l.writer.Advance(h.index)
	case h.invalid():
		l.writer.Invalidate(h.index)
	default:
		l.writer.Commit(h.index, int(slices))
	}
	now := progress{index: h.index, settled: h.invalid() || slices == h.total, invalid: h.invalid()}
	if now.invalid && (!repeated || !last.invalid) {
		l.invalid++
	} else if now.settled && !repeated {
		l.complete++
	}
	*last = now
	return nil
}

func (l *landing) check(h header, slot int, slices uint16) error {
	switch {
	case h.version != headerVersion:
		return fmt.Errorf("its grain header has version %d, and only %d is known", h.version, headerVersion)
	case h.grainSize != l.blank.grainSize || h.total != l.blank.total:
		return fmt.Errorf("its flow has another format, with grains of %d bytes in %d slices, and this one has %d in %d: start the receiver with the sender's flow_def.json",
			h.grainSize, h.total, l.blank.grainSize, l.blank.total)
	case max(slices, h.valid) > h.total:
		return fmt.Errorf("it counted %d slices in a grain of %d", max(slices, h.valid), h.total)
	case h.index == 0 || h.index >= 1<<63 || h.index%uint64(len(l.slots)) != uint64(slot):
		return fmt.Errorf("it put grain %d in slot %d of %d", h.index, slot, len(l.slots))
	}
	return nil
}

// flagSkipped is for MXL's sender, whose header arrives ahead of its payload with the
// source's count in it: a slot that the head passes is good only if its completion came.
func (l *landing) flagSkipped(index uint64) {
	ring := uint64(len(l.slots))
	for skipped := max(l.writer.Head(), index-min(index, ring)) + 1; skipped < index; skipped++ {
		if headerOf(l.slots[skipped%ring]).index <= skipped {
			l.writer.Invalidate(skipped)
		}
	}
}

// settle follows the end of a connection. Whatever is not known to be whole is flagged, and no reader waits for it.
func (l *landing) settle() {
	head, ring := l.writer.Head(), uint64(len(l.slots))
	for slot := range l.slots {
		h, last := headerOf(l.slots[slot]), &l.last[slot]
		whole := l.blank
		if whole.index, whole.valid = last.index, whole.total; h == whole && last.settled && h.index <= head {
			continue
		}
		if !last.settled {
			l.invalid++
		}
		// The slot stands for the newest index that it can have held.
		h = l.blank
		if h.flags = flagInvalid; head >= uint64(slot) {
			h.index = head - (head-uint64(slot))%ring
			l.writer.Invalidate(h.index) // in the order that readers rely on
		}
		h.put(l.slots[slot])
		*last = progress{index: h.index, settled: true, invalid: true}
	}
	l.writer.Wake(grainpool.Now())
}

// wipe flags every grain, and forgets the head.
func (l *landing) wipe() {
	l.writer.Reset()
	l.settle()
}
