// Package detect works out what the streams on a network are, from their packets alone.
// It needs only their headers, and its memory is bounded whatever it is given.
package detect

import (
	"cmp"
	"maps"
	"slices"
)

// MaxStreams is how many streams are followed at once. Beyond that, the smallest are forgotten.
const MaxStreams = 1024

// Detector is given frames in the order of their arrival. Its zero value is ready.
type Detector struct {
	// FormatsOnly saves the work of comparing payloads, and so finds no pairs.
	FormatsOnly bool
	// Frames counts all frames. NotUDP are those that are no IPv4 UDP, or are cut before its ports.
	// Forgotten are those of the streams that gave way to larger ones.
	Frames, NotUDP, Forgotten uint64
	// Unrecorded is for the caller to raise by the frames that its recorder drops, so that their gaps are not taken for loss.
	Unrecorded uint64

	splitter Splitter
	trackers map[Key]*tracker
}

// Add takes an Ethernet frame, which may be cut short, and its time in nanoseconds. It keeps no part of the frame.
func (d *Detector) Add(frame []byte, at int64) {
	d.Frames++
	datagram, isUDP := d.splitter.Split(frame)
	if !isUDP {
		d.NotUDP++
		return
	}
	t := d.trackers[datagram.Key]
	if t == nil {
		d.makeRoom()
		t = &tracker{key: datagram.Key}
		d.trackers[datagram.Key] = t
	}
	t.add(&datagram, at, d.Unrecorded, !d.FormatsOnly)
}

// makeRoom forgets the smallest quarter at once, so that a new stream has time to outgrow the noise.
func (d *Detector) makeRoom() {
	if d.trackers == nil {
		d.trackers = map[Key]*tracker{}
	}
	if len(d.trackers) < MaxStreams {
		return
	}
	bySize := slices.SortedFunc(maps.Values(d.trackers), func(a, b *tracker) int {
		return cmp.Or(cmp.Compare(a.packets, b.packets), cmp.Compare(a.lastAt, b.lastAt), a.key.compare(b.key))
	})
	for _, t := range bySize[:MaxStreams/4] {
		d.Forgotten += t.packets
		delete(d.trackers, t.key)
	}
}

// Streams describes what has come so far, in the order of the addresses.
func (d *Detector) Streams() []Stream {
	trackers := slices.SortedFunc(maps.Values(d.trackers), func(a, b *tracker) int { return a.key.compare(b.key) })
	streams := make([]Stream, len(trackers))
	for i, t := range trackers {
		streams[i] = t.describe()
	}
	pairLegs(streams, trackers)
	return withoutNoise(streams)
}

// withoutNoise lists what is unknown at one address once, since other protocols can look like RTP with any SSRC.
// RTCP beside a stream is left out.
func withoutNoise(streams []Stream) []Stream {
	var kept []Stream
	for _, s := range streams {
		last := len(kept) - 1
		switch {
		case s.isRTCP && slices.ContainsFunc(kept, s.reportsOn):
		case s.Media == Unknown && last >= 0 && kept[last].Media == Unknown && kept[last].sameAddress(s.Key):
			kept[last].absorb(s)
		default:
			kept = append(kept, s)
		}
	}
	return kept
}

// reportsOn says whether RTCP belongs to a known stream. It has the stream's port, or the next.
func (s *Stream) reportsOn(other Stream) bool {
	below := s.Key
	below.port--
	return other.Media != Unknown && (other.sameAddress(s.Key) || other.sameAddress(below))
}
