package demo

import (
	"testing"

	"github.com/ingestd/ingestd/st2110"
)

func TestOnlyTheSoundThatWasSentIsExact(t *testing.T) {
	const index = 1 << 40
	l := listener{format: st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 100, Channels: 8}} // a low rate shortens the search
	sentAt := func(index uint64) (frame []float32) {
		for channel := range l.format.Channels {
			frame = append(frame, camera.Sample(l.format.Encoding, index, channel))
		}
		return frame
	}
	l.judge(index, sentAt(index))
	l.judge(index, make([]float32, 8))
	l.judge(index, sentAt(index-100)) // as after a second's suspension
	if l.exact != 2 || l.wrong != 0 {
		t.Errorf("%+v", l)
	}
	l.judge(index, sentAt(index-1))
	if result := (Result{Exact: 1, DataExact: 1, SamplesExact: l.exact, SamplesWrong: l.wrong}); result.verdict() == nil {
		t.Error("a sample that came one late passed")
	}
}
