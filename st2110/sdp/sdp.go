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
	maxLegs     = 2
)

// Stream is the raw video that an SDP describes.
type Stream struct {
	Format st2110.Format
	// Legs has one entry, or two for ST 2022-7.
	Legs []Leg
	// MissingLeg is 1 or 2 if Legs holds only the other leg of a pair, and else 0.
	MissingLeg int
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
// raw video section, and its twin if the two form an ST 2022-7 pair. A leg that the
// sender has switched off is left out.
func Parse(data []byte, options Options) (*Stream, error) {
	if len(data) > textfile.MaxSize {
		return nil, textfile.ErrTooLarge
	}
	_, media, err := split(textfile.Decode(data))
	if err != nil {
		return nil, err
	}
	if len(media) == 0 {
		return nil, errors.New("it has no m= line, so it describes no stream: use the sender's whole SDP")
	}
	r := &reading{options: options}
	members := chooseVideo(media)
	for _, s := range media {
		if !slices.Contains(members, s) {
			r.skip(s)
		}
	}
	if len(members) == 0 {
		return nil, r.noVideo(media)
	}
	if err := r.takeAll(members); err != nil {
		return nil, err
	}
	if len(r.Legs) > maxLegs {
		return nil, fmt.Errorf("it describes %d copies of the stream, and the limit is 2; %s", len(r.Legs), pairForm)
	}
	r.warnOfLegs(media)
	r.warnOfContent()
	return &r.Stream, nil
}

// reading is a stream while its sections are read.
type reading struct {
	Stream
	options Options
	taken   []*section
	// whyMissing is the sign that MissingLeg is switched off.
	whyMissing string
}

func (r *reading) warn(text string) {
	if !slices.Contains(r.Warnings, text) {
		r.Warnings = append(r.Warnings, text)
	}
}

func (r *reading) skip(s *section) {
	_, what := s.encoding()
	switch zeroed := s.whyZeroed(); {
	case what == "" && zeroed != "":
		what = fmt.Sprintf("raw video that is switched off (%s)", zeroed)
	case what == "":
		what = fmt.Sprintf("more raw video at line %d, which nothing pairs with the first; %s", s.media.number, pairForm)
	}
	if !slices.Contains(r.Skipped, what) {
		r.Skipped = append(r.Skipped, what)
	}
}

func (r *reading) noVideo(media []*section) error {
	skipped := strings.Join(r.Skipped, " and ")
	if slices.ContainsFunc(media, (*section).isRaw) {
		return fmt.Errorf("it describes only %s: enable the sender, and use its new SDP", skipped)
	}
	return fmt.Errorf("it describes %s, and only uncompressed video (a=rtpmap raw/90000, ST 2110-20) can be received", skipped)
}

func (r *reading) takeAll(members []*section) error {
	// A sender that is at rest marks every leg inactive, and will start on the same addresses.
	someActive := slices.ContainsFunc(members, func(s *section) bool { return s.whyZeroed() == "" && s.whyInactive() == "" })
	for _, s := range members {
		why := s.whyZeroed()
		if why == "" && someActive {
			why = s.whyInactive()
		}
		if why != "" {
			r.miss(why)
		} else if err := r.take(s); err != nil {
			return err
		}
	}
	if !someActive {
		r.warn(r.taken[0].whyInactive() + " says that the sender is not sending; the flow waits for it")
	}
	return nil
}

// miss notes that the leg which would come next is switched off.
func (r *reading) miss(why string) {
	if r.MissingLeg == 0 {
		r.MissingLeg = len(r.Legs) + 1
		r.whyMissing = why
	}
}

func (r *reading) take(media *section) error {
	payloadType, _ := media.encoding()
	number, err := strconv.ParseUint(payloadType, 10, 7)
	if err != nil {
		return media.media.errorf("payload type %s is not a number from 0 to 127", textfile.Excerpt(payloadType))
	}
	if protocol := strings.Fields(media.media.value)[2]; !strings.HasPrefix(strings.ToUpper(protocol), "RTP/AVP") {
		return media.media.errorf("the transport is %s, and only plain RTP/AVP can be received", textfile.Excerpt(protocol))
	}
	format, warnings, err := media.format(payloadType, r.options)
	if err != nil {
		return err
	}
	if len(r.Legs) > 0 && format != r.Format {
		return media.media.errorf("this leg's a=fmtp (%s) differs from the first leg's (%s), and the legs of an a=group:DUP must be the same", inFull(format), inFull(r.Format))
	}
	r.Format = format
	for _, warning := range warnings {
		r.warn(warning)
	}
	r.taken = append(r.taken, media)
	return r.takeLegs(media, uint8(number))
}

func inFull(f st2110.Format) string {
	return strings.Join([]string{f.String(), f.Colorimetry, f.Transfer, f.Range}, " ")
}

func (s *section) isRaw() bool {
	_, other := s.encoding()
	return other == ""
}

// encoding returns the payload type of a section's raw video, or else a name for what it carries.
func (s *section) encoding() (payloadType, other string) {
	words := strings.Fields(s.media.value)
	if len(words) < 4 {
		return "", fmt.Sprintf("an incomplete m= line at line %d", s.media.number)
	}
	other = fmt.Sprintf("%s with no a=rtpmap at line %d", textfile.Excerpt(words[0]), s.media.number)
	if words[1] == "0" {
		other = fmt.Sprintf("a stream that is switched off (port 0) at line %d", s.media.number)
	}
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
