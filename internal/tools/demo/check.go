package demo

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/st2110"
)

const (
	patience = 200 * time.Millisecond
	// What waits over half a second in the queue, as when the demo is suspended, rightly gets an index near the present.
	leastDelay = 400 * time.Millisecond
	mostDelay  = 1000 * time.Second
)

// ending is when the sender's last picture ends, in TAI, or 0 while it sends.
type ending struct{ atomic.Int64 }

// isBefore reports whether nothing more is to come at an index. A flow's head goes on even then.
func (e *ending) isBefore(rate grainpool.Rate, index uint64) bool {
	return e.Load() != 0 && e.Load() <= rate.Time(index)
}

// wasDelayed looks for the delay with which something that is not at its own index was sent, and returns it in indexes.
func wasDelayed(rate grainpool.Rate, matches func(back uint64) bool) (back uint64, found bool) {
	for back = rate.Index(int64(leastDelay)); back < rate.Index(int64(mostDelay)); back++ {
		if matches(back) {
			return back, true
		}
	}
	return 0, false
}

// checkGrains reads each grain as an MXL application would, until the sender has finished.
func checkGrains(reader *grainpool.Reader, index uint64, end *ending, holds func(index uint64, payload []byte) bool) (exact, wrong int) {
	rate := reader.Info().Video.GrainRate()
	for !end.isBefore(rate, index) {
		grain, err := reader.Read(index, patience)
		switch {
		case errors.Is(err, grainpool.ErrTooEarly), errors.Is(err, grainpool.ErrGone):
			if end.Load() != 0 {
				return exact, wrong
			}
			continue
		case errors.Is(err, grainpool.ErrTooLate):
			index = max(index+1, reader.Head())
			continue
		case err == nil:
			matches := holds(index, grain.Payload)
			if !matches && reader.Check(grain) == nil {
				_, matches = wasDelayed(rate, func(back uint64) bool { return holds(index-back, grain.Payload) })
			}
			if intact := reader.Check(grain) == nil; intact && matches {
				exact++
			} else if intact {
				wrong++
			}
		}
		index++
	}
	return exact, wrong
}

// listener compares sound with what was sent. Silence is neither exact nor wrong: a busy host sends too late.
type listener struct {
	format       st2110.AudioFormat
	exact, wrong int
	// delay is the last that explained a sample which was not at its own index.
	delay uint64
}

func (l *listener) rate() grainpool.Rate {
	return grainpool.Rate{Num: int64(l.format.SampleRate), Den: 1}
}

// listen reads 10 ms at a time, until the sender has finished.
func (l *listener) listen(reader *grainpool.AudioReader, index uint64, end *ending) {
	count := l.format.SampleRate / 100
	block := make([]float32, count*l.format.Channels)
	frame := make([]float32, l.format.Channels)
	for !end.isBefore(l.rate(), index) {
		switch err := reader.Read(index, block, patience); {
		case errors.Is(err, grainpool.ErrTooLate):
			index = max(index+1, reader.Head())
		case err == nil:
			for i := range count {
				for channel := range frame {
					frame[channel] = block[channel*count+i]
				}
				l.judge(index, frame)
				index++
			}
		case end.Load() != 0:
			return
		}
	}
}

// judge counts one sample of every channel.
func (l *listener) judge(index uint64, frame []float32) {
	holds := func(back uint64) bool {
		for channel, sample := range frame {
			if sample != camera.Sample(l.format.Encoding, index-back, channel) {
				return false
			}
		}
		return true
	}
	if !slices.ContainsFunc(frame, func(sample float32) bool { return sample != 0 }) {
		return
	}
	matches := holds(0) || holds(l.delay)
	if !matches && l.wrong == 0 { // one fails the demo, and the search is long
		l.delay, matches = wasDelayed(l.rate(), holds)
	}
	if matches {
		l.exact++
	} else {
		l.wrong++
	}
}
