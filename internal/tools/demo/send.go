package demo

import (
	"context"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

// source is the built-in camera.
type source struct {
	pattern *sender.Pattern
	video   *sender.Sender
	audio   *sender.Audio
	data    *sender.Data
	feed    *dpdk.Feed
	// pictures and samples count what was sent. Each picture has a grain of data.
	pictures, samples int
}

func newSource(flows []config.Flow, feed *dpdk.Feed) (s *source, err error) {
	video := flows[videoFlow].Stream
	s = &source{pattern: camera.Pattern(video.Format.Width), data: sender.NewData(flows[dataFlow].Stream, 0, camera), feed: feed}
	if s.video, err = sender.New(video, 0, s.pattern, packetSize); err != nil {
		return nil, err
	}
	s.audio, err = sender.NewAudio(flows[audioFlow].Stream, 0, camera, time.Millisecond)
	return s, err
}

// sampleAt is the first sample of the picture with an index.
func (s *source) sampleAt(index uint64) uint64 { return s.audio.Rate.Index(s.video.Rate.Time(index)) }

// send paces whole pictures with their sound and data, and returns when the last ends.
func (s *source) send(ctx context.Context, index uint64) (end int64) {
	const (
		leastPictures = 3 // the first grain of data may be flagged
		mostBehind    = 6
	)
	s.audio.Begin(s.sampleAt(index))
	packets := int64(s.video.Packets())
	for s.pictures < leastPictures || ctx.Err() == nil {
		// After a stall, go on from the present, as a camera would.
		if present := s.video.Rate.Index(grainpool.Now()); present > index+mostBehind {
			index = present
			s.audio.Begin(s.sampleAt(index))
		}
		s.sendPicture(index, packets)
		s.pictures++
		index++
	}
	return s.video.Rate.Time(index)
}

func (s *source) sendPicture(index uint64, packets int64) {
	start := s.video.Rate.Time(index)
	period := s.video.Rate.Time(1)
	s.data.Begin(index)
	s.sendAt(start, s.data.Packets(), s.data.Next)
	s.video.Begin(index)
	for done := int64(0); done < packets; done += rx.BurstSize {
		s.sendAt(start+done*period*9/10/packets, int(min(rx.BurstSize, packets-done)), s.video.Next)
	}
}

// sendAt sends frames at a TAI time, after the sound that is due before them.
func (s *source) sendAt(at int64, count int, next func(buffer []byte) int) {
	for s.audio.Due() <= at {
		s.deliver(s.audio.Due(), 1, s.audio.Next)
		s.samples += s.audio.Samples
	}
	s.deliver(at, count, next)
}

func (s *source) deliver(at int64, count int, next func(buffer []byte) int) {
	for grainpool.Now() < at || !s.feed.Send(count, next) {
		time.Sleep(500 * time.Microsecond)
	}
}
