// Package cat turns a flow into a stream that describes itself: YUV4MPEG2, WAV, or lines of JSON.
// It only reads the ring, so nothing that it or its player does can reach the writer.
package cat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
)

// A source is a flow as a row of units: frames, samples, or grains of data.
// The bytes that it returns are good until its next call.
type source interface {
	shape() shape
	// header starts a stream of so many units, or of unknownLength.
	header(length uint64) []byte
	// end is one past the newest unit that the writer has begun, or 0.
	end() uint64
	// read encodes from 1 to most units, which were intact throughout. Its errors are grainpool's.
	read(first, most uint64, wait time.Duration) (data []byte, count uint64, err error)
	// fill encodes from 1 to most units to stand for some that could not be read.
	fill(first, most uint64) (data []byte, count uint64)
	io.Closer
}

const unknownLength = math.MaxUint64

type shape struct {
	unit string
	rate grainpool.Rate
	// held is the most units that can be read from the ring.
	held uint64
}

// units is how many pass in a time.
func (s shape) units(d time.Duration) uint64 { return s.rate.Index(int64(d)) }

func openSource(domain *grainpool.Domain, id uuid.UUID) (source, error) {
	flow, err := domain.Describe(id)
	switch {
	case err != nil:
		return nil, err
	case flow.Audio.Channels > 0:
		return openAudio(domain, id)
	case flow.Video.MediaType == grainpool.MediaData:
		return openData(domain, id)
	}
	return openVideo(domain, id)
}

// Tally counts the units of a stream.
type Tally struct {
	// Unit is "frames", "samples" or "grains".
	Unit string `json:"unit"`
	// Live is false if the flow had no writer.
	Live bool   `json:"live"`
	Good uint64 `json:"good"`
	// Bad were flagged or never came, and Overwritten left the ring before the player took them. Each has a stand-in.
	Bad         uint64 `json:"bad"`
	Overwritten uint64 `json:"overwritten"`
	// Skipped have none, because the player could not have caught up.
	Skipped uint64 `json:"skipped"`
	// Steps counts the jumps of the flow's clock, which the stream does not follow.
	Steps uint64 `json:"steps"`
}

func (t Tally) written() uint64 { return t.Good + t.Bad + t.Overwritten }

// Faults is 0 while the stream is exactly the flow.
func (t Tally) Faults() uint64 { return t.Bad + t.Overwritten + t.Skipped + t.Steps }

// Options say how to copy a flow.
type Options struct {
	// Duration, unless 0, is how much of the flow to take.
	Duration time.Duration
	// OnFaults is told of new faults in a live flow, at most once a second.
	OnFaults func(Tally)
}

// stream is the output of a source.
type stream struct {
	source
	out   io.Writer
	limit uint64
	tally Tally
}

func newStream(from source, out io.Writer, duration time.Duration) *stream {
	s := &stream{source: from, out: out, limit: unknownLength, tally: Tally{Unit: from.shape().unit}}
	if duration > 0 {
		s.limit = max(1, from.shape().units(duration))
	}
	return s
}

// left is how many more units the stream may cover.
func (s *stream) left() uint64 { return s.limit - min(s.limit, s.tally.written()+s.tally.Skipped) }

// put writes units, and adds them to one of the tally's counters.
func (s *stream) put(data []byte, count uint64, counter *uint64) error {
	if _, err := s.out.Write(data); err != nil {
		return err
	}
	*counter += count
	return nil
}

// Copy writes a flow to out. It follows one that has a writer, until ctx ends. Of any other, it gives what the ring holds.
func Copy(ctx context.Context, out io.Writer, domain *grainpool.Domain, id uuid.UUID, options Options) (Tally, error) {
	from, err := openSource(domain, id)
	if err != nil {
		return Tally{}, err
	}
	s := newStream(from, out, options.Duration)
	defer func() { s.Close() }() // which may be another source by then
	s.tally.Live, err = domain.HasWriter(id)
	if err != nil {
		return s.tally, fmt.Errorf("cannot tell whether the flow has a writer: %w", err)
	}
	widenPipe(out)
	if !s.tally.Live {
		err = s.drain(ctx)
		return s.tally, err
	}
	start := offsetIn(out)
	if _, err := out.Write(s.header(unknownLength)); err != nil {
		return s.tally, err
	}
	awaitPlayer(ctx, out)
	reopen := func() (source, error) { return openSource(domain, id) }
	err = newFollower(s, reopen, options.OnFaults).run(ctx)
	rewrite(out, start, s.header(s.tally.written()))
	return s.tally, err
}

// drain writes a still ring, from its oldest good unit to its newest.
func (s *stream) drain(ctx context.Context) error {
	end := s.end()
	next := end - min(end, s.shape().held)
	isGood := func(unit uint64) bool {
		_, _, err := s.read(unit, 1, 0)
		return err == nil
	}
	for end > next && !isGood(end-1) {
		end--
	}
	for next < end && !isGood(next) {
		next++
	}
	if next == end {
		return errors.New(`the flow has no writer, and its ring holds nothing good: start its writer, or see the replay's summary for why`)
	}
	s.limit = min(s.limit, end-next)
	if _, err := s.out.Write(s.header(s.limit)); err != nil {
		return err
	}
	for s.left() > 0 && ctx.Err() == nil {
		counter := &s.tally.Good
		data, count, err := s.read(next, s.left(), 0)
		if err != nil {
			counter = &s.tally.Bad
			data, count = s.fill(next, s.left())
		}
		if err := s.put(data, count, counter); err != nil {
			return err
		}
		next += count
	}
	return nil
}
