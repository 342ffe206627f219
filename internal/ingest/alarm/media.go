package alarm

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/engine/ancillary"
	"github.com/ingestd/ingestd/internal/engine/audio"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Counters has what every flow counts, and the counters of the flow's own essence. The other two are nil.
type Counters struct {
	*rtp.Stats
	*rtp.Clock
	ClockSteps *rtp.Sighting
	Head       uint64

	Video *video.Stats
	Audio *audio.Stats
	Data  *ancillary.Stats
}

// NewCounters points to a flow's part of some stats.
func NewCounters(media sdp.Media, all *engine.FlowStats) *Counters {
	switch media {
	case sdp.Audio:
		s := &all.Audio
		return &Counters{Stats: &s.Stats, Clock: &s.Clock, ClockSteps: &s.ClockSteps, Head: s.Head, Audio: s}
	case sdp.Data:
		s := &all.Ancillary
		return &Counters{Stats: &s.Stats, Clock: &s.Clock, ClockSteps: &s.ClockSteps, Head: s.Head, Data: s}
	default:
		s := &all.Video
		return &Counters{Stats: &s.Stats, Clock: &s.Clock, ClockSteps: &s.ClockSteps, Head: s.Head, Video: s}
	}
}

// words are those by which the messages of one essence differ.
type words struct{ unit, units, result, content, payload, standard string }

var wordsOf = map[sdp.Media]words{
	sdp.Video: {"picture", "pictures", "whole picture", "pixels", "RFC 4175 video", "ST 2110-20"},
	sdp.Audio: {"sample", "samples", "sound", "samples", "audio", "ST 2110-30 or -31"},
	sdp.Data:  {"grain", "grains", "whole grain", "ANC packets", "RFC 8331 ancillary data", "ST 2110-40"},
}

func (f Facts) words() words { return wordsOf[f.Flow.Carries()] }

func (f Facts) audioMismatch() string {
	stated := f.Flow.Stream.Audio
	const result = "The flow is silent. " + useCurrentSDP
	if rate := f.Stats.Audio.SampleRate; rate != 0 && f.arriving() {
		return fmt.Sprintf("The timestamps give %d samples a second, but the SDP says %s. %s", rate, stated, result)
	}
	s := f.Stats.Dropped[rtp.WrongFormat]
	switch {
	case !f.stands(s):
		return ""
	case s.StatedLength == 0:
		return fmt.Sprintf("A packet has %d bytes of samples, which does not fit the SDP's %s. %s", s.Length, stated, result)
	}
	frame := int(s.Length / s.StatedLength)
	return fmt.Sprintf("By their timestamps, packets have %d bytes for each sample time%s, but the SDP's %s has %d. %s",
		frame, formatsOf(frame, stated.SampleRate), stated, stated.FrameBytes(), result)
}

// formatsOf names the audio that has so many bytes for each sample time.
func formatsOf(frameBytes, sampleRate int) string {
	var formats []string
	for _, encoding := range []st2110.Encoding{st2110.L24, st2110.L16, st2110.AM824} {
		format := st2110.AudioFormat{Encoding: encoding, SampleRate: sampleRate, Channels: frameBytes / encoding.SampleBytes()}
		if format.FrameBytes() == frameBytes && format.Check() == nil {
			formats = append(formats, format.String())
		}
	}
	if len(formats) == 0 {
		return ""
	}
	return ", as in " + strings.Join(formats, " or ")
}

func (f Facts) notPCM() string {
	if f.Stats.Audio == nil || f.Stats.Audio.NotPCM == 0 || !f.arriving() {
		return ""
	}
	var channels []string
	for _, channel := range f.Stats.Audio.ChannelsNotPCM(f.Flow.Stream.Audio.Channels) {
		channels = append(channels, strconv.Itoa(channel))
	}
	return fmt.Sprintf("The channels %s carry data, such as Dolby E, by their AES3 status. It is passed on exactly, and is noise if played. Route it only to a decoder.",
		strings.Join(channels, ", "))
}

func (f Facts) dataMismatch() string {
	const fix = "Give the flow the group of its video, or set its format."
	given, stated, differ := f.frameRates(f.Stats.Data.FrameTicks)
	if !differ {
		return ""
	}
	if f.stands(f.Stats.Data.Fields) {
		return fmt.Sprintf("The stream is interlaced, but the flow is %s. %s", f.Flow.Describe(), fix)
	}
	return fmt.Sprintf("The timestamps give %.4g frames a second, but the flow has %.4g. %s", given, stated, fix)
}

func (f Facts) dataOverflow() string {
	if f.Stats.Data == nil || !f.within(f.Stats.Data.Overflowed.At, hold+f.period()) {
		return ""
	}
	return "A picture has more ancillary data than an MXL grain holds, which is 4090 bytes and 255 ANC packets. Have the sender split it over two streams."
}
