package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ingestd/ingestd/internal/network/detect"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

// Beyond what an ordinary MTU carries, a sender must say that it uses ST 2110-10's extended size.
const longestOrdinary, extendedUDPSize = 1472, 8960

// describeSDP states only what the packets show, and what it names as guessed. So it has no ts-refclk, mediaclk or TP.
func describeSDP(legs []*Stream) string {
	var text strings.Builder
	first := legs[0]
	fmt.Fprintf(&text, "v=0\no=- 1 1 IN IP4 %s\ns=%s at %s\n", first.Source, first.Format, first.found.Destination())
	fmt.Fprintf(&text, "i=Written by ingestd probe. Guessed or left out, since packets cannot show them: %s\n", strings.Join(first.Guessed, ", "))
	text.WriteString("t=0 0\n")
	if len(legs) == 2 {
		text.WriteString("a=group:DUP leg1 leg2\n")
	}
	for i, leg := range legs {
		kind := "video"
		if leg.found.Media == detect.Audio {
			kind = "audio"
		}
		timeToLive := ""
		if leg.found.Destination().Addr().IsMulticast() {
			timeToLive = "/64"
		}
		fmt.Fprintf(&text, "m=%s %d RTP/AVP %d\nc=IN IP4 %s%s\n", kind, leg.Port, *leg.PayloadType, leg.Group, timeToLive)
		if !leg.found.Source().IsUnspecified() {
			fmt.Fprintf(&text, "a=source-filter: incl IN IP4 %s %s\n", leg.Group, leg.Source)
		}
		text.WriteString(describeFormat(leg))
		if len(legs) == 2 {
			fmt.Fprintf(&text, "a=mid:leg%d\n", i+1)
		}
	}
	return text.String()
}

func describeFormat(leg *Stream) string {
	payloadType := *leg.PayloadType
	format := leg.found.Format
	timing := "exactframerate=" + strings.TrimSuffix(leg.Rate, "/1") +
		map[st2110.Scan]string{st2110.Interlaced: "; interlace", st2110.Segmented: "; interlace; segmented"}[format.Scan]
	switch leg.found.Media {
	case detect.Audio:
		text := fmt.Sprintf("a=rtpmap:%d %s\n", payloadType, leg.found.Audio)
		if leg.PacketTimeMS != 0 {
			text += fmt.Sprintf("a=ptime:%g\n", leg.PacketTimeMS)
		}
		return text
	case detect.Data:
		return fmt.Sprintf("a=rtpmap:%d smpte291/90000\na=fmtp:%[1]d %s\n", payloadType, timing)
	}
	size := ""
	if leg.found.Longest > longestOrdinary {
		size = fmt.Sprintf("; MAXUDP=%d", extendedUDPSize)
	}
	return fmt.Sprintf("a=rtpmap:%d raw/90000\na=fmtp:%[1]d sampling=%s; width=%d; height=%d; depth=%d; %s; TCS=%s; colorimetry=%s; PM=2110GPM; SSN=ST2110-20:2017%s\n",
		payloadType, format.Sampling, format.Width, format.Height, format.Depth, timing, format.Transfer, format.Colorimetry, size)
}

// WriteSDPs writes one for each stream or pair that can be received.
// It changes no file that is there, since someone may have corrected its guesses.
func (r *Report) WriteSDPs(dir string) (err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("cannot make the directory %s for the SDPs: %w", dir, textfile.Cause(err))
	}
	// A sender that restarts with a new SSRC is a new stream, which the same SDP receives.
	written := map[string]string{}
	for _, legs := range r.Sources() {
		first := legs[0]
		if first.NotReceivable != "" {
			continue
		}
		var identity string
		for _, leg := range legs {
			identity += fmt.Sprintln(leg.Address(), *leg.PayloadType, leg.Format)
		}
		if written[identity] == "" {
			stem := filepath.Join(dir, fmt.Sprintf("%s-%s-%d", first.Media, first.Group, first.Port))
			written[identity], err = writeNew(stem, describeSDP(legs))
			if err != nil {
				return err
			}
		}
		for _, leg := range legs {
			leg.SDP = written[identity]
		}
	}
	return nil
}

// writeNew takes the first name from STEM.sdp, STEM-2.sdp and so on that is free, or already has the text.
func writeNew(stem, text string) (string, error) {
	for number := 1; ; number++ {
		path := stem + ".sdp"
		if number > 1 {
			path = fmt.Sprintf("%s-%d.sdp", stem, number)
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			if old, _ := textfile.Read(path); string(old) == text {
				return path, nil
			}
			continue
		}
		if err == nil {
			_, err = file.WriteString(text)
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			return "", fmt.Errorf("cannot write %s: %w", path, textfile.Cause(err))
		}
		return path, nil
	}
}
