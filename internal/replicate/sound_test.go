package replicate

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"testing"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const firstSample = 86_400_000_000_123

func audioDefinition(channels int) string {
	return fmt.Sprintf(`{"id": %q, "label": "mic", "format": "urn:x-nmos:format:audio", "media_type": "audio/float32",
		"tags": {"urn:x-nmos:tag:grouphint/v1.0": ["studio:Audio"]}, "sample_rate": {"numerator": 48000}, "channel_count": %d}`, flowID, channels)
}

// soundAt is never silent, and tells its index and channel.
func soundAt(index uint64, channel int) float32 {
	return float32(index%1_000_003*8+uint64(channel)+1) / (1 << 23)
}

func newAudioOrigin(t testing.TB, channels, length int) *origin {
	t.Helper()
	spec, _, err := specOf([]byte(audioDefinition(channels)))
	testkit.Must(t, err)
	spec.Audio.Length = length
	o := &origin{domain: openDomain(t, testkit.Domain(t)), spec: spec}
	o.Writer, err = o.domain.Create(spec)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, o.Close()) })
	return o
}

// play commits the samples from first to end. Where that skips others, the whole ring is silenced first.
func (o *origin) play(first, end uint64) {
	if first != o.Head() {
		clear(o.Samples())
	}
	length := o.spec.Audio.Length
	for index := first; index < end; index++ {
		for channel := range o.spec.Audio.Channels {
			o.Samples()[channel*length+int(index%uint64(length))] = soundAt(index, channel)
		}
	}
	o.CommitSamples(end)
	o.Wake(grainpool.Now())
}

func headOf(t testing.TB, domain string) uint64 {
	return binary.LittleEndian.Uint64(readFile(t, flowFile(domain, "data"))[200:])
}

// heard is all that a reader may have of a flow, taken from its files without grainpool.
type heard struct {
	head, length uint64
	channels     int
	ring         []byte
}

func listenTo(t testing.TB, domain string) heard {
	order, header := binary.LittleEndian, readFile(t, flowFile(domain, "data"))
	return heard{
		head: order.Uint64(header[200:]), length: uint64(order.Uint32(header[140:])),
		channels: int(order.Uint32(header[136:])), ring: readFile(t, flowFile(domain, "channels")),
	}
}

// expect wants the sound of the indexes for which isSound is true, and silence at all others.
func (h heard) expect(t testing.TB, isSound func(index uint64) bool) {
	t.Helper()
	for index := h.head - min(h.head, h.length/2); index < h.head; index++ {
		for channel := range h.channels {
			var want [4]byte
			if isSound(index) {
				binary.LittleEndian.PutUint32(want[:], math.Float32bits(soundAt(index, channel)))
			}
			if got := h.ring[4*(uint64(channel)*h.length+index%h.length):][:4]; !bytes.Equal(got, want[:]) {
				t.Fatalf("channel %d has % x at %d before the head, want % x", channel, got, h.head-index, want)
			}
		}
	}
}

func from(first uint64) func(uint64) bool { return func(index uint64) bool { return index >= first } }

// stream plays in steps, each once the target has the last.
func (o *origin) stream(t *testing.T, domain string, first, end uint64) {
	t.Helper()
	for first < end {
		next := min(end, first+uint64(o.spec.Audio.Length/8))
		o.play(first, next)
		testkit.Eventually(t, fmt.Sprint("the head ", next), func() bool { return headOf(t, domain) == next })
		first = next
	}
}
