// Package sdp reads the session description of an ST 2110 stream: video, audio or ancillary data.
// It takes files as real senders write them, and refuses only what it would
// otherwise have to guess.
package sdp

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

const (
	maxSections = 256
	maxSources  = 16
	maxLegs     = 2
)

// Stream is one stream of an SDP.
type Stream struct {
	// Format is that of video. For ancillary data it holds only Rate and Scan,
	// and Rate is zero if neither the SDP nor the options give one.
	Format st2110.Format
	// Legs has one entry, or two for ST 2022-7.
	Legs []Leg
	// MissingLeg is 1 or 2 if Legs holds only the other leg of a pair, and else 0.
	MissingLeg int
	// Skipped names the media that were left out, such as "L24 audio (ST 2110-30)".
	Skipped []string
	// Warnings are doubts that do not prevent reception.
	Warnings []string

	Media Media
	// Audio is the format of audio.
	Audio st2110.AudioFormat
	// ChannelOrder is audio's channel-order, like "SMPTE2110.(51,ST)", or is empty.
	ChannelOrder string

	// Clocks are the distinct a=ts-refclk lines of all legs, up to 8. The sender follows one of them.
	Clocks []ReferenceClock
	// Shape is that of video.
	Shape Shape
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
	sections, err := mediaSections(data)
	if err != nil {
		return nil, err
	}
	r := &reading{options: options, namesOthers: true, receivable: mediaWords[Video].form + " can be received"}
	return r.read(sections, Choice{Media: Video})
}

// Select is Parse for a stream of any media. Skipped names only what the choice did not rule out.
func Select(data []byte, choice Choice, options Options) (*Stream, error) {
	sections, err := mediaSections(data)
	if err != nil {
		return nil, err
	}
	r := &reading{options: options, namesOthers: choice.AnyMedia}
	found := true
	if choice.AnyMedia {
		choice.Media, found = defaultMedia(sections)
	}
	switch {
	case choice.Media < Video || choice.Media > Data:
		return nil, fmt.Errorf("%s is not one of Video, Audio and Data", choice.Media)
	case !found:
		r.receivable = fmt.Sprintf("%s, %s and %s can be received", mediaWords[Video].form, mediaWords[Audio].form, mediaWords[Data].form)
	case choice.AnyMedia:
		r.receivable = mediaWords[choice.Media].form + " can be received"
	default:
		r.receivable = fmt.Sprintf("%s fits media %s", mediaWords[choice.Media].form, choice.Media)
	}
	return r.read(sections, choice)
}

func mediaSections(data []byte) ([]*section, error) {
	if len(data) > textfile.MaxSize {
		return nil, textfile.ErrTooLarge
	}
	_, sections, err := split(textfile.Decode(data))
	if err == nil && len(sections) == 0 {
		err = errors.New("it has no m= line, so it describes no stream: use the sender's whole SDP")
	}
	return sections, err
}
