package detect_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/network/detect"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
)

// conditions are the ways in which a capture can be worse than its stream.
var conditions = map[string]func(t *testing.T, recipe sender.Recipe) []record{
	"clean":   func(t *testing.T, r sender.Recipe) []record { return generate(t, r) },
	"headers": func(t *testing.T, r sender.Recipe) []record { return snapped(generate(t, r), firstPixelsAt+8) },
	"rough": func(t *testing.T, r sender.Recipe) []record {
		r.Loss, r.Duplicate, r.Reorder, r.Pictures = 0.1, 0.1, 0.2, 24
		return snapped(edited(generate(t, r), func(_ int, r *record) { tag(r, 7) }), 96)
	},
}

func TestVideoFormats(t *testing.T) {
	for _, c := range []struct {
		format string
		size   int
		doubts string
	}{
		{"192x108p50", 200, ""}, {"192x108p60", 240, ""}, {"192x108p59.94", 240, ""}, {"200x90p23.98", 1260, ""}, {"200x90p24", 300, ""},
		{"192x108i59.94", 200, ""}, {"192x108i50", 700, ""}, {"192x108p119.88", 240, ""}, {"192x108p12.5", 240, ""},
		{"192x108psf25", 200, "interlace"}, {"192x108p25", 480, "width, sampling, depth"},
	} {
		for name, condition := range conditions {
			t.Run(fmt.Sprint(c.format, " ", name), func(t *testing.T) {
				stream := video(t, c.format, 1)
				s := only(t, condition(t, sender.Recipe{Stream: stream, PacketSize: c.size}))
				expect(t, s, stream.Format.String(), c.doubts)
				if s.Format != stream.Format || s.Refusal != "" || !slices.Contains(s.Guessed, "colorimetry") {
					t.Errorf("%+v", s)
				}
			})
		}
	}
}

func TestAudioFormats(t *testing.T) {
	for _, c := range []struct {
		encoding       st2110.Encoding
		rate, channels int
		packetTime     time.Duration
		words, doubts  string
	}{
		{st2110.L24, 48000, 1, time.Millisecond, "L24/48000/1", ""},
		{st2110.L16, 44100, 2, time.Millisecond, "L16/44100/2", ""},
		{st2110.L24, 96000, 8, 125 * time.Microsecond, "L24/96000/8", "encoding, channels"},
		{st2110.L16, 48000, 6, time.Millisecond, "L24/48000/4", "encoding, channels"},
		{st2110.L16, 48000, 8, time.Millisecond, "L16/48000/8", "encoding, channels"},
		{st2110.AM824, 48000, 6, time.Millisecond, "AM824/48000/6", "encoding, channels"},
	} {
		for name, condition := range conditions {
			t.Run(fmt.Sprint(c.encoding, c.rate, c.channels, name), func(t *testing.T) {
				s := only(t, condition(t, sender.Recipe{Stream: audio(c.encoding, c.rate, c.channels, 1), PacketTime: c.packetTime}))
				expect(t, s, c.words, c.doubts)
			})
		}
	}
}

func TestDataFormats(t *testing.T) {
	for format, want := range map[string][2]string{
		"1080i50": {"ancillary data i25", ""}, "1080i59.94": {"ancillary data i29.97", ""}, "720p59.94": {"ancillary data p59.94", "interlace"},
	} {
		for name, condition := range conditions {
			t.Run(format+name, func(t *testing.T) {
				expect(t, only(t, condition(t, sender.Recipe{Stream: data(t, format, 1)})), want[0], want[1])
			})
		}
	}
}

func TestSilenceIsAudio(t *testing.T) {
	for _, samples := range []int{4, 48} { // four samples have the length of an empty data packet
		var records []record
		for i := range 200 {
			records = append(records, record{rtpFrame(i, uint32(i*samples), false, make([]byte, 2*samples)), int64(i*samples) * 1e9 / 48000})
		}
		expect(t, only(t, records), "L16/48000/1", "")
	}
}

func TestASampleRateThatArrivalsDoNotShowIsAGuess(t *testing.T) {
	records := generate(t, sender.Recipe{Stream: audio(st2110.L24, 96000, 1, 1)})
	expect(t, only(t, edited(records, func(_ int, r *record) { r.at = 0 })), "L24/48000/1", "sample_rate")
	s := only(t, edited(records, func(_ int, r *record) { r.at = (r.at - start.UnixNano()) * 3 }))
	expect(t, s, "L24/32000/1", "")
	says(t, s.Refusal, "32000")
}

// jpegXS makes six pictures in RFC 9134's codestream mode. The fields of interlace share a timestamp.
func jpegXS(boxes bool, fields int) (records []record) {
	var first []byte
	if boxes {
		first = slices.Concat([]byte("\x00\x00\x00\x2ajpvs"), make([]byte, 34), []byte("\x00\x00\x00\x12colr"), make([]byte, 10))
	}
	first = append(first, 0xff, 0x10, 0xff, 0x50, 0, 4, 0, 0x80, 0xff, 0x12, 0, 26, 0, 0, 0, 0, 0, 0, 0, 0)
	first = binary.BigEndian.AppendUint32(first, uint32(1920<<16|1080/fields))
	noise := rand.NewChaCha8([32]byte{})
	const packets = 20
	for i := range 6 * packets {
		picture, counter := i/packets, i%packets
		header := 1<<31 | picture/fields<<22 | counter
		if fields == 2 {
			header |= (2 + picture%2) << 27
		}
		if counter == packets-1 {
			header |= 1 << 29
		}
		payload := make([]byte, 400)
		_, _ = noise.Read(payload) // it never fails
		binary.BigEndian.PutUint32(payload, uint32(header))
		if counter == 0 {
			copy(payload[4:], first)
		}
		records = append(records, record{rtpFrame(i, uint32(picture/fields*fields*1800), counter == packets-1, payload), int64(i) * 1e6})
	}
	return records
}

