package sdp

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

// maxChannelOrder leaves room for the longest symbol on every channel.
const maxChannelOrder = 512

// channelOrderKey reads on through the commas and spaces in brackets, which end the value of any other key.
var channelOrderKey = regexp.MustCompile(`(?i)(?:^|[;,\s])channel-order\s*=\s*"?([^;"\s(]*(?:\s*\([^;")]*\)?)?)`)

// audioFormat reads an encoding like "L24/48000/8". With no count there is one channel.
func audioFormat(rtpmap line) (st2110.AudioFormat, error) {
	parts := strings.Split(rtpmap.value, "/")
	if len(parts) == 2 {
		parts = append(parts, "1")
	}
	wrong := rtpmap.errorf("%s is not an encoding, a sample rate and a count of channels, like L24/48000/8", textfile.Excerpt(rtpmap.value))
	if len(parts) != 3 {
		return st2110.AudioFormat{}, wrong
	}
	sampleRate, rateErr := strconv.Atoi(strings.TrimSpace(parts[1]))
	channels, channelsErr := strconv.Atoi(strings.TrimSpace(parts[2]))
	if rateErr != nil || channelsErr != nil {
		return st2110.AudioFormat{}, wrong
	}
	encoding := st2110.Encoding(strings.ToUpper(strings.TrimSpace(parts[0])))
	format := st2110.AudioFormat{Encoding: encoding, SampleRate: sampleRate, Channels: channels}
	if err := format.Check(); err != nil {
		return format, rtpmap.errorf("%w", err)
	}
	return format, nil
}

func (s *section) channelOrder(payloadType string) string {
	for _, l := range s.fmtp(payloadType) {
		if match := channelOrderKey.FindStringSubmatch(l.value); match != nil {
			return strings.Join(strings.Fields(match[1]), "")
		}
	}
	return ""
}

func (r *reading) takeAudio(s *section, offer payload) error {
	format, err := audioFormat(offer.rtpmap)
	if err != nil {
		return err
	}
	if len(r.Legs) > 0 && format != r.Audio {
		return offer.rtpmap.errorf("this leg's a=rtpmap (%s) differs from the first leg's (%s), and the legs of an a=group:DUP must be the same", format, r.Audio)
	}
	r.Audio = format
	switch order := s.channelOrder(offer.number); {
	case len(order) > maxChannelOrder || textfile.Printable(order) != order:
		r.warn(fmt.Sprintf("the channel-order %s is left out: it has control characters, or more than %d bytes", textfile.Excerpt(order), maxChannelOrder))
	case r.ChannelOrder == "":
		r.ChannelOrder = order
	case order != "" && order != r.ChannelOrder:
		r.warn("the legs give different channel orders, and the first is passed on")
	}
	return nil
}
