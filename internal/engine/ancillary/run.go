package ancillary

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

const (
	// keptPackets is how many sequence numbers a run remembers.
	keptPackets = 1024
	// nearby is how far a sequence number may jump ahead, beyond what the pictures in between explain.
	nearby = 64
	// A sender is regular after enoughSteps from a marker to the very next picture. One that skips a picture
	// or a marker has to make up for it with stepsOwed more.
	enoughSteps = 4
	stepsOwed   = 3000
)

// run is the recent packets of one source and SSRC, with unbroken numbering. Locked cameras can have the
// same timestamps and SSRC, so a new run is often the only sign that a leg's sender has changed.
type run struct {
	runState
	packets []kept // by sequence number
	data    []byte // a ring of their ANC packets
}

type runState struct {
	started      bool
	source, ssrc uint32
	// epoch is the follower's while the flow follows this run, and otherwise 0 or an older one.
	epoch uint32
	// vouched is true if the flow began to follow this very run, or has seen it to be a copy of one that it did.
	vouched bool
	// The flow had begun so many pictures when the run started.
	begunBefore uint64
	startedAt   int64

	newest  kept // the packet with the highest number
	written uint64
	// inPicture counts the packets of the newest picture, and mostInPicture those of the largest.
	inPicture, mostInPicture int

	// marks is true once it has set a marker, and marksEarly once a picture has gone on after one.
	marks, marksEarly bool
	regularSteps      int
}

// kept is a packet that has arrived.
type kept struct {
	name
	at       int64
	position uint64 // of its data, in all that the run has written
	length   uint16
	sequence uint16
	count    uint8
	present  bool
	marker   bool
	// unreadable is true if only its RTP header was of use.
	unreadable bool
	// compared is set on the last packet of a picture that was compared with the other leg's.
	compared bool
}

func newRun(room int) run {
	return run{packets: vmem.Touched[kept](keptPackets), data: vmem.Touched[byte](room)}
}

// restart forgets everything, for a packet that is to be the first.
func (r *run) restart(a *arrival, begun uint64) {
	clear(r.packets)
	r.runState = runState{started: true, source: a.source, ssrc: a.SSRC, begunBefore: begun, startedAt: a.at}
}

// at returns the packet with a sequence number, or nil.
func (r *run) at(sequence uint16) *kept {
	k := &r.packets[sequence%keptPackets]
	if !k.present || k.sequence != sequence {
		return nil
	}
	return k
}

// hasData reports whether a packet's ANC packets can be had.
func (r *run) hasData(k *kept) bool {
	return !k.unreadable && r.written-k.position <= uint64(len(r.data))
}

func (r *run) dataOf(k *kept) []byte { return r.data[k.position%uint64(len(r.data)):][:k.length] }

// fits reports whether a packet can be of this run. Numbers rise with timestamps, at about the run's pace.
func (r *run) fits(a *arrival, s scan, t *rtp.Timeline) bool {
	if !r.started || a.source != r.source || a.SSRC != r.ssrc {
		return false
	}
	ahead := int(int16(uint16(a.Sequence) - r.newest.sequence))
	pictures, _ := s.distance(r.newest.name, a.name())
	if ahead > 0 {
		return ahead <= nearby+2*max(pictures, 0)*r.mostInPicture
	}
	if k := r.at(uint16(a.Sequence)); k != nil && k.stamp != a.Timestamp {
		return false
	}
	// Old packets that come while the run stands still are no copies: it has started again, as a looped capture does.
	isOld := int32(a.Timestamp-r.newest.stamp) <= 0
	return isOld && -ahead < keptPackets && !t.IsSilence(a.at-r.newest.at)
}

// keep adds a packet that fits, and reports whether the run lacked it.
func (r *run) keep(a *arrival, s scan) (lacked bool) {
	sequence := uint16(a.Sequence)
	if had := r.at(sequence); had != nil && (!had.unreadable || a.unreadable) {
		return false
	}
	k := kept{
		name:       a.name(),
		at:         a.at,
		position:   r.write(a.Data),
		length:     uint16(len(a.Data)),
		sequence:   sequence,
		count:      uint8(a.Count),
		present:    true,
		marker:     a.Marker,
		unreadable: a.unreadable || len(a.Data) > len(r.data),
	}
	if !r.newest.present || int16(sequence-r.newest.sequence) > 0 {
		r.advance(k, s)
	}
	r.packets[sequence%keptPackets] = k
	r.marks = r.marks || k.marker
	r.learn(r.at(sequence-1), &k, s)
	r.learn(&k, r.at(sequence+1), s)
	return true
}

// write stores a packet's data in one piece.
func (r *run) write(data []byte) (position uint64) {
	size := uint64(len(r.data))
	if left := size - r.written%size; left < uint64(len(data)) {
		r.written += left
	}
	position = r.written
	r.written += uint64(copy(r.data[position%size:], data))
	return position
}

func (r *run) advance(k kept, s scan) {
	if r.newest.present {
		for passed := range min(k.sequence-r.newest.sequence, keptPackets) {
			r.packets[(k.sequence-passed)%keptPackets].present = false
		}
	}
	if !s.same(r.newest.name, k.name) {
		r.inPicture = 0
	}
	r.inPicture++
	r.mostInPicture = max(r.mostInPicture, r.inPicture)
	r.newest = k
}

// learn notes how the sender goes from one packet to the next, if both have come.
func (r *run) learn(k, next *kept, s scan) {
	if k == nil || next == nil || k.unreadable || next.unreadable {
		return
	}
	if s.same(k.name, next.name) {
		r.marksEarly = r.marksEarly || k.marker
		return
	}
	if pictures, exact := s.distance(k.name, next.name); k.marker && pictures == 1 && exact {
		r.regularSteps = min(r.regularSteps+1, enoughSteps)
	} else {
		r.regularSteps = -stepsOwed
	}
}

// isRegular reports whether the sender keeps the rule of ST 2110-40 that every picture has a packet with the marker.
func (r *run) isRegular() bool { return r.regularSteps >= enoughSteps }

// search returns the number of a packet of a picture.
func (r *run) search(picture name, s scan) (sequence uint16, found bool) {
	for back := range uint16(keptPackets) {
		k := r.at(r.newest.sequence - back)
		switch {
		case k == nil || k.unreadable:
		case s.same(k.name, picture):
			return k.sequence, true
		case int32(k.stamp-picture.stamp) < 0 && back > nearby:
			return 0, false // a few may be strays, but these are the pictures before it
		}
	}
	return 0, false
}
