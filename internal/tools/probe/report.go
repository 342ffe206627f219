package probe

import (
	"fmt"
	"math"
	"time"

	"github.com/ingestd/ingestd/internal/network/detect"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/st2110"
)

// Report is what a probe found.
type Report struct {
	// Streams has one for each leg, in the order of their addresses.
	Streams []*Stream `json:"streams"`
	// Frames counts all that were read, and NotUDP those that are in no stream since they are not IPv4 UDP.
	Frames   uint64   `json:"frames"`
	NotUDP   uint64   `json:"not_udp"`
	Warnings []string `json:"warnings"`
}

// Stream is one sender's packets to one address. The parts that its media lacks are left out.
type Stream struct {
	Group       string   `json:"group"`
	Port        uint16   `json:"port"`
	Source      string   `json:"source"`
	VLANs       []uint16 `json:"vlans,omitempty"`
	SSRC        *uint32  `json:"ssrc,omitempty"`
	PayloadType *uint8   `json:"payload_type,omitempty"`
	Media       string   `json:"media"`
	Format      string   `json:"format,omitempty"`

	Width     int    `json:"width,omitempty"`
	Height    int    `json:"height,omitempty"`
	Rate      string `json:"rate,omitempty"`
	Interlace *bool  `json:"interlace,omitempty"`
	Segmented *bool  `json:"segmented,omitempty"`
	Sampling  string `json:"sampling,omitempty"`
	Depth     int    `json:"depth,omitempty"`

	Encoding     st2110.Encoding `json:"encoding,omitempty"`
	SampleRate   int             `json:"sample_rate,omitempty"`
	Channels     int             `json:"channels,omitempty"`
	PacketTimeMS float64         `json:"packet_time_ms,omitempty"`

	Packets    uint64  `json:"packets"`
	Lost       uint64  `json:"lost"`
	Duplicates uint64  `json:"duplicates"`
	Reordered  uint64  `json:"reordered"`
	Truncated  uint64  `json:"truncated"`
	Seconds    float64 `json:"seconds"`

	// Pair is a number that the two legs of an ST 2022-7 pair share.
	Pair    int      `json:"pair,omitempty"`
	Guessed []string `json:"guessed"`
	Notes   []string `json:"notes"`
	// NotReceivable is why the stream gets no SDP.
	NotReceivable string         `json:"not_receivable,omitempty"`
	SDP           string         `json:"sdp,omitempty"`
	Timing        *status.Timing `json:"timing,omitempty"`

	found detect.Stream
}

// Address is like "239.1.1.1:5004 from 192.0.2.1".
func (s *Stream) Address() string { return fmt.Sprintf("%s:%d from %s", s.Group, s.Port, s.Source) }

// Doubts names the parts of Format that are guessed, or is empty.
func (s *Stream) Doubts() string { return s.found.Doubts() }

func newReport(detector *detect.Detector) *Report {
	report := &Report{Streams: []*Stream{}, Frames: detector.Frames, NotUDP: detector.NotUDP, Warnings: []string{}}
	for _, found := range detector.Streams() {
		report.Streams = append(report.Streams, describe(found))
	}
	return report
}

func describe(found detect.Stream) *Stream {
	s := &Stream{
		Group: found.Destination().Addr().String(), Port: found.Destination().Port(), Source: found.Source().String(), VLANs: found.VLANs,
		Media: string(found.Media), Format: found.Words(),
		Packets: found.Packets, Lost: found.Lost, Duplicates: found.Duplicates, Reordered: found.Reordered, Truncated: found.Cut,
		Seconds: time.Duration(max(found.LastAt-found.FirstAt, 0)).Round(time.Microsecond).Seconds(),
		Pair:    found.Pair, Guessed: append([]string{}, found.Guessed...), Notes: append([]string{}, found.Notes...),
		NotReceivable: found.Refusal, found: found,
	}
	if found.RTP {
		s.SSRC = new(found.SSRC)
		s.PayloadType = new(found.PayloadType)
	}
	switch found.Media {
	case detect.Audio:
		s.Encoding = found.Audio.Encoding
		s.SampleRate = found.Audio.SampleRate
		s.Channels = found.Audio.Channels
		s.PacketTimeMS = math.Round(1e6*float64(found.PacketSamples)/float64(s.SampleRate)) / 1000
	case detect.Video, detect.Data, detect.Compressed:
		s.describePictures(found.Format)
	case detect.Unknown:
	}
	return s
}

func (s *Stream) describePictures(format st2110.Format) {
	s.Width = format.Width
	s.Height = format.Height
	s.Sampling = format.Sampling
	s.Depth = format.Depth
	s.Interlace = new(format.Scan == st2110.Interlaced)
	s.Segmented = new(format.Scan == st2110.Segmented)
	if format.Rate != (st2110.Rate{}) {
		s.Rate = format.Rate.String()
	}
}

// Sources lists the streams as one would receive them: each by itself, or with the other leg of its pair.
func (r *Report) Sources() (sources [][]*Stream) {
	places := map[int]int{}
	for _, s := range r.Streams {
		if place, known := places[s.Pair]; known && s.Pair != 0 {
			sources[place] = append(sources[place], s)
			continue
		}
		places[s.Pair] = len(sources)
		sources = append(sources, []*Stream{s})
	}
	return sources
}
