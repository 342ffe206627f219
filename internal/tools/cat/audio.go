package cat

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
)

const sampleBytes = 4

// audioSource gives 32-bit float WAV.
type audioSource struct {
	*grainpool.AudioReader
	audio grainpool.Audio
	// block is the most samples of one read.
	block   uint64
	planar  []float32
	encoded []byte
}

func openAudio(domain *grainpool.Domain, id uuid.UUID) (source, error) {
	reader, err := domain.OpenAudio(id)
	if err != nil {
		return nil, err
	}
	audio := reader.Info().Audio
	block := max(1, min(audio.SampleRate/100, audio.Length/4))
	return &audioSource{
		AudioReader: reader, audio: audio, block: uint64(block),
		planar: make([]float32, block*audio.Channels), encoded: make([]byte, block*audio.Channels*sampleBytes),
	}, nil
}

func (a *audioSource) shape() shape {
	return shape{unit: "samples", rate: grainpool.Rate{Num: int64(a.audio.SampleRate), Den: 1}, held: uint64(a.audio.Length / 2)}
}

func (a *audioSource) end() uint64 { return a.Head() }

// header has the greatest sizes if the true ones are unknown or do not fit. Players then read to the end.
func (a *audioSource) header(length uint64) []byte {
	const ieeeFloat, formatSize, sizeBeforeData = 3, 16, 36
	frameBytes := uint32(a.audio.Channels * sampleBytes)
	riffSize, dataSize := uint32(math.MaxUint32), uint32(math.MaxUint32)
	if length < uint64((math.MaxUint32-sizeBeforeData)/frameBytes) {
		dataSize = uint32(length) * frameBytes
		riffSize = dataSize + sizeBeforeData
	}
	order := binary.LittleEndian
	h := order.AppendUint32([]byte("RIFF"), riffSize)
	h = order.AppendUint32(append(h, "WAVEfmt "...), formatSize)
	h = order.AppendUint16(h, ieeeFloat)
	h = order.AppendUint16(h, uint16(a.audio.Channels))
	h = order.AppendUint32(h, uint32(a.audio.SampleRate))
	h = order.AppendUint32(h, uint32(a.audio.SampleRate)*frameBytes)
	h = order.AppendUint16(h, uint16(frameBytes))
	h = order.AppendUint16(h, 8*sampleBytes)
	return order.AppendUint32(append(h, "data"...), dataSize)
}

func (a *audioSource) read(first, most uint64, wait time.Duration) ([]byte, uint64, error) {
	ready := max(a.Head(), first+1) - first
	count := int(min(ready, most, a.block))
	channels := a.audio.Channels
	if err := a.Read(first, a.planar[:count*channels], wait); err != nil {
		return nil, 0, err
	}
	for channel := range channels {
		for i, sample := range a.planar[channel*count:][:count] {
			binary.LittleEndian.PutUint32(a.encoded[(i*channels+channel)*sampleBytes:], math.Float32bits(sample))
		}
	}
	return a.encoded[:count*channels*sampleBytes], uint64(count), nil
}

func (a *audioSource) fill(_, most uint64) ([]byte, uint64) {
	count := min(most, a.block)
	silence := a.encoded[:int(count)*a.audio.Channels*sampleBytes]
	clear(silence)
	return silence, count
}
