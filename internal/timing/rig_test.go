package timing_test

import (
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/spelling"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

var seeds = flag.Uint64("seeds", 200, "how many cases each property test tries")

const epoch = 1_800_000_000e9

type packet struct {
	rtp []byte
	at  int64
}

func newPacket(sequence int, timestamp uint32, marker bool, field, row int, at int64) packet {
	rtp := make([]byte, 20)
	rtp[0] = 0x80
	rtp[1] = 96
	if marker {
		rtp[1] |= 0x80
	}
	binary.BigEndian.PutUint16(rtp[2:], uint16(sequence))
	binary.BigEndian.PutUint32(rtp[4:], timestamp)
	binary.BigEndian.PutUint16(rtp[16:], uint16(field<<15|row))
	return packet{rtp, at}
}

// camera sends pictures of so many packets by the schedule of a class.
type camera struct {
	stream  *sdp.Stream
	model   timing.Model
	class   timing.Class
	packets int
	first   uint64
}

func newCamera(t testing.TB, format string, class timing.Class, packets int) camera {
	parsed, err := spelling.Video(format)
	testkit.Must(t, err)
	shape := sdp.Shape{Type: timing.SenderType(status.Verdicts[class])}
	model := timing.NewModel(parsed, shape)
	return camera{&sdp.Stream{Format: parsed, Shape: shape}, model, class, packets, model.Rate.Index(epoch) &^ 1}
}

func (c camera) limits() timing.Limits { return c.model.Limits(c.class, c.packets) }

// send has each packet come some nanoseconds before its read, and none before the last.
func (c camera) send(pictures int, lead func(packet int) float64) (all []packet) {
	var at int64
	for picture := c.first; picture < c.first+uint64(pictures); picture++ {
		field := 0
		if c.stream.Format.Scan != st2110.Progressive {
			field = int(picture % 2)
		}
		grid := c.model.Rate.Time(picture)
		stamped := grid
		if c.stream.Format.Scan == st2110.Segmented {
			stamped = c.model.Rate.Time(picture &^ 1)
		}
		for j := range c.packets {
			at = max(at, grid+int64(c.model.FirstRead(c.class, picture)+float64(j)*c.limits().Spacing-lead(j)))
			all = append(all, newPacket(65000+len(all), st2110.Timestamp(stamped+1), j == c.packets-1, field, j, at))
		}
	}
	return all
}

func (c camera) sendEvenly(pictures int) []packet {
	return c.send(pictures, func(int) float64 { return 2.5 * c.limits().Spacing })
}

func captured(analyser *timing.Analyser, packets []packet) *status.Timing {
	for _, p := range packets {
		analyser.Captured(p.rtp, p.at)
	}
	return analyser.Result()
}

func exactly(stream *sdp.Stream, packets []packet) *status.Timing {
	return captured(timing.New(stream, 0), packets)
}

// polled gives an analyser the bounds that the engine would: a poll takes up to 64, and reads the clock afterwards.
// The host's clock is ahead by some nanoseconds.
func polled(stream *sdp.Stream, packets []packet, ahead int64, gap func() int64) timing.Period {
	analyser := timing.New(stream, 0)
	now := packets[0].at - 1
	for after := now; len(packets) > 0; {
		before := now
		polledAt := now + gap()
		now = polledAt + gap()/8
		taken := 0
		for ; taken < min(64, len(packets)) && packets[taken].at <= polledAt; taken++ {
			header, _ := timing.ReadHeader(packets[taken].rtp)
			analyser.Take(header, timing.Arrival{Earliest: after + ahead, Latest: now + ahead})
		}
		packets = packets[taken:]
		if taken < 64 {
			after = before
		}
	}
	analyser.Result() // ends the last picture
	return analyser.EndPeriod()
}

func randomCamera(t *testing.T, random *rand.Rand) camera {
	format := testkit.Pick(random, "1080p59.94", "720p50", "1080i59.94", "1080psf25", "720x576i50", "2160p50")
	return newCamera(t, format, timing.Class(random.IntN(3)), 500+random.IntN(3000))
}

// randomPolls are from 200 ns to 200 µs apart, with stalls of up to 40 ms.
func randomPolls(random *rand.Rand) func() int64 {
	usual := testkit.Pick[int64](random, 200, 2000, 15_000, 200_000)
	stall := testkit.Pick[int64](random, 1, 100_000, 4_000_000, 40_000_000)
	return func() int64 {
		if random.Int64N(10_000_000/usual) == 0 {
			return 1 + random.Int64N(stall)
		}
		return usual/2 + random.Int64N(usual)
	}
}

func without(packets []packet, i int) []packet { return slices.Delete(slices.Clone(packets), i, i+1) }
