package engine

import (
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// scriptedPoll is what a queue gives: so many frames from other cores, then so many from the device.
type scriptedPoll struct{ handedOn, own int }

type shownBurst struct {
	frames    int
	after, by int64
}

// scriptedCore has an input for each script, and a clock that each Receive moves on by 10.
func scriptedCore(captureTime bool, scripts ...[]scriptedPoll) *Core {
	permit := unmanaged.NewPermit()
	var now int64
	var inputs []*Input
	for _, script := range scripts {
		queue := rx.NewQueue(permit, func() ([]rx.Frame, int64) {
			poll := script[0]
			script = script[1:]
			frames := slices.Repeat([]rx.Frame{{Data: new(byte), Length: 1}}, poll.handedOn+poll.own)
			for i := range poll.handedOn {
				frames[i].Flags = rx.HandedOn
			}
			now += 10
			return frames, now
		})
		inputs = append(inputs, NewInput(permit, queue, 0, nil))
	}
	return NewCore(permit, new(unmanaged.Thread), inputs, captureTime)
}

func noteTo(shown *[]shownBurst) rx.Observer {
	return func(b *rx.Burst) { *shown = append(*shown, shownBurst{len(b.Frames), b.After, b.By}) }
}

// A queue's clock is read after its poll, so a frame that just missed the poll came after the reading before that.
func TestABurstIsBoundedByThePollsOfItsOwnQueue(t *testing.T) {
	first := []scriptedPoll{{}, {}, {}, {own: 1}, {}, {}, {}}
	second := []scriptedPoll{{}, {own: 2}, {own: rx.BurstSize}, {handedOn: rx.BurstSize}, {handedOn: 4, own: 3}, {handedOn: 1}, {own: 5}}
	core := scriptedCore(false, first, second)
	var shown [2][]shownBurst
	for input := range shown {
		testkit.Must(t, core.SetObservers(input, []rx.Observer{noteTo(&shown[input])}))
	}
	for range first {
		core.Poll()
	}
	for input, want := range [][]shownBurst{
		{{1, 30, 70}},
		{{2, 10, 40}, {rx.BurstSize, 30, 60}, {3, 30, 100}, {5, 110, 140}},
	} {
		if !slices.Equal(shown[input], want) {
			t.Errorf("input %d: got %v, want %v", input, shown[input], want)
		}
	}
}

func TestObserversComeAndGo(t *testing.T) {
	for captureTime, want := range map[bool][]shownBurst{false: {{3, 10, 30}, {4, 20, 40}}, true: {{frames: 3}, {frames: 4}}} {
		core := scriptedCore(captureTime, []scriptedPoll{{own: 1}, {own: 2}, {own: 3}, {own: 4}, {own: 5}})
		var brief, steady []shownBurst
		for _, observers := range [][]rx.Observer{nil, nil, {noteTo(&brief), noteTo(&steady)}, {noteTo(&steady)}, nil} {
			testkit.Must(t, core.SetObservers(0, observers))
			core.Poll()
		}
		if !slices.Equal(brief, want[:1]) || !slices.Equal(steady, want) {
			t.Errorf("with captureTime %t: got %v and %v", captureTime, brief, steady)
		}
	}
}
