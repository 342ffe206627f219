package sdp

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
)

// noPrivacy is how IPMX says that a sender which can encrypt does not.
var noPrivacy = regexp.MustCompile(`(?i)\bprotocol\s*=\s*NULL\b`)

// warnOfContent names what may make the packets differ from the stream that was understood.
func (r *reading) warnOfContent() {
	if len(r.taken[0].find("a=ts-refclk")) == 0 {
		r.warn("the clock is not stated (no a=ts-refclk), so the sender may not follow PTP")
	}
	content := [...]string{Video: "picture", Audio: "sound", Data: "data"}[r.Media]
	for _, s := range r.taken {
		if len(s.find("a=hkep")) > 0 {
			r.warn("a=hkep says that the " + content + " may be HDCP-encrypted; it is stored as it arrives")
		}
		if sign := s.signOfEncryption(); sign != "" {
			r.warn(sign + " says that the stream is encrypted; it is stored as it arrives, so the " + content + " will be noise: turn encryption off at the sender")
		}
		taken, _ := s.payload(r.Media)
		if others := s.otherPayloadTypes(taken.number); others != "" {
			r.warn(fmt.Sprintf("the %s also offers payload type %s, and only %s is received: keep the one that the sender uses", r.Media, others, taken.number))
		}
	}
}

func (s *section) signOfEncryption() string {
	if slices.ContainsFunc(s.find("a=privacy"), func(l line) bool { return !noPrivacy.MatchString(l.value) }) {
		return "a=privacy"
	}
	for _, kind := range []string{"a=crypto", "a=key-mgmt"} {
		if len(s.find(kind)) > 0 {
			return kind
		}
	}
	return ""
}

// otherPayloadTypes lists those of the m= line and the a=rtpmap lines that are not received.
func (s *section) otherPayloadTypes(taken string) string {
	const mostNamed = 8
	offered := strings.Fields(s.media.value)[3:]
	for _, l := range s.lines["a=rtpmap"] {
		number, _ := firstWord(l.value)
		offered = append(offered, number)
	}
	var others []string
	for _, number := range offered {
		name := strings.Trim(textfile.Excerpt(number), `"`)
		if number != taken && len(others) < mostNamed && !slices.Contains(others, name) {
			others = append(others, name)
		}
	}
	return strings.Join(others, ", ")
}
