package sdp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

// Media is what a stream carries.
type Media int

// The media that can be received.
const (
	Video Media = iota // ST 2110-20
	Audio              // ST 2110-30 and -31
	Data               // ST 2110-40
)

// String gives "video", "audio" or "data".
func (m Media) String() string {
	switch m {
	case Video:
		return "video"
	case Audio:
		return "audio"
	case Data:
		return "data"
	}
	return fmt.Sprintf("media %d", int(m))
}

// mediaWords has each media's name in messages, and the form in which it can be received.
var mediaWords = [...]struct{ name, form string }{
	Video: {"raw video", "uncompressed video (a=rtpmap raw/90000, ST 2110-20)"},
	Audio: {"audio", "audio (L16, L24 or AM824, ST 2110-30 or -31)"},
	Data:  {"ancillary data", "ancillary data (smpte291/90000, ST 2110-40)"},
}

// staticAudio has the payload types of RFC 3551 that need no a=rtpmap. FFmpeg uses them.
var staticAudio = map[string]string{"10": "L16/44100/2", "11": "L16/44100/1"}

// payload is the format that a section offers for one media.
type payload struct {
	number string
	// rtpmap is the line that gives the encoding, and its value is the encoding alone: "L24/48000/8".
	rtpmap line
}

func mediaOf(encoding string) (media Media, known bool) {
	switch {
	case strings.EqualFold(encoding, "raw"):
		return Video, true
	case strings.EqualFold(encoding, "smpte291"):
		return Data, true
	}
	return Audio, st2110.Encoding(strings.ToUpper(encoding)).SampleBytes() > 0
}

func (s *section) carries(media Media) bool {
	_, other := s.payload(media)
	return other == ""
}

// payload returns a section's first format of a media, or else a name for what it carries.
func (s *section) payload(media Media) (found payload, other string) {
	words := strings.Fields(s.media.value)
	if len(words) < 4 {
		return found, fmt.Sprintf("an incomplete m= line at line %d", s.media.number)
	}
	other = fmt.Sprintf("%s with no a=rtpmap at line %d", textfile.Excerpt(words[0]), s.media.number)
	if words[1] == "0" {
		other = fmt.Sprintf("a stream that is switched off (port 0) at line %d", s.media.number)
	}
	offered := map[string]bool{}
	for _, number := range words[3:] {
		offered[number] = true
	}
	rtpmaps := s.lines["a=rtpmap"]
	if static := staticAudio[words[3]]; len(rtpmaps) == 0 && static != "" {
		rtpmaps = []line{{s.media.number, words[3] + " " + static}}
	}
	for _, l := range rtpmaps {
		number, encoding := firstWord(l.value)
		name, clock, _ := strings.Cut(encoding, "/")
		name = strings.TrimSpace(name)
		switch carried, known := mediaOf(name); {
		case !known || carried != media:
			other = describeEncoding(name)
		case !offered[number]:
			other = fmt.Sprintf("%s whose payload type at line %d is not on its m= line", mediaWords[media].name, l.number)
		case media != Audio && strings.TrimSpace(clock) != "90000":
			other = fmt.Sprintf("%s whose clock at line %d is not 90000", mediaWords[media].name, l.number)
		default:
			return payload{number, line{l.number, encoding}}, ""
		}
	}
	return found, other
}

// means reports whether a section is meant as one of a media, even if it cannot be received as it stands.
func (s *section) means(media Media) bool {
	if kind, _ := firstWord(s.media.value); strings.EqualFold(kind, "audio") && media == Audio {
		return true
	}
	return slices.ContainsFunc(s.lines["a=rtpmap"], func(l line) bool {
		_, encoding := firstWord(l.value)
		name, _, _ := strings.Cut(encoding, "/")
		carried, known := mediaOf(strings.TrimSpace(name))
		return known && carried == media
	})
}

func describeEncoding(name string) string {
	switch strings.ToLower(name) {
	case "l16", "l24":
		return name + " audio (ST 2110-30)"
	case "am824":
		return name + " audio (ST 2110-31)"
	case "smpte291":
		return name + " ancillary data (ST 2110-40)"
	case "jxsv":
		return name + " (JPEG XS, ST 2110-22)"
	case "smpte2022-6":
		return name + " (SDI over IP)"
	}
	return "the encoding " + textfile.Excerpt(name)
}
