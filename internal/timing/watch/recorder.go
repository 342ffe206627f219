package watch

import (
	"encoding/binary"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/timing"
)

// ringNotes last 26 ms at a full 100 Gb/s of video.
const ringNotes = 1 << 18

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
	// waits is for a replay, which can stand still until there is room.
	waits         bool
	hasOverflowed bool

	written atomic.Uint64
	_       cpu.CacheLinePad
	read    atomic.Uint64
	_       cpu.CacheLinePad
}

func newRecorder(none *routes, vlan uint16, waits bool) *recorder {
	r := &recorder{routes: none, notes: new([ringNotes]note), vlan: vlan, waits: waits}
	for i := range r.notes {
		r.notes[i].leg = overflowNote // so that the polling thread faults in no page
	}
	return r
}

// record runs on the polling thread.
func (r *recorder) record(burst *rx.Burst) {
	routes := r.routes
	start := r.written.Load()
	for needed := uint64(2 + len(burst.Frames)*routes.mostSharing); start+needed-r.read.Load() > ringNotes; {
		if !r.waits {
			r.hasOverflowed = true
			return
		}
	}
	notes := r.notes
	next := start
	if r.hasOverflowed {
		notes[next%ringNotes].leg = overflowNote
		next++
	}
	notes[next%ringNotes] = note{leg: burstNote, rtp: uint64(burst.After), time: burst.By}
	next++
	firstPacket := next
	for i := range burst.Frames {
		frame := &burst.Frames[i]
		ip := frame.Bytes()
		if len(ip) < ethernetLength+ipLength+udpLength || frame.Flags&rx.BadChecksum != 0 {
			continue
		}
		udp := ip[ethernetLength+ipLength:]
		if isPlainUDP(ip) {
			ip = ip[ethernetLength:]
		} else if ip, udp = findUDP(ip, r.vlan); udp == nil {
			continue
		}
		route := routes.table.Find(rx.NewDestination(binary.BigEndian.Uint32(ip[destinationAt:]), binary.BigEndian.Uint16(udp[portAt:])))
		if route == nil {
			continue
		}
		header, isRTP := timing.ReadHeader(udp[udpLength:])
		source := binary.BigEndian.Uint32(ip[sourceAt:])
		for ; route != nil && isRTP; route = route.next {
			if len(route.sources) == 0 || slices.Contains(route.sources, source) {
				notes[next%ringNotes] = note{header.RTP, header.Row, route.leg, frame.Time}
				next++
			}
		}
	}
	if next > firstPacket {
		r.hasOverflowed = false
		r.written.Store(next)
	}
}
