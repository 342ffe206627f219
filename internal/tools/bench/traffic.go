package bench

import (
	"github.com/ingestd/ingestd/internal/tools/sender"
)

// traffic makes a port's packets, a round of the rings at a time. Its video is interleaved packet by packet.
type traffic struct {
	// video has a leg's worth of streams after another.
	video   []*sender.Sender
	headers Headers
	light   light

	index        uint64 // of the next picture
	turn         int
	videoPackets int // in the round
}

// beginRound prepares the pictures from an index on, which have so many packets each. It returns the number of all packets.
func (t *traffic) beginRound(index uint64, packets int) int {
	t.index = index
	t.videoPackets = grains * packets * len(t.video)
	t.light.beginRound(index, t.video[0].Rate.Time(index+grains))
	return t.videoPackets + t.light.packets()
}

// next writes the next frame, and returns its length.
func (t *traffic) next(buffer []byte) int {
	if t.light.audioIsNext(t.videoPackets) {
		return t.light.nextAudio(buffer)
	}
	if t.turn == 0 && t.video[0].Done() {
		if frame := t.light.nextData(t.index); frame != nil {
			return copy(buffer, frame)
		}
		for _, s := range t.video {
			s.Begin(t.index)
		}
		t.index++
	}
	s := t.video[t.turn]
	t.turn++
	if t.turn == len(t.video) {
		t.turn = 0
	}
	added := t.headers.size()
	length := added + s.Next(buffer[added:])
	if added > 0 {
		t.headers.addTo(buffer[:length])
	}
	return length
}
