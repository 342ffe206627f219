package watch

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/internal/engine/rx"
)

const (
	// ringNotes last 26 ms at a full 100 Gb/s of video.
	ringNotes = 1 << 18
	// publishInterval is how often the goroutine is shown the new notes.
	publishInterval = int64(500 * time.Microsecond)
)

// The notes that are not of a leg's packet.
const (
	// burstNote comes before the packets of a burst, with After in rtp and By in time.
	burstNote legID = 1<<32 - 1 - iota
	// overflowNote follows notes for which the ring had no room.
	overflowNote
)

// note is a packet's timing.Header and its frame's Time.
type note struct {
	rtp  uint64
	row  uint32
	leg  legID
	time int64
}

// recorder is one core's ring of notes. The polling thread writes it, and the watch's goroutine reads it.
type recorder struct {
	routes *routes
	notes  *[ringNotes]note
	vlan   uint16

	hasOverflowed bool
	next          uint64
	publishedAt   int64

	_         cpu.CacheLinePad
	published atomic.Uint64
	read      atomic.Uint64
	_         cpu.CacheLinePad
}

func newRecorder(none *routes, vlan uint16) *recorder {
	r := &recorder{routes: none, notes: new([ringNotes]note), vlan: vlan}
	for i := range r.notes {
		r.notes[i].leg = overflowNote // so that the polling thread faults in no page
	}
	return r
}

// record runs on the polling thread.
func (r *recorder) record(burst *rx.Burst) {
	if r.hasRoom(len(burst.Frames)) {
		r.noteBurst(burst)
	} else {
		r.hasOverflowed = true
	}
	// An atomic store stalls the streaming stores, so most bursts do without.
	if abs(burst.By-r.publishedAt) >= publishInterval {
		r.publishedAt = burst.By
		r.published.Store(r.next)
	}
}

func (r *recorder) hasRoom(frames int) bool {
	const burstAndOverflow = 2
	return r.next+uint64(burstAndOverflow+frames*r.routes.mostSharing)-r.read.Load() <= ringNotes
}

func (r *recorder) noteBurst(burst *rx.Burst) {
	start := r.next
	if r.hasOverflowed {
		r.add(note{leg: overflowNote})
	}
	r.add(note{leg: burstNote, rtp: uint64(burst.After), time: burst.By})
	firstPacket := r.next
	for frames := r.notePlain(burst.Frames); len(frames) > 0; frames = r.notePlain(frames[1:]) {
		r.noteAny(&frames[0])
	}
	if r.next == firstPacket {
		r.next = start
	} else {
		r.hasOverflowed = false
	}
}

func (r *recorder) add(n note) {
	r.notes[r.next%ringNotes] = n
	r.next++
}
