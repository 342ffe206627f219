// Package sdp reads the session description of an ST 2110-20 video stream.
// It takes files as real senders write them, and refuses only what it would
// otherwise have to guess.
package sdp

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

const (
	maxSections = 256
	maxSources  = 16
)

// Stream is the raw video that an SDP describes.
type Stream struct {
	Format st2110.Format
	// Legs has one entry, or two for ST 2022-7.
	Legs []Leg
	// Skipped names the media that were left out, such as "L24 audio (ST 2110-30)".
	Skipped []string
	// Warnings are doubts that do not prevent reception.
	Warnings []string
}

// Leg is one copy of the stream on the network.
type Leg struct {
	// Destination is a multicast group or a unicast address, with the UDP port.
	Destination netip.AddrPort
	// Sources are the senders to accept. With none, any sender is accepted.
	Sources     []netip.Addr
	PayloadType uint8
	// ClockOffset is the mediaclk offset, to subtract from each RTP timestamp.
	ClockOffset uint32
}

// Options supply what an SDP leaves out.
type Options struct {
	// Rate is the frame rate for an SDP that gives none.
	Rate st2110.Rate
}

// Parse reads an SDP in UTF-8 or UTF-16, with any line endings. It takes the first
// raw video section, and its twin if the two form an ST 2022-7 pair.
func Parse(data []byte, options Options) (*Stream, error) {
	if len(data) > textfile.MaxSize {
		return nil, textfile.ErrTooLarge
	}
	session, media, err := split(textfile.Decode(data))
	if err != nil {
		return nil, err
	}
	if len(media) == 0 {
		return nil, errors.New("it has no m= line, so it describes no stream: use the sender's whole SDP")
	}
	stream := &Stream{}
	var taken []*section
	for _, s := range media {
		payloadType, other := s.encoding()
		switch {
		case other != "":
			stream.skip(other)
		case len(taken) == 0 || session.pairs(taken[0], s):
			taken = append(taken, s)
			if err := stream.take(s, payloadType, options); err != nil {
				return nil, err
			}
		default:
			stream.skip(fmt.Sprintf("more raw video at line %d, which nothing pairs with the first; %s", s.media.number, pairForm))
		}
	}
	if len(taken) == 0 {
		return nil, fmt.Errorf("it describes %s, and only uncompressed video (a=rtpmap raw/90000, ST 2110-20) can be received", strings.Join(stream.Skipped, " and "))
	}
	if len(stream.Legs) > 2 {
		return nil, fmt.Errorf("it describes %d copies of the stream, and the limit is 2; %s", len(stream.Legs), pairForm)
	}
	if doubt := doubtAboutLegs(stream.Legs, taken[0], media); doubt != "" {
		stream.Warnings = append(stream.Warnings, doubt+"; "+pairForm)
	}
	if len(taken[0].find("a=ts-refclk")) == 0 {
		stream.Warnings = append(stream.Warnings, "the clock is not stated (no a=ts-refclk), so the sender may not follow PTP")
	}
	if len(taken[0].find("a=hkep")) > 0 {
		stream.Warnings = append(stream.Warnings, "a=hkep says that the picture may be HDCP-encrypted; it is stored as it arrives")
	}
	return stream, nil
}

func (s *Stream) skip(what string) {
	if !slices.Contains(s.Skipped, what) {
		s.Skipped = append(s.Skipped, what)
	}
}

func (s *Stream) take(media *section, payloadType string, options Options) error {
	number, err := strconv.ParseUint(payloadType, 10, 7)
	if err != nil {
		return media.media.errorf("payload type %s is not a number from 0 to 127", textfile.Excerpt(payloadType))
	}
	if protocol := strings.Fields(media.media.value)[2]; !strings.HasPrefix(strings.ToUpper(protocol), "RTP/AVP") {
		return media.media.errorf("the transport is %s, and only plain RTP/AVP can be received", textfile.Excerpt(protocol))
	}
	format, warnings, err := media.format(payloadType, options)
	if err != nil {
		return err
	}
	if len(s.Legs) == 0 {
		s.Format, s.Warnings = format, warnings
	} else if format != s.Format {
		return media.media.errorf("this leg's a=fmtp (%s) differs from the first leg's (%s), and the legs of an a=group:DUP must be the same", inFull(format), inFull(s.Format))
	}
	legs, err := media.legs(uint8(number))
	s.Legs = append(s.Legs, legs...)
	return err
}

func inFull(f st2110.Format) string {
	return strings.Join([]string{f.String(), f.Colorimetry, f.Transfer, f.Range}, " ")
}

// encoding returns the payload type of a section's raw video, or else a name for what it carries.
func (s *section) encoding() (payloadType, other string) {
	words := strings.Fields(s.media.value)
	if len(words) < 4 {
		return "", fmt.Sprintf("an incomplete m= line at line %d", s.media.number)
	}
	if words[1] == "0" {
		return "", fmt.Sprintf("a stream that is switched off (port 0) at line %d", s.media.number)
	}
	other = fmt.Sprintf("%s with no a=rtpmap at line %d", textfile.Excerpt(words[0]), s.media.number)
	for _, l := range s.lines["a=rtpmap"] {
		number, rest := firstWord(l.value)
		name, clock, _ := strings.Cut(rest, "/")
		switch name = strings.TrimSpace(name); {
		case !strings.EqualFold(name, "raw"):
			other = describeEncoding(name)
		case !slices.Contains(words[3:], number):
			other = fmt.Sprintf("raw video whose payload type at line %d is not on its m= line", l.number)
		case strings.TrimSpace(clock) != "90000":
			other = fmt.Sprintf("raw video whose clock at line %d is not 90000", l.number)
		default:
			return number, ""
		}
	}
	return "", other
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
