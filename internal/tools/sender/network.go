package sender

import (
	"container/heap"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ingestd/ingestd/internal/network/capture"
)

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

// network loses, repeats and delays packets, as a recipe says.
type network struct {
	Recipe
	random  *rand.Rand
	pending schedule
	tally   Tally
	buffer  [Overhead + MaxPacketSize]byte
}

// carry takes the next packet of each leg.
func (n *network) carry(legs []track, due int64) {
	delays := [2]int64{max(0, -int64(n.Skew)), max(0, int64(n.Skew))}
	before := n.tally.Packets
	for i, leg := range legs {
		frame := slices.Clone(n.buffer[:leg.Next(n.buffer[:])])
		if n.random.Float64() < n.Loss {
			n.tally.Dropped++
			continue
		}
		for again := true; again; again = n.random.Float64() < n.Duplicate/(1+n.Duplicate) {
			at := due + delays[i]
			if n.random.Float64() < n.Reorder {
				at += leg.overtaken(n.random.Float64())
			}
			heap.Push(&n.pending, timedFrame{at, n.tally.Packets, frame})
			n.tally.Packets++
		}
	}
	if n.tally.Packets == before {
		n.tally.Lost++
	}
}
