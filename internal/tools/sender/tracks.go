package sender

import (
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// track is one leg of any media, with the time of each packet.
type track interface {
	// due is when the next packet leaves.
	due() (at int64, more bool)
	Next(buffer []byte) int
	// overtaken is how much later a packet comes when others pass it. The share is random, from 0 to 1.
	overtaken(share float64) int64
}

// span is the grains that a capture covers.
type span struct {
	rate       grainpool.Rate
	first, end uint64
}

func (r Recipe) newTrack(stream *sdp.Stream, leg int, s span) (track, error) {
	switch stream.Media {
	case sdp.Audio:
		audio, err := NewAudio(stream, leg, r.Camera, r.PacketTime)
		if err != nil {
			return nil, err
		}
		audio.Begin(audio.Rate.Index(s.rate.Time(s.first)))
		return &soundTrack{audio, audio.Rate.Index(s.rate.Time(s.end))}, nil
	case sdp.Data:
		const spacing = 20 * time.Microsecond
		return &grainTrack{grains: NewData(stream, leg, r.Camera), span: s, next: s.first, spacing: float64(spacing)}, nil
	default:
		video, err := New(stream, leg, r.Camera.Pattern(stream.Format.Width), r.PacketSize)
		if err != nil {
			return nil, err
		}
		spacing := float64(s.rate.Time(1)) * 0.96 / float64(video.Packets())
		return &grainTrack{grains: video, span: s, next: s.first, spacing: spacing}, nil
	}
}

// grainTrack paces video or data as a narrow sender does.
type grainTrack struct {
	grains interface {
		Begin(index uint64)
		Done() bool
		Next(buffer []byte) int
	}
	span
	spacing float64
	// next is the grain to begin, and sent counts the packets of the one before it.
	next uint64
	sent int
}

func (t *grainTrack) due() (int64, bool) {
	if t.grains.Done() {
		if t.next == t.end {
			return 0, false
		}
		t.grains.Begin(t.next)
		t.next++
		t.sent = 0
	}
	return t.rate.Time(t.next-1) + t.rate.Time(1)*43/1125 + int64(float64(t.sent)*t.spacing), true
}

func (t *grainTrack) Next(buffer []byte) int {
	t.sent++
	return t.grains.Next(buffer)
}

func (t *grainTrack) overtaken(share float64) int64 {
	return int64(min(t.spacing*(1.5+8*share), float64(time.Millisecond)))
}

type soundTrack struct {
	*Audio
	end uint64
}

func (t *soundTrack) due() (int64, bool) { return t.Due(), t.Index() < t.end }

func (t *soundTrack) overtaken(share float64) int64 {
	return int64(float64(t.Rate.Time(uint64(t.Samples))) * (1.5 + 2*share))
}
