package audio

import (
	"math/bits"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// ring writes samples ahead of the head, in any order, and moves the head over them.
// Readers have the half of the ring before the head, so the other half is the writer's.
// MXL cannot flag a sample, so the head passes none that has not been written on this lap.
type ring struct {
	writer   *grainpool.Writer
	samples  []float32
	channels int
	length   int64

	// head is what readers see, or 0 before the first commit. reach is one past the last sample written.
	head, reach int64
	// written has a bit for each place, which is set only from the head on.
	written []uint64
}

func newRing(writer *grainpool.Writer, channels int) ring {
	r := ring{writer: writer, samples: writer.Samples(), channels: channels, head: int64(writer.Head())}
	r.length = int64(len(r.samples) / channels)
	r.reach = r.head
	r.written = vmem.Touched[uint64](int(r.length+63) / 64)
	return r
}

// room is how far ahead of the head samples may be written.
func (r *ring) room() int64 { return r.length / 2 }

// run returns the end of the indexes from one on that are all written, or all not. It stops at a limit, and at the ring's end.
func (r *ring) run(from, limit int64) (to int64, written bool) {
	start := from % r.length
	end := min(start+limit-from, r.length)
	written = r.written[start/64]>>(start%64)&1 != 0
	place := start
	for place < end {
		others := r.written[place/64]
		if written {
			others = ^others
		}
		if others >>= place % 64; others != 0 {
			place += int64(bits.TrailingZeros64(others))
			break
		}
		place = place | 63 + 1
	}
	return from + min(place, end) - start, written
}

// mark sets or clears the bits of a run.
func (r *ring) mark(from, to int64, written bool) {
	start := from % r.length
	end := start + to - from
	for place := start; place < end; place = place | 63 + 1 {
		mask := (uint64(1)<<min(end-place, 64) - 1) << (place % 64)
		if written {
			r.written[place/64] |= mask
		} else {
			r.written[place/64] &^= mask
		}
	}
}

// put writes those of a packet's samples that are not there yet, and returns how many. They must lie within the room.
func (r *ring) put(index int64, w *wire, samples []byte) (fresh int64) {
	frameBytes := int64(w.frameBytes)
	end := index + int64(len(samples))/frameBytes
	for from := index; from < end; {
		to, written := r.run(from, end)
		if !written {
			w.convert(r.samples[from%r.length:], int(r.length), samples[(from-index)*frameBytes:(to-index)*frameBytes])
			r.mark(from, to, true)
			fresh += to - from
		}
		from = to
	}
	r.reach = max(r.reach, end)
	return fresh
}

// writtenUpTo is the first index from the head on that is not written, or limit.
func (r *ring) writtenUpTo(limit int64) int64 {
	from := r.head
	for limit = min(limit, r.reach); from < limit; {
		to, written := r.run(from, limit)
		if !written {
			break
		}
		from = to
	}
	return from
}

// retract forgets the samples from an index on that readers have not seen, and returns how many.
func (r *ring) retract(index int64) (count int64) {
	index = max(index, r.head)
	for from := index; from < r.reach; {
		to, written := r.run(from, r.reach)
		if written {
			r.mark(from, to, false)
			count += to - from
		}
		from = to
	}
	r.reach = min(r.reach, index)
	return count
}

// advance commits all below an index, with silence in the holes, and returns how much silence. It does not wake the readers.
func (r *ring) advance(index int64) (silenced int64) {
	if r.head == 0 {
		r.head = index
		r.reach = index
		return 0
	}
	for lap := r.head + r.length + r.room(); r.head < min(index, lap); {
		silenced += r.step(min(index, r.head+r.room()))
	}
	if r.head < index {
		// The whole ring is silence by now.
		silenced += index - r.head
		r.commit(index)
	}
	return silenced
}

func (r *ring) step(index int64) (silenced int64) {
	for from := r.head; from < index; {
		to, written := r.run(from, index)
		if written {
			r.mark(from, to, false)
		} else {
			r.silence(from, to)
			silenced += to - from
		}
		from = to
	}
	r.commit(index)
	return silenced
}

func (r *ring) silence(from, to int64) {
	for channel := range int64(r.channels) {
		clear(r.samples[channel*r.length+from%r.length:][:to-from])
	}
}

func (r *ring) commit(index int64) {
	r.head = index
	r.reach = max(r.reach, index)
	r.writer.CommitSamples(uint64(index))
}

// restart empties the ring, so that its head can go back.
func (r *ring) restart() {
	r.writer.Reset()
	clear(r.written)
	r.head = 0
	r.reach = 0
}
