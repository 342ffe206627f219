package demo

import (
	"context"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	sendInterval = 4 * time.Millisecond
	// mostBehind is the stall after which a sender goes on from the present, as a camera would.
	mostBehind = int64(100 * time.Millisecond)
)

// line is one leg of one flow, on its way to a port.
type line struct {
	leg int
	// isCut says whether its packets are lost at a time since the start.
	isCut func(elapsed time.Duration) bool
	// due returns how many packets have fallen due by a TAI time, which next then makes.
	due  func(now int64) int
	next func(buffer []byte) int
}

// newLine sends the card of a number, or the sound or data that go with it.
func newLine(stream *sdp.Stream, leg, number int) (*line, error) {
	switch stream.Media {
	case sdp.Audio:
		return newSoundLine(stream, leg, number)
	case sdp.Data:
		data := sender.NewData(stream, leg, camera)
		return &line{due: eachGrain(data.Rate, data.Packets(), data.Begin), next: data.Next}, nil
	}
	picture := newCard(stream.Format.Width, stream.Format.Height, number)
	video, err := sender.New(stream, leg, picture.bars, packetSize)
	if err != nil {
		return nil, err
	}
	next := func(buffer []byte) int {
		length := video.Next(buffer)
		picture.paint(buffer[:length])
		return length
	}
	return &line{due: eachGrain(video.Rate, video.Packets(), video.Begin), next: next}, nil
}

func newSoundLine(stream *sdp.Stream, leg, number int) (*line, error) {
	audio, err := sender.NewAudio(stream, leg, camera, time.Millisecond)
	if err != nil {
		return nil, err
	}
	due := func(now int64) int {
		if now-audio.Due() > mostBehind {
			audio.Begin(audio.Rate.Index(now))
		}
		return int(now-audio.Rate.Time(audio.Index())) / int(time.Millisecond)
	}
	next := func(buffer []byte) int {
		seconds := float64(audio.Index()) / float64(audio.Rate.Num)
		length := audio.Next(buffer)
		fade(buffer[:length], stream.Audio.Channels, seconds+float64(number))
		return length
	}
	return &line{due: due, next: next}, nil
}

// eachGrain makes all of a grain's packets due at its start.
func eachGrain(rate grainpool.Rate, packets int, begin func(index uint64)) func(now int64) int {
	var index uint64
	return func(now int64) int {
		if now-rate.Time(index) > mostBehind {
			index = rate.Index(now)
		}
		if rate.Time(index) > now {
			return 0
		}
		begin(index)
		index++
		return packets
	}
}

// play gives all lines the same times, so that the legs of a flow are copies. It ends with ctx.
func play(ctx context.Context, lines []*line, feeds []*dpdk.Feed) {
	started := time.Now()
	lost := make([]byte, sender.Overhead+sender.MaxPacketSize)
	for ctx.Err() == nil {
		now := grainpool.Now()
		elapsed := time.Since(started)
		for _, l := range lines {
			for left := l.due(now); left > 0; left -= rx.BurstSize {
				count := min(left, rx.BurstSize)
				if l.isCut(elapsed) {
					for range count {
						l.next(lost)
					}
					continue
				}
				for !feeds[l.leg].Send(count, l.next) && ctx.Err() == nil {
					time.Sleep(time.Millisecond)
				}
			}
		}
		time.Sleep(sendInterval)
	}
}
