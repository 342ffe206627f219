package sender

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"time"

	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Recipe describes a test capture.
type Recipe struct {
	Stream *sdp.Stream
	// More are further streams of the same camera. All video and data must have one rate and scan.
	More   []*sdp.Stream
	Camera Camera
	// Pictures gives the length. For audio alone, they are those of Timing, or else 50 a second.
	Pictures   int
	Timing     st2110.Format
	PacketSize int
	// Pacing is the verdict of ST 2110-21 that video is to earn. The default is status.Narrow.
	Pacing string
	// PacketTime is audio's: see PacketSamples.
	PacketTime time.Duration
	// Start is the TAI time near which the first frame begins.
	Start time.Time
	// Loss, Duplicate and Reorder are each packet's chances, from 0 to 1, on each leg by itself.
	Loss, Duplicate, Reorder float64
	// Skew delays the second leg, or the first if it is negative.
	Skew time.Duration
	Seed uint64
}

// Tally says what a generated capture holds.
type Tally struct {
	FirstIndex uint64 `json:"first_index"`
	Pictures   int    `json:"pictures"`
	Packets    int    `json:"packets"`
	// Dropped counts each leg's losses, and Lost the packets that are on no leg.
	Dropped int `json:"dropped"`
	Lost    int `json:"lost"`
	// FirstSample and Samples are those of the first audio stream.
	FirstSample uint64 `json:"first_sample,omitempty"`
	Samples     uint64 `json:"samples,omitempty"`
}

// Streams lists Stream and More.
func (r Recipe) Streams() []*sdp.Stream { return append([]*sdp.Stream{r.Stream}, r.More...) }

// SDP describes one of the recipe's streams.
func (r Recipe) SDP(stream *sdp.Stream) []byte {
	return describeAll([]*sdp.Stream{stream}, r.PacketTime)
}

// Check says why a capture cannot be made.
func (r Recipe) Check() error {
	_, err := r.tracks(r.span())
	return err
}

func (r Recipe) span() span {
	timing := cmp.Or(r.Timing, st2110.Format{Rate: st2110.Rate{Num: 50, Den: 1}})
	for _, stream := range r.Streams() {
		if stream.Media != sdp.Audio {
			timing = stream.Format
		}
	}
	rate := grainRate(timing)
	first := rate.Index(r.Start.UnixNano()) &^ 1
	return span{rate, first, first + uint64(r.Pictures)}
}

// tracks has the legs of each stream.
func (r Recipe) tracks(s span) (streams [][]track, err error) {
	for _, stream := range r.Streams() {
		legs := make([]track, len(stream.Legs))
		for i := range legs {
			if legs[i], err = r.newTrack(stream, i, s); err != nil {
				return nil, err
			}
		}
		streams = append(streams, legs)
	}
	return streams, nil
}

// earliest returns the legs of the stream whose packet is next, or none at the end.
func earliest(streams [][]track) (legs []track, at int64) {
	at = math.MaxInt64
	for _, stream := range streams {
		for _, leg := range stream {
			if due, more := leg.due(); more && due < at {
				legs = stream
				at = due
			}
		}
	}
	return legs, at
}

// Generate writes a capture of a camera's streams.
func Generate(ctx context.Context, out io.Writer, recipe Recipe) (Tally, error) {
	s := recipe.span()
	streams, err := recipe.tracks(s)
	if err != nil {
		return Tally{}, err
	}
	n := &network{Recipe: recipe, random: rand.New(rand.NewPCG(recipe.Seed, 2110))}
	n.tally = Tally{FirstIndex: s.first, Pictures: recipe.Pictures}
	for _, legs := range streams {
		if sound, isAudio := legs[0].(*soundTrack); isAudio && n.tally.Samples == 0 {
			perPacket := uint64(sound.Samples)
			n.tally.FirstSample = sound.Index()
			n.tally.Samples = (sound.end - sound.Index() + perPacket - 1) / perPacket * perPacket
		}
	}
	w := capture.NewWriter(out)
	for legs, due := earliest(streams); legs != nil; legs, due = earliest(streams) {
		if ctx.Err() != nil {
			return n.tally, errors.New("interrupted; the capture is incomplete")
		}
		n.carry(legs, due)
		if err := n.pending.writeUntil(w, due); err != nil {
			return n.tally, err
		}
	}
	if err := n.pending.writeUntil(w, math.MaxInt64); err != nil {
		return n.tally, err
	}
	return n.tally, w.Flush()
}
