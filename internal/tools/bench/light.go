package bench

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
)

// The audio has the shortest usual packet time, so that it comes between video packets as often as it can.
const audioPacketTime = 125 * time.Microsecond

var audioFormat = st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 8}

// light is the cameras' audio, whose packets are spread evenly among the video's, and their data, which comes before each picture.
type light struct {
	audioFlows, dataFlows []config.Flow
	audio                 []*sender.Audio
	data                  []*sender.Data

	turn, owed   int
	audioPackets int // in the round
	// dataFrames are made before the round, since that allocates.
	dataFrames []dataFrame
}

type dataFrame struct {
	index uint64
	bytes []byte
}

// addLightFlows gives each video flow those that go with it.
func (r *rig) addLightFlows() {
	add := func(kind string, video config.Flow, flow config.Flow) {
		flow.Name = r.flowName(kind, len(r.config.Flows))
		flow.Ports = video.Ports
		flow.Options = config.DefaultOptions()
		// A new flow waits that long for its other leg, and is checked after one round.
		flow.MaxSkew = min(flow.MaxSkew, time.Duration(r.rate.Time(grains/2)))
		flow.Timing = r.Timing
		flow.Group = video.Name
		r.config.Flows = append(r.config.Flows, flow)
	}
	for _, video := range r.config.Flows[:r.Flows] {
		for range r.audioFlowsEach() {
			add("audio", video, config.Flow{Stream: sender.DescribeAudio(audioFormat, len(r.config.Flows), r.Legs)})
		}
		if r.Plant {
			add("data", video, config.Flow{Stream: sender.DescribeData(r.Format, len(r.config.Flows), r.Legs)})
		}
	}
}

// add makes the senders of a flow, which begin at a TAI time.
func (l *light) add(flow config.Flow, start int64) error {
	if flow.Stream.Audio != audioFormat {
		l.dataFlows = append(l.dataFlows, flow)
		for leg := range flow.Stream.Legs {
			l.data = append(l.data, sender.NewData(flow.Stream, leg, 0))
		}
		return nil
	}
	l.audioFlows = append(l.audioFlows, flow)
	for leg := range flow.Stream.Legs {
		s, err := sender.NewAudio(flow.Stream, leg, 0, audioPacketTime)
		if err != nil {
			return err
		}
		s.Begin(s.Rate.Index(start))
		l.audio = append(l.audio, s)
	}
	return nil
}

// beginRound works out the packets from a picture's index to a TAI time.
func (l *light) beginRound(first uint64, end int64) {
	if len(l.audio) > 0 {
		s := l.audio[0]
		l.audioPackets = int(s.Rate.Index(end)-s.Index()) / s.Samples * len(l.audio)
	}
	for index := first; index < first+grains; index++ {
		for _, s := range l.data {
			for s.Begin(index); !s.Done(); {
				const longestFrame = 128
				frame := make([]byte, longestFrame)
				l.dataFrames = append(l.dataFrames, dataFrame{index, frame[:s.Next(frame)]})
			}
		}
	}
}

func (l *light) packets() int { return l.audioPackets + len(l.dataFrames) }

// audioIsNext says, once for each packet of a round with so many of video, whether it is one of audio.
func (l *light) audioIsNext(videoPackets int) bool {
	l.owed += l.audioPackets
	if l.owed < l.audioPackets+videoPackets {
		return false
	}
	l.owed -= l.audioPackets + videoPackets
	return true
}

func (l *light) nextAudio(buffer []byte) int {
	next := l.audio[l.turn]
	l.turn = (l.turn + 1) % len(l.audio)
	return next.Next(buffer)
}

// nextData returns nil once a picture's data has been sent.
func (l *light) nextData(index uint64) []byte {
	if len(l.dataFrames) == 0 || l.dataFrames[0].index != index {
		return nil
	}
	frame := l.dataFrames[0].bytes
	l.dataFrames = l.dataFrames[1:]
	l.owed -= l.audioPackets // it has taken no turn of the video's
	return frame
}

// check compares the end of each flow with what was sent. last is the index of the last picture.
func (l *light) check(domain *grainpool.Domain, last uint64) error {
	for _, flow := range l.audioFlows {
		if err := l.checkAudio(domain, flow); err != nil {
			return fmt.Errorf("the sound of %s %w; please report this", flow.Name, err)
		}
	}
	for _, flow := range l.dataFlows {
		if err := l.checkData(domain, flow, last); err != nil {
			return fmt.Errorf("the data of %s %w; please report this", flow.Name, err)
		}
	}
	return nil
}

var errNotAsSent = errors.New("is not what was sent")

func (l *light) checkAudio(domain *grainpool.Domain, flow config.Flow) error {
	const count = 96
	samples := make([]float32, count*audioFormat.Channels)
	first := l.audio[0].Index() - 2*count // the last may not be committed yet
	reader, err := domain.OpenAudio(flow.FlowID())
	if err == nil {
		err = errors.Join(reader.Read(first, samples, 0), reader.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot be read back: %w", err)
	}
	for i, sample := range samples {
		if sample != sender.Camera(0).Sample(audioFormat.Encoding, first+uint64(i%count), i/count) {
			return errNotAsSent
		}
	}
	return nil
}

func (l *light) checkData(domain *grainpool.Domain, flow config.Flow, index uint64) (err error) {
	reader, err := domain.OpenData(flow.FlowID())
	if err != nil {
		return fmt.Errorf("cannot be read back: %w", err)
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	grain, err := reader.Read(index, 0)
	if err != nil {
		return fmt.Errorf("cannot be read back: %w", err)
	}
	if !bytes.Equal(grain.Payload, l.data[0].Grain(index)) {
		return errNotAsSent
	}
	return nil
}