func TestJPEGXS(t *testing.T) {
	s := only(t, jpegXS(true, 1))
	expect(t, s, "JPEG XS 1920x1080p50", "")
	says(t, s.Refusal, "JPEG XS")
	expect(t, only(t, jpegXS(false, 2)), "JPEG XS 1920x1080i25", "")
	expect(t, only(t, snapped(jpegXS(true, 1), 128)), "JPEG XS p50", "")
	expect(t, only(t, snapped(jpegXS(true, 1), 64)), "JPEG XS p50", "media")
}

func TestWhatIsNotST2110IsNamedSo(t *testing.T) {
	noise := rand.NewChaCha8([32]byte{})
	pictures := generate(t, sender.Recipe{Stream: video(t, "192x108p50", 1)})
	for why, records := range map[string][]record{
		"payload type 96": edited(pictures, func(_ int, r *record) { _, _ = noise.Read(r.frame[payloadAt:]) }),
		"not RTP":         edited(pictures, func(_ int, r *record) { _, _ = noise.Read(r.frame[42:]) }),
		"snap length":     snapped(pictures, payloadAt),
		"fragments":       edited(pictures, func(_ int, r *record) { r.frame[20] = 0x20 }),
		"SSRC keeps":      edited(pictures, func(i int, r *record) { add32(r.frame, ssrcAt, i) })[:20],
		"too few":         pictures[:1],
	} {
		s := only(t, records)
		if s.Media != detect.Unknown || s.Words() != "" {
			t.Errorf("%+v", s)
		}
		says(t, s.Refusal, why)
	}
}

func TestVideoThatCannotBeReceivedSaysWhy(t *testing.T) {
	records := generate(t, sender.Recipe{Stream: video(t, "192x108i50", 1), PacketSize: 240})
	s := only(t, edited(records, func(_ int, r *record) { add16(r.frame, firstRowAt, 21+563*int(r.frame[firstRowAt]>>7)) }))
	expect(t, s, "192x108i25 YCbCr-4:2:2 10-bit", "")
	says(t, s.Refusal, "from 21")
	says(t, only(t, records[:50]).Refusal, "one timestamp")
}

func TestWhatWasNotSeenIsAGuess(t *testing.T) {
	records := generate(t, sender.Recipe{Stream: video(t, "192x108p50", 1), PacketSize: 240})
	noEnds := edited(records, func(i int, r *record) {
		if i%216 >= 200 {
			r.frame = nil
		}
	})
	expect(t, only(t, noEnds), "192x100p50 YCbCr-4:2:2 10-bit", "height")

	other := generate(t, sender.Recipe{Stream: video(t, "96x54p50", 1), PacketSize: 120})
	changing := only(t, slices.Concat(records, edited(other, func(_ int, r *record) {
		add16(r.frame, sequenceAt, len(records))
		add32(r.frame, stampAt, 8*1800)
	})))
	says(t, changing.Doubts(), "width, height")
	says(t, strings.Join(changing.Notes, " "), "format changes")
}

func TestDamagedHeadersDecideNothing(t *testing.T) {
	records := generate(t, sender.Recipe{Stream: video(t, "192x108p59.94", 1), PacketSize: 240, Pictures: 30})
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		damaged := edited(records, func(_ int, r *record) {
			if random.IntN(200) == 0 {
				r.frame[payloadAt+random.IntN(8)] = byte(random.Uint32())
			}
		})
		expect(t, only(t, damaged), "192x108p59.94 YCbCr-4:2:2 10-bit", "")
	}
}

// GStreamer sends 4:1:1 so, and FFmpeg 4:2:0.
func TestPixelsThatOtherFormatsShareAreAGuess(t *testing.T) {
	var records []record
	const halfRow, packets = 144, 2 * 108
	for i := range 3 * packets {
		payload := make([]byte, 8+halfRow)
		binary.BigEndian.PutUint16(payload[2:], halfRow)
		binary.BigEndian.PutUint16(payload[4:], uint16(i%packets/2))
		binary.BigEndian.PutUint16(payload[6:], uint16(i%2*96))
		records = append(records, record{rtpFrame(i, uint32(i/packets*1800), i%packets == packets-1, payload), int64(i) * 1e5})
	}
	s := only(t, records)
	expect(t, s, "192x108p50 KEY 12-bit", "sampling, depth")
	says(t, strings.Join(s.Notes, " "), "YCbCr-4:1:1 8-bit")
}

func TestRTCPIsListedOnlyWithoutItsStream(t *testing.T) {
	const portAt, senderReport = 36, 200
	pictures := generate(t, sender.Recipe{Stream: video(t, "192x108p50", 1)})
	for _, portStep := range []int{0, 1} {
		reports := edited(pictures[:2], func(_ int, r *record) {
			r.frame[sequenceAt-1] = senderReport
			add16(r.frame, portAt, portStep)
		})
		says(t, only(t, reports).Refusal, "RTCP")
		expect(t, only(t, slices.Concat(reports, pictures)), "192x108p50 YCbCr-4:2:2 10-bit", "")
	}
}
