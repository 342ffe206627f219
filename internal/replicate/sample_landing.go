package replicate

import (
	"fmt"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/replicate/libfabric"
)

const (
	// bounceEntries lets a receiver pause for 127 ms while a sender fills one each millisecond.
	bounceEntries = 128
	// An entry must hold the batch of MXL's sender, which is 10 ms unless its flow says otherwise.
	entryMilliseconds = 25
)

func newBounceBuffer(audio grainpool.Audio) (*entries, error) {
	samples := min(audio.SampleRate*entryMilliseconds/1000+1, audio.Length/2)
	return newEntries(bounceEntries, samples, audio.Channels)
}

// sampleLanding copies audio from the bounce buffer into the ring.
//
// A sender uses the entries in turn, and is not told when one is free. So each is emptied as it is
// taken. If the one before it is then found full again, the sender has come round, and may be
// half way through this one: its header would put the sound of a lap ago at a new index.
type sampleLanding struct {
	writer *grainpool.Writer
	audio  grainpool.Audio
	bounce *entries
	taken  []float32
	// overrun is true from then until no completion is waiting. Entries are thrown away meanwhile.
	overrun bool
	counts  ReceivedSamples
}

func newSampleLanding(writer *grainpool.Writer, audio grainpool.Audio, bounce *entries) *sampleLanding {
	return &sampleLanding{writer: writer, audio: audio, bounce: bounce, taken: make([]float32, bounce.samples*audio.Channels)}
}

func (l *sampleLanding) memory() []byte { return l.bounce.memory }

func (l *sampleLanding) describe(d *description, start libfabric.Remote) {
	size := uint64(l.bounce.size(l.bounce.samples))
	d.Bounce = &bounceBuffer{Entries: uint64(l.bounce.number), EntrySize: size}
	for entry := range l.bounce.number {
		d.Regions = append(d.Regions, region{start.Addr + uint64(entry*l.bounce.stride), size, start.Key})
	}
}

func (l *sampleLanding) count(into *Received) { into.Samples = &l.counts }

func (l *sampleLanding) behind() bool { return l.overrun }

func (l *sampleLanding) caughtUp() { l.overrun = false }

func (l *sampleLanding) take(data uint32, _ bool) error {
	if data >= uint32(l.bounce.number) {
		return fmt.Errorf("it named entry %d of %d", data, l.bounce.number)
	}
	entry := int(data)
	end := l.bounce.header(entry).end.Load()
	count := l.bounce.header(entry).count.Load()
	if count > uint64(l.bounce.samples) {
		return fmt.Errorf("it counted %d samples in an entry of %d", count, l.bounce.samples)
	}
	samples := l.taken[:int(count)*l.audio.Channels]
	copy(samples, l.bounce.payload(entry, int(count)))
	l.empty(entry)
	before := (entry + l.bounce.number - 1) % l.bounce.number
	if l.bounce.header(before).count.Load() != 0 {
		l.overrun = true
	}
	if l.overrun || count == 0 {
		return nil
	}
	if end < count || end >= 1<<63 {
		return fmt.Errorf("it ended %d samples at index %d", count, end)
	}
	l.publish(end-count, samples)
	return nil
}

// empty clears the samples too, so that a sender with too few channels leaves the others silent.
func (l *sampleLanding) empty(entry int) {
	header := l.bounce.header(entry)
	clear(l.bounce.payload(entry, int(min(header.count.Load(), uint64(l.bounce.samples)))))
	header.count.Store(0)
}

func (l *sampleLanding) publish(first uint64, samples []float32) {
	count := len(samples) / l.audio.Channels
	end := first + uint64(count)
	// With no head, the ring may still hold what a killed receiver had begun. With a later one, the source's clock has stepped back.
	if head := l.writer.Head(); head == 0 || end < head {
		l.writer.Reset()
	} else if first > head {
		l.silenceUpTo(first)
	}
	for channel := range l.audio.Channels {
		from := samples[channel*count:][:count]
		beforeWrap, afterWrap := l.span(channel, first, count)
		copy(beforeWrap, from)
		copy(afterWrap, from[len(beforeWrap):])
	}
	l.writer.CommitSamples(end)
	l.counts.Received += uint64(count)
}

// silenceUpTo moves the head over a gap. It clears half a ring at a time, since readers have the other half.
func (l *sampleLanding) silenceUpTo(end uint64) {
	l.counts.Silenced += end - l.writer.Head()
	for cleared := 0; cleared < l.audio.Length && l.writer.Head() < end; {
		head := l.writer.Head()
		count := int(min(end-head, uint64(l.audio.Length/2)))
		for channel := range l.audio.Channels {
			beforeWrap, afterWrap := l.span(channel, head, count)
			clear(beforeWrap)
			clear(afterWrap)
		}
		l.writer.CommitSamples(head + uint64(count))
		cleared += count
	}
	l.writer.CommitSamples(end)
}

// span is the place of some samples in a channel's ring.
func (l *sampleLanding) span(channel int, first uint64, count int) (beforeWrap, afterWrap []float32) {
	ring := l.writer.Samples()[channel*l.audio.Length:][:l.audio.Length]
	start := int(first % uint64(len(ring)))
	beforeWrap = ring[start:min(start+count, len(ring))]
	return beforeWrap, ring[:count-len(beforeWrap)]
}

// settle forgets entries that never got their completion. The head stays where it is.
func (l *sampleLanding) settle() {
	for entry := range l.bounce.number {
		l.empty(entry)
	}
	l.overrun = false
}

// wipe has nothing more to do, since a peer cannot reach the ring.
func (l *sampleLanding) wipe() { l.settle() }
