// Package spelling reads formats and colours as people write them, in flags, configs and SDP files.
package spelling

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

// Video reads a 4:2:2 10-bit format such as "1080p59.94", "1080i50", "1080psf25" or "640x360p25".
// As is usual, the number after an "i" counts fields if it is above 30.
func Video(text string) (st2110.Format, error) {
	format := st2110.Format{Sampling: "YCbCr-4:2:2", Depth: 10, Colorimetry: "BT709", Transfer: "SDR", Range: "NARROW"}
	wrong := fmt.Errorf("%s is not a format like 1080p59.94, 1080i50 or 640x360p25", textfile.Excerpt(text))
	text = strings.ToLower(text)
	at := strings.IndexAny(text, "pi")
	if at < 0 {
		return format, wrong
	}
	size, rate := text[:at], text[at+1:]
	width, height, hasWidth := strings.Cut(size, "x")
	if !hasWidth {
		height = size
	}
	var err error
	if format.Height, err = strconv.Atoi(height); err != nil {
		return format, wrong
	}
	if format.Width = format.Height * 8 / 9 * 2; hasWidth {
		if format.Width, err = strconv.Atoi(width); err != nil {
			return format, wrong
		}
	}
	rate, segmented := strings.CutPrefix(rate, "sf")
	if format.Rate, err = st2110.ParseRate(rate); err != nil {
		return format, wrong
	}
	if segmented {
		format.Scan = st2110.Segmented
	} else if text[at] == 'i' {
		format.Scan = st2110.Interlaced
		if format.Rate.Num > 30*format.Rate.Den {
			format.Rate, _ = st2110.ParseRate(fmt.Sprintf("%d/%d", format.Rate.Num, 2*format.Rate.Den)) // half of a valid rate above 30
		}
	}
	_, err = format.Raster()
	return format, err
}

// IsAudio tells the spelling of an audio format from that of video, where a "/" comes only after the scan.
func IsAudio(text string) bool {
	return strings.Contains(text, "/") && !strings.ContainsAny(text, "piPI")
}

// Audio reads a sample rate and a count of channels, such as "48000/8". The encoding is L24.
func Audio(text string) (st2110.AudioFormat, error) {
	rate, count, _ := strings.Cut(text, "/")
	sampleRate, rateErr := strconv.Atoi(strings.TrimSpace(rate))
	channels, channelsErr := strconv.Atoi(strings.TrimSpace(count))
	if rateErr != nil || channelsErr != nil {
		return st2110.AudioFormat{}, fmt.Errorf("%s is not a sample rate and a count of channels, like 48000/8", textfile.Excerpt(text))
	}
	format := st2110.AudioFormat{Encoding: st2110.L24, SampleRate: sampleRate, Channels: channels}
	return format, format.Check()
}

// Timing is the scan and the frame rate, as a format's String has them: "p50", "i29.97".
func Timing(format st2110.Format) string {
	text := st2110.Format{Rate: format.Rate, Scan: format.Scan}.String()
	return strings.TrimPrefix(strings.Fields(text)[0], "0x0")
}
