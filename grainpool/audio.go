package grainpool

import (
	"fmt"
	"unsafe"
)

const (
	sampleSize    = 4
	maxSampleRate = 1 << 20
	maxChannels   = 1024
	minLength     = 4
	maxAudioSize  = 1 << 32
)

// Audio describes the sound of a flow. Each channel has a ring of float32 samples, with full scale at 1.
// A sample's index is its TAI time in samples since 1970.
type Audio struct {
	SampleRate int
	Channels   int
	// Length is the samples in each channel's ring. Readers may have the newer half, and the writer the rest.
	Length int
	// ChannelOrder is free text kept in the flow's tags, such as "SMPTE2110.(51,ST)".
	ChannelOrder string
}

func (a Audio) rate() Rate { return Rate{int64(a.SampleRate), 1} }

// size is never padded: MXL's readers work out the size of a sample from it.
func (a Audio) size() int { return sampleSize * a.Channels * a.Length }

func (a Audio) check() error {
	switch {
	case a.SampleRate < 1 || a.SampleRate > maxSampleRate:
		return fmt.Errorf("%d Hz is not a sample rate", a.SampleRate)
	case a.Channels < 1 || a.Channels > maxChannels:
		return fmt.Errorf("%d channels is outside 1 to %d", a.Channels, maxChannels)
	case a.Length < minLength:
		return fmt.Errorf("%d samples do not make a ring", a.Length)
	case a.Length > maxAudioSize/sampleSize/a.Channels:
		return fmt.Errorf("%d channels of %d samples take over 4 GiB: shorten the domain's history duration", a.Channels, a.Length)
	}
	return nil
}

func asSamples(memory []byte) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/sampleSize)
}

func (w *Writer) writeAudioShape() {
	audio := w.spec.Audio
	h := w.header
	h.rate = audio.rate()
	h.commitHint = uint32(max(1, min(audio.SampleRate/1000, audio.Length/2-1))) // a millisecond
	h.syncHint = h.commitHint
	*h.audio() = audioShape{channels: uint32(audio.Channels), length: uint32(audio.Length)}
}

// Samples is the ring of an audio flow. Sample n of channel c is at c*Length + n%Length.
// Write only to the Length/2 samples from the head on: readers have the others.
func (w *Writer) Samples() []float32 { return asSamples(w.ring) }

// CommitSamples offers the samples before head. The head never moves back. MXL cannot flag a
// sample, so one that was not written passes the sound of a lap ago as new: write silence there first.
func (w *Writer) CommitSamples(head uint64) {
	if head > w.Head() {
		w.header.head.Store(head)
	}
}
