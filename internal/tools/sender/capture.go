package sender

import (
	"container/heap"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Recipe describes a test capture.
type Recipe struct {
	Stream     *sdp.Stream
	Pictures   int
	PacketSize int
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
}

type timedFrame struct {
	at    int64
	order int
	data  []byte
}

// schedule is a heap of the frames that delay has held back.
type schedule []timedFrame

func (s schedule) Len() int { return len(s) }
func (s schedule) Less(i, j int) bool {
	return s[i].at < s[j].at || s[i].at == s[j].at && s[i].order < s[j].order
}
func (s schedule) Swap(i, j int) { s[i], s[j] = s[j], s[i] }
func (s *schedule) Push(x any)   { *s = append(*s, x.(timedFrame)) }
func (s *schedule) Pop() any {
	last := (*s)[len(*s)-1]
	*s = (*s)[:len(*s)-1]
	return last
}

func (s *schedule) writeUntil(w *capture.Writer, limit int64) error {
	for len(*s) > 0 && (*s)[0].at <= limit {
		frame := heap.Pop(s).(timedFrame)
		if err := w.Write(frame.data, time.Unix(0, frame.at)); err != nil {
			return err
		}
	}
	return nil
}

// Generate writes a capture of the test pattern, paced as a narrow sender's.
func Generate(ctx context.Context, out io.Writer, recipe Recipe) (Tally, error) {
	pattern := NewPattern(recipe.Stream.Format.Width)
	var legs []*Sender
	for i := range recipe.Stream.Legs {
		leg, err := New(recipe.Stream, i, pattern, recipe.PacketSize)
		if err != nil {
			return Tally{}, err
		}
		legs = append(legs, leg)
	}
	rate, random := legs[0].Rate, rand.New(rand.NewPCG(recipe.Seed, 2110))
	period := rate.Time(1)
	spacing := float64(period) * 0.96 / float64(legs[0].Packets())
	delays := [2]int64{max(0, -int64(recipe.Skew)), max(0, int64(recipe.Skew))}
	tally := Tally{FirstIndex: rate.Index(recipe.Start.UnixNano()) &^ 1, Pictures: recipe.Pictures}
	w, pending := capture.NewWriter(out), &schedule{}
	for index := tally.FirstIndex; index < tally.FirstIndex+uint64(recipe.Pictures); index++ {
		if ctx.Err() != nil {
			return tally, errors.New("interrupted; the capture is incomplete")
		}
		for _, leg := range legs {
			leg.Begin(index)
		}
		for n := 0.0; !legs[0].Done(); n++ {
			due, before := rate.Time(index)+period*43/1125+int64(n*spacing), tally.Packets
			for i, leg := range legs {
				frame := make([]byte, Overhead+recipe.PacketSize)
				frame = frame[:leg.Next(frame)]
				if random.Float64() < recipe.Loss {
					tally.Dropped++
					continue
				}
				for again := true; again; again = random.Float64() < recipe.Duplicate/(1+recipe.Duplicate) {
					at := due + delays[i]
					if random.Float64() < recipe.Reorder {
						at += int64(min(spacing*(1.5+8*random.Float64()), 1e6))
					}
					heap.Push(pending, timedFrame{at, tally.Packets, frame})
					tally.Packets++
				}
			}
			if tally.Packets == before {
				tally.Lost++
			}
			if err := pending.writeUntil(w, due); err != nil {
				return tally, err
			}
		}
	}
	if err := pending.writeUntil(w, 1<<63-1); err != nil {
		return tally, err
	}
	return tally, w.Flush()
}
