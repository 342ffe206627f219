package sender

import (
	"cmp"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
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
		return &dataTrack{Data: NewData(stream, leg, r.Camera), span: s, next: s.first}, nil
	default:
		video, err := New(stream, leg, r.Camera.Pattern(stream.Format.Width), r.PacketSize)
		if err != nil {
			return nil, err
		}
		return newVideoTrack(video, stream, s, cmp.Or(r.Pacing, status.Narrow))
	}
}

// dataSpacing is the time between a grain's packets of data.
const dataSpacing = 20 * time.Microsecond

// dataTrack sends each grain at about the time at which its picture begins.
type dataTrack struct {
	*Data
	span
	next uint64 // the grain to begin
}

func (t *dataTrack) due() (int64, bool) {
	if t.Done() {
		if t.next == t.end {
			return 0, false
		}
		t.Begin(t.next)
		t.next++
	}
	return t.rate.Time(t.index) + t.rate.Time(1)*43/1125 + int64(t.sent)*int64(dataSpacing), true
}

func (t *dataTrack) overtaken(share float64) int64 { return overtaken(float64(dataSpacing), share) }

func overtaken(spacing, share float64) int64 {
	return int64(min(spacing*(1.5+8*share), float64(time.Millisecond)))
}

type soundTrack struct {
	*Audio
	end uint64
}

func (t *soundTrack) due() (int64, bool) { return t.Due(), t.Index() < t.end }

func (t *soundTrack) overtaken(share float64) int64 {
	return int64(float64(t.Rate.Time(uint64(t.Samples))) * (1.5 + 2*share))
}
