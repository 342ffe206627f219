package grainpool

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/google/uuid"
)

// AudioReader reads an audio flow from any MXL writer. It is safe for concurrent use until Close.
type AudioReader struct {
	view
	info    Description
	samples []float32
}

// OpenAudio maps an audio flow for reading.
func (d *Domain) OpenAudio(id uuid.UUID) (*AudioReader, error) {
	dir := d.FlowDir(id)
	description, err := readDescription(dir)
	if err != nil {
		return nil, err
	}
	r := &AudioReader{info: description}
	if err = r.mapHeader(dir, formatAudio); err == nil {
		err = r.mapChannels(dir)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the flow %s: %w", dir, err), r.Close())
	}
	return r, nil
}

func (r *AudioReader) mapChannels(dir string) error {
	rate := r.header.rate
	if rate.Num%rate.Den != 0 {
		return fmt.Errorf("its sample rate, %d/%d, is not a whole number", rate.Num, rate.Den)
	}
	audio := &r.info.Audio
	audio.SampleRate = int(rate.Num / rate.Den)
	audio.Channels = int(r.header.audio().channels)
	audio.Length = int(r.header.audio().length)
	if audio.check() != nil {
		return errDamagedHeader
	}
	_, files, err := r.mapSideBySide([]string{filepath.Join(dir, channelsFile)}, audio.size())
	if err != nil {
		return err
	}
	memory := files[0].memory
	if len(memory) != audio.size() {
		return fmt.Errorf("%s has %d bytes, and 32-bit samples would take %d", channelsFile, len(memory), audio.size())
	}
	r.samples = asSamples(memory)
	return nil
}

// Info describes the flow. Its Audio has the ring's Length.
func (r *AudioReader) Info() Description { return r.info }

// Head is one past the newest sample, or 0 before the first. The Length/2 samples before it can be read.
func (r *AudioReader) Head() uint64 { return r.header.head.Load() }

// Wait returns a number that changes with each commit. If it is still seen, Wait
// first sleeps until the next commit, for at most timeout.
func (r *AudioReader) Wait(seen uint32, timeout time.Duration) uint32 {
	return r.awaitCommit(seen, timeout)
}

// Read fills samples with len(samples)/Channels samples of each channel in turn, from index first on.
// It waits up to timeout for the last of them. After an error, samples holds nothing of use.
func (r *AudioReader) Read(first uint64, samples []float32, timeout time.Duration) error {
	audio := r.info.Audio
	count := len(samples) / audio.Channels
	if len(samples)%audio.Channels != 0 || count > audio.Length/2 {
		return fmt.Errorf("cannot read %d samples: ask for up to %d of each of the %d channels", len(samples), audio.Length/2, audio.Channels)
	}
	if err := r.await(timeout, func() error { return r.holds(first, count) }); err != nil {
		return err
	}
	start := int(first % uint64(audio.Length))
	for channel := range audio.Channels {
		ring := r.samples[channel*audio.Length:][:audio.Length]
		part := samples[channel*count:][:count]
		beforeWrap := copy(part, ring[start:])
		copy(part[beforeWrap:], ring)
	}
	if r.holds(first, count) != nil {
		return ErrTooLate // the writer came round, or started anew, during the copy
	}
	return nil
}

func (r *AudioReader) holds(first uint64, count int) error {
	head := r.Head()
	switch {
	case first > head || head-first < uint64(count):
		return ErrTooEarly
	case head-first > uint64(r.info.Audio.Length/2):
		return ErrTooLate
	}
	return nil
}

// Close unmaps the flow.
func (r *AudioReader) Close() error {
	r.samples = nil
	return r.unmap()
}
