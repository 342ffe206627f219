package monitor

import (
	"errors"
	"math"
	"slices"

	"github.com/ingestd/ingestd/grainpool"
)

const (
	// Floor is the level of silence, and of all that is quieter than it, in dBFS.
	Floor = -100
	// samplesPerPass is every sample of 640 channels at 48 kHz. Beyond that, each flow's newest get a share.
	samplesPerPass = 640 * 4800
	// heldPasses keeps a peak until every viewer has asked for it.
	heldPasses = 3
)

// meters measures all the audio flows.
type meters struct {
	flows   map[Subject]*meter
	samples []float32
}

func (m *meters) pass(subjects Subjects) map[string][]int {
	m.flows = follow(m.flows, subjects.Audio, func(s Subject) *meter {
		return &meter{ring: ring[*grainpool.AudioReader]{dir: subjects.Domain, id: s.ID, open: (*grainpool.Domain).OpenAudio}}
	})
	channels := 1
	for _, flow := range m.flows {
		channels += flow.channels
	}
	levels := map[string][]int{}
	for subject, flow := range m.flows {
		copy(flow.peaks[1:], flow.peaks[:])
		flow.peaks[0] = nil
		err := flow.use(func(reader *grainpool.AudioReader) error { return m.measure(flow, reader, samplesPerPass/channels) })
		if err != nil {
			flow.head = 0
			clear(flow.peaks[:])
		}
		if held := flow.levels(); held != nil {
			levels[subject.Name] = held
		}
	}
	return levels
}

func (m *meters) close() {
	for _, flow := range m.flows {
		flow.close()
	}
}

// meter is one flow's.
type meter struct {
	ring[*grainpool.AudioReader]
	channels int
	head     uint64
	// peaks has those of each channel for the last passes, or nil where the ring stood still.
	peaks [heldPasses][]float32
}

// measure reads what has come since the last pass, so that old sound in a ring never moves a meter.
func (m *meters) measure(flow *meter, reader *grainpool.AudioReader, most int) error {
	audio := reader.Info().Audio
	flow.channels = audio.Channels
	before := flow.head
	flow.head = reader.Head()
	if before == 0 || flow.head <= before {
		return goneOrNil(reader.Read(math.MaxUint64, nil, 0))
	}
	// Half the ring can be read, but the oldest of that is about to go.
	count := int(min(flow.head-before, uint64(most), uint64(audio.Length*2/5)))
	m.samples = slices.Grow(m.samples[:0], count*audio.Channels)[:count*audio.Channels]
	if err := reader.Read(flow.head-uint64(count), m.samples, 0); err != nil {
		return goneOrNil(err)
	}
	flow.peaks[0] = make([]float32, audio.Channels)
	for channel := range audio.Channels {
		flow.peaks[0][channel] = peak(m.samples[channel*count:][:count])
	}
	return nil
}

func goneOrNil(err error) error {
	if errors.Is(err, grainpool.ErrGone) {
		return err
	}
	return nil
}

// peak compares the samples' bits without the sign, which order as their sizes do. It is at most full scale.
func peak(samples []float32) float32 {
	const sign = 1 << 31
	var most uint32
	for _, sample := range samples {
		most = max(most, math.Float32bits(sample)&^sign)
	}
	return math.Float32frombits(min(most, math.Float32bits(1)))
}

func (m *meter) levels() (levels []int) {
	for _, peaks := range m.peaks {
		for channel, peak := range peaks {
			if channel == len(levels) {
				levels = append(levels, Floor)
			}
			level := max(20*math.Log10(float64(peak)), Floor)
			levels[channel] = max(levels[channel], int(math.Round(level)))
		}
	}
	return levels
}
