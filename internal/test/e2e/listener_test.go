package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// startMicrophone sends a camera's sound at the time of its indexes. What would be very late is left out.
func startMicrophone(t *testing.T, fd int, stream *sdp.Stream, camera sender.Camera) {
	t.Helper()
	sound, err := sender.NewAudio(stream, 0, camera, 0)
	testkit.Must(t, err)
	buffer := make([]byte, 1500)
	sound.Begin(sound.Rate.Index(grainpool.Now()))
	repeat(t, func() {
		time.Sleep(time.Duration(sound.Due() - grainpool.Now()))
		late := time.Duration(grainpool.Now() - sound.Due())
		if frame := buffer[:sound.Next(buffer)]; late < 2*punctual {
			_, _ = unix.Write(fd, frame) // a frame that is refused is a lost packet
		}
	})
}

// startInserter is startMicrophone for ancillary data.
func startInserter(t *testing.T, fd int, data *sender.Data) {
	buffer := make([]byte, 1500)
	index := data.Rate.Index(grainpool.Now())
	repeat(t, func() {
		index++
		time.Sleep(time.Duration(data.Rate.Time(index) - grainpool.Now()))
		for data.Begin(index); !data.Done(); {
			late := time.Duration(grainpool.Now() - data.Rate.Time(index))
			if frame := buffer[:data.Next(buffer)]; late < 2*punctual {
				_, _ = unix.Write(fd, frame) // as above
			}
		}
	})
}

// follower is a reader that maps a flow once, and has a function judge all that it reads.
type follower struct {
	mutex sync.Mutex
	fault error
}

// start calls read until the test ends, which it fails with the first error.
func (f *follower) start(t *testing.T, read func() error) {
	t.Cleanup(func() {
		if f.fault != nil {
			t.Error(f.fault)
		}
	})
	repeat(t, func() {
		f.mutex.Lock()
		if f.fault == nil {
			f.fault = read()
		}
		f.mutex.Unlock()
		time.Sleep(5 * time.Millisecond)
	})
}

// await waits for a condition on what the judge has noted.
func (f *follower) await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	testkit.Eventually(t, what, func() bool {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		return f.fault != nil || holds()
	})
}

func openEssence[Reader interface{ Close() error }](
	t *testing.T, domainDir string, flow status.Flow, open func(*grainpool.Domain, uuid.UUID) (Reader, error),
) Reader {
	t.Helper()
	domain, err := grainpool.OpenDomain(domainDir)
	testkit.Must(t, err)
	reader, err := open(domain, uuid.MustParse(flow.ID))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, reader.Close()) })
	return reader
}

// startEar follows an audio flow. judge gets each index in turn, with a sample of each channel.
func startEar(t *testing.T, domainDir string, flow status.Flow, judge func(index uint64, sample []float32) error) *follower {
	t.Helper()
	reader := openEssence(t, domainDir, flow, (*grainpool.Domain).OpenAudio)
	sound := reader.Info().Audio
	sample := make([]float32, sound.Channels)
	var next uint64
	f := new(follower)
	f.start(t, func() error {
		head := reader.Head()
		if head < next {
			return fmt.Errorf("the head of %s went back from %d to %d", flow.Name, next, head)
		}
		for next = max(next, head-min(head, uint64(sound.Length/2))); next < head; next++ {
			err := reader.Read(next, sample, 0)
			if err == nil {
				err = judge(next, sample)
			}
			if err != nil && !errors.Is(err, grainpool.ErrTooLate) {
				return fmt.Errorf("sample %d of %s: %w", next, flow.Name, err)
			}
		}
		return nil
	})
	return f
}

// isSampleOf reports whether each channel has what a camera sends for an index.
func isSampleOf(camera sender.Camera, stream *sdp.Stream, index uint64, sample []float32) bool {
	for channel, value := range sample {
		if value != camera.Sample(stream.Audio.Encoding, index, channel) {
			return false
		}
	}
	return true
}

func isSilent(sample []float32) bool { return slices.Min(sample) == 0 && slices.Max(sample) == 0 }

// startDataReader follows a data flow, whose good grains must be a sender's. It keeps the index of the newest.
func startDataReader(t *testing.T, domainDir string, flow status.Flow, sent *sender.Data, newest *uint64) *follower {
	t.Helper()
	reader := openEssence(t, domainDir, flow, (*grainpool.Domain).OpenData)
	var next uint64
	f := new(follower)
	f.start(t, func() error {
		head := reader.Head()
		for next = max(next, head-min(head, uint64(flow.Ring.Grains))); next <= head && head != 0; next++ {
			grain, err := reader.Read(next, 0)
			if errors.Is(err, grainpool.ErrGone) {
				return err
			}
			payload := slices.Clone(grain.Payload)
			if err != nil || reader.Check(grain) != nil {
				continue
			}
			if !bytes.Equal(payload, sent.Grain(next)) {
				return fmt.Errorf("grain %d of %s is % x", next, flow.Name, bytes.TrimRight(payload, "\x00"))
			}
			*newest = next
		}
		return nil
	})
	return f
}
