package detect

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/st2110"
)

const (
	usualSampleRate = 48000
	// RFC 3551 gives the payload types 10 and 11 to L16 at 44.1 kHz, and all others below 96 to what is no ST 2110.
	stereoL16, monoL16, firstDynamic = 10, 11, 96

	// An AM824 label is 0 0 B F P C U V. F marks the first channel of each pair.
	labelZeros, labelFrameStart = 0xc0, 0x10
	subframeBytes               = 4
)

var sampleRates = []int{8000, 16000, 22050, 24000, 32000, 44100, usualSampleRate, 88200, 96000, 192000}

// audioWatch gathers what ST 2110-30 and -31 packets show.
type audioWatch struct {
	// following counts the packets that follow another. Each shows the bytes of one sample time, and the samples in a packet.
	following  uint64
	frameBytes tally[int]
	samples    tally[int]
	markers    uint64
	// labelled counts the packets that have AES3's labels, of those that are long enough to tell.
	legible, labelled uint64
	// So many ticks came in so many nanoseconds, and no pause was longer than longestPause.
	ticks, elapsed, longestPause float64
}

func (w *audioWatch) advance(p, newest *packet, how arrival, payload []byte) {
	step := p.ticksSince(newest)
	if step > 0 && step < longStep {
		pause := float64(p.at) - float64(newest.at)
		w.ticks += float64(step)
		w.elapsed += pause
		w.longestPause = max(w.longestPause, math.Abs(pause))
	}
	if how != follows {
		return
	}
	w.following++
	if step <= 0 || newest.length == 0 || int64(newest.length)%step != 0 {
		return
	}
	w.frameBytes.add(newest.length / int(step))
	w.samples.add(int(step))
	if p.marker {
		w.markers++
	}
	w.readLabels(payload)
}

func (w *audioWatch) readLabels(payload []byte) {
	const fewest, most = 4, 16
	subframes := min(len(payload)/subframeBytes, most)
	if subframes < fewest {
		return
	}
	w.legible++
	for i := range subframes {
		label := payload[i*subframeBytes]
		if label&labelZeros != 0 || (label&labelFrameStart != 0) != (i%2 == 0) {
			return
		}
	}
	w.labelled++
}

func (w *audioWatch) fits(payloadType uint8) bool {
	frame := w.frameBytes.winner()
	linear := payloadType >= firstDynamic || payloadType == stereoL16 || payloadType == monoL16
	return linear && frame.count > 1 && nearlyAll(frame.count, w.following) && 2*w.markers < w.following && len(w.formats(usualSampleRate)) > 0
}

// formats are those that have the packets' sizes, the likeliest first.
func (w *audioWatch) formats(sampleRate int) (formats []st2110.AudioFormat) {
	encodings := []st2110.Encoding{st2110.L24, st2110.L16, st2110.AM824}
	if nearlyAll(w.labelled, w.legible) {
		encodings = []st2110.Encoding{st2110.AM824, st2110.L24, st2110.L16}
	}
	frame := w.frameBytes.winner().value
	for _, encoding := range encodings {
		format := st2110.AudioFormat{Encoding: encoding, SampleRate: sampleRate, Channels: frame / encoding.SampleBytes()}
		unpaired := encoding == st2110.AM824 && format.Channels%2 != 0
		if format.FrameBytes() == frame && !unpaired {
			formats = append(formats, format)
		}
	}
	return formats
}

// sampleRate is sure if the arrivals allow only one. A sender that sends in bursts blurs them.
func (w *audioWatch) sampleRate() (rate int, sure bool) {
	const drift = 0.02
	slowest := 1e9 * w.ticks / (w.elapsed + w.longestPause) * (1 - drift)
	fastest := 1e9 * w.ticks / max(w.elapsed-w.longestPause, 0) * (1 + drift)
	possible := slices.DeleteFunc(slices.Clone(sampleRates), func(rate int) bool { return !(float64(rate) >= slowest && float64(rate) <= fastest) })
	if len(possible) == 0 {
		return usualSampleRate, false
	}
	miss := func(rate int) float64 { return math.Abs(1e9*w.ticks/w.elapsed/float64(rate) - 1) }
	nearest := slices.MinFunc(possible, func(a, b int) int { return cmp.Compare(miss(a), miss(b)) })
	if miss(nearest) > drift && slices.Contains(possible, usualSampleRate) {
		nearest = usualSampleRate
	}
	return nearest, len(possible) == 1
}

func (w *audioWatch) describe(s *Stream) {
	s.Media = Audio
	rate, sure := w.sampleRate()
	formats := w.formats(rate)
	if s.PayloadType < firstDynamic {
		formats = []st2110.AudioFormat{{Encoding: st2110.L16, SampleRate: 44100, Channels: monoL16 + 1 - int(s.PayloadType)}}
		sure = true
	}
	s.Audio = formats[0]
	if !w.samples.isSplit() {
		s.PacketSamples = w.samples.winner().value
	}
	if len(formats) > 1 {
		s.guess("encoding", "channels")
		var others []string
		for _, format := range formats[1:] {
			others = append(others, format.String())
		}
		s.note("Its sizes also fit %s.", strings.Join(others, " or "))
	}
	if !sure {
		s.guess("sample_rate")
		s.note("Its packets are too few, or come too unevenly, to show the sample rate.")
	}
	if s.Audio.Channels > 1 {
		s.guess("channel_order")
	}
	if err := s.Audio.Check(); err != nil {
		s.refuse(err.Error())
	}
}
