package bench

import (
	"errors"
	"fmt"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
)

// The audio has the shortest usual packet time, so that it comes between video packets as often as it can.
const audioPacketTime = 125 * time.Microsecond

var audioFormat = st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 8}

// sound is the audio flows of a rig. Their packets are spread evenly among the video's.
type sound struct {
	flows      []config.Flow
	senders    []*sender.Audio
	turn, owed int
	// packets is how many the last round had.
	packets int
}

// addSound gives each video flow its audio flows, on the one core.
func (r *rig) addSound() error {
	for i := range r.Flows * r.AudioFlows {
		video := r.config.Flows[i%r.Flows]
		stream := sender.DescribeAudio(audioFormat, r.Flows+i, r.Legs)
		flow := config.Flow{Name: fmt.Sprint("bench-audio", i), Stream: stream, Ports: video.Ports, Options: config.DefaultOptions()}
		flow.Group = video.Name
		for leg := range stream.Legs {
			s, err := sender.NewAudio(stream, leg, 0, audioPacketTime)
			if err != nil {
				return err
			}
			s.Begin(s.Rate.Index(r.workers[0].senders[0].Rate.Time(r.next)))
			r.sound.senders = append(r.sound.senders, s)
		}
		r.sound.flows = append(r.sound.flows, flow)
	}
	r.config.Flows = append(r.config.Flows, r.sound.flows...)
	return nil
}

// beginRound works out the packets that are due by a TAI time.
func (s *sound) beginRound(end int64) {
	if len(s.senders) > 0 {
		first := s.senders[0]
		s.packets = int(first.Rate.Index(end)-first.Index()) / first.Samples * len(s.senders)
	}
}

// isNext says, once for each packet of a round with so many of video, whether it is one of audio.
func (s *sound) isNext(videoPackets int) bool {
	s.owed += s.packets
	if s.owed < s.packets+videoPackets {
		return false
	}
	s.owed -= s.packets + videoPackets
	return true
}

func (s *sound) next(buffer []byte) int {
	next := s.senders[s.turn]
	s.turn = (s.turn + 1) % len(s.senders)
	return next.Next(buffer)
}

// checkSound compares the end of each audio flow with what was sent.
func (r *rig) checkSound() error {
	const count = 96
	samples := make([]float32, count*audioFormat.Channels)
	for _, flow := range r.sound.flows {
		reader, err := r.host.Domain().OpenAudio(flow.FlowID())
		if err != nil {
			return err
		}
		first := r.sound.senders[0].Index() - 2*count // the last may not be committed yet
		if err := errors.Join(reader.Read(first, samples, 0), reader.Close()); err != nil {
			return fmt.Errorf("the sound of %s cannot be read back: %w; please report this", flow.Name, err)
		}
		for i, sample := range samples {
			if sample != sender.Camera(0).Sample(audioFormat.Encoding, first+uint64(i%count), i/count) {
				return fmt.Errorf("the sound of %s is not what was sent; please report this", flow.Name)
			}
		}
	}
	return nil
}
