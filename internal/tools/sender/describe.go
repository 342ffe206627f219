package sender

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"time"

	"github.com/ingestd/ingestd/internal/spelling"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// ParseFormat reads a video format such as "1080p59.94".
func ParseFormat(text string) (st2110.Format, error) { return spelling.Video(text) }

// Describe returns stream number n in a format, with addresses that are set aside for documentation.
// Streams need different numbers, whatever their media.
func Describe(format st2110.Format, n, legs int) *sdp.Stream {
	return &sdp.Stream{Format: format, Legs: describeLegs(n, legs, 96), Clocks: traceable(), Shape: sdp.Shape{Type: "2110TPN"}}
}

// DescribeAudio is Describe for audio.
func DescribeAudio(format st2110.AudioFormat, n, legs int) *sdp.Stream {
	return &sdp.Stream{Media: sdp.Audio, Audio: format, Legs: describeLegs(n, legs, 97), Clocks: traceable()}
}

// DescribeData is Describe for the ancillary data of a video format.
func DescribeData(video st2110.Format, n, legs int) *sdp.Stream {
	format := st2110.Format{Rate: video.Rate, Scan: video.Scan}
	return &sdp.Stream{Media: sdp.Data, Format: format, Legs: describeLegs(n, legs, 100), Clocks: traceable()}
}

func traceable() []sdp.ReferenceClock {
	return []sdp.ReferenceClock{{Text: "ptp=IEEE1588-2008:traceable", PTP: true, Traceable: true, Domain: -1}}
}

func describeLegs(n, count int, payloadType uint8) (legs []sdp.Leg) {
	for i := range byte(count) {
		legs = append(legs, sdp.Leg{
			Destination: netip.AddrPortFrom(netip.AddrFrom4([4]byte{233, 252, 0, byte(1+n%120*2) + i}), uint16(5004+n/120*2)),
			Sources:     []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, 1 + i})},
			PayloadType: payloadType,
		})
	}
	return legs
}

// SDP writes one description of the streams. That of data alone cannot say that it is interlaced.
func SDP(streams ...*sdp.Stream) []byte { return describeAll(streams, 0) }

func describeAll(streams []*sdp.Stream, packetTime time.Duration) []byte {
	session := fmt.Appendf(nil, "v=0\no=- 1 1 IN IP4 %s\ns=ingestd test pattern\nt=0 0\n", streams[0].Legs[0].Sources[0])
	var sections []byte
	for n, stream := range streams {
		if len(stream.Legs) == 2 {
			session = fmt.Appendf(session, "a=group:DUP leg%d leg%d\n", 2*n+1, 2*n+2)
		}
		kind := "video"
		if stream.Media == sdp.Audio {
			kind = "audio"
		}
		for i, l := range stream.Legs {
			sections = fmt.Appendf(sections, "m=%s %d RTP/AVP %d\nc=IN IP4 %s/64\na=source-filter: incl IN IP4 %[4]s %s\n",
				kind, l.Destination.Port(), l.PayloadType, l.Destination.Addr(), l.Sources[0])
			sections = append(sections, describeFormat(stream, l.PayloadType, packetTime)...)
			sections = fmt.Appendf(sections, "a=ts-refclk:ptp=IEEE1588-2008:traceable\na=mediaclk:direct=%d\na=mid:leg%d\n", l.ClockOffset, 2*n+i+1)
		}
	}
	return append(session, sections...)
}

func describeFormat(stream *sdp.Stream, payloadType uint8, packetTime time.Duration) string {
	f := stream.Format
	rate := strings.TrimSuffix(f.Rate.String(), "/1")
	switch stream.Media {
	case sdp.Audio:
		microseconds := math.Round(1e6 * float64(PacketSamples(stream.Audio, packetTime)) / float64(stream.Audio.SampleRate))
		text := fmt.Sprintf("a=rtpmap:%d %s\na=ptime:%g\n", payloadType, stream.Audio, microseconds/1000)
		if stream.ChannelOrder != "" {
			text += fmt.Sprintf("a=fmtp:%d channel-order=%s\n", payloadType, stream.ChannelOrder)
		}
		return text
	case sdp.Data:
		return fmt.Sprintf("a=rtpmap:%d smpte291/90000\na=fmtp:%[1]d DID_SDID={0x60,0x60}; DID_SDID={0x41,0x05}; exactframerate=%s; SSN=ST2110-40:2018\n",
			payloadType, rate)
	default:
		scan := map[st2110.Scan]string{st2110.Interlaced: " interlace;", st2110.Segmented: " interlace; segmented;"}[f.Scan]
		return fmt.Sprintf("a=rtpmap:%d raw/90000\na=fmtp:%[1]d sampling=%s; width=%d; height=%d; exactframerate=%s; depth=%d;%s "+
			"TCS=%s; colorimetry=%s; PM=2110GPM; SSN=ST2110-20:2017; %s\n",
			payloadType, f.Sampling, f.Width, f.Height, rate, f.Depth, scan, f.Transfer, f.Colorimetry, describeShape(stream.Shape))
	}
}

// describeShape promises the least where the shape has no type, since TP is required.
func describeShape(shape sdp.Shape) string {
	text := "TP=" + cmp.Or(shape.Type, "2110TPW")
	if shape.HasReadOffset {
		text += fmt.Sprintf("; TROFF=%g", float64(shape.ReadOffset)/float64(time.Microsecond))
	}
	if shape.Cmax != 0 {
		text += fmt.Sprintf("; CMAX=%d", shape.Cmax)
	}
	if shape.MaxUDP != 0 {
		text += fmt.Sprintf("; MAXUDP=%d", shape.MaxUDP)
	}
	return text
}
