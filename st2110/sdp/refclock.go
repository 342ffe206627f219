package sdp

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
)

const (
	maxClocks      = 8
	maxClockText   = 100
	identityLength = 8
)

// ReferenceClock is what one a=ts-refclk line names (RFC 7273).
type ReferenceClock struct {
	// Text is the line's value, made printable, like "localmac=40-a3-6b-a0-2b-d2".
	Text string
	// PTP is false for any other clock. If it is true, the other fields may still be empty: the line could not be read.
	PTP bool
	// Traceable accepts any grandmaster whose time is traceable.
	Traceable bool
	// Grandmaster is like "08-00-11-FF-FE-21-E1-B0", however the line spells it, or is empty.
	Grandmaster string
	// Domain is -1 if the line names none.
	Domain int
}

// takeClocks adds a section's clocks to those of the other leg.
func (r *reading) takeClocks(s *section) {
	for _, l := range s.find("a=ts-refclk") {
		if len(r.Clocks) == maxClocks {
			return
		}
		if clock := parseClock(l.value); !slices.Contains(r.Clocks, clock) {
			r.Clocks = append(r.Clocks, clock)
		}
	}
}

func parseClock(text string) ReferenceClock {
	text = strings.ToValidUTF8(text[:min(len(text), maxClockText)], "")
	clock := ReferenceClock{Text: textfile.Printable(text), Domain: -1}
	kind, value, _ := strings.Cut(strings.ToLower(text), "=")
	clock.PTP = strings.TrimSpace(kind) == "ptp"
	if !clock.PTP {
		return clock
	}
	if strings.HasSuffix(value, "traceable") {
		clock.Traceable = true
		return clock
	}
	_, server, _ := strings.Cut(value, ":") // after the version
	identity, rest := cutIdentity(server)
	if identity == nil || rest != "" && rest[0] != ':' {
		return clock
	}
	clock.Grandmaster = strings.ReplaceAll(fmt.Sprintf("% X", identity), " ", "-")
	number := strings.TrimPrefix(strings.Trim(rest, ": "), "domain-nmbr=")
	if domain, err := strconv.ParseUint(number, 10, 8); err == nil {
		clock.Domain = int(domain)
	}
	return clock
}

// cutIdentity reads an EUI-64 with any of the separators that devices and ptp4l write.
func cutIdentity(text string) (identity []byte, rest string) {
	for range identityLength {
		text = strings.TrimLeft(text, "-:. ")
		octet, err := hex.DecodeString(text[:min(len(text), 2)])
		if err != nil || len(octet) == 0 {
			return nil, ""
		}
		identity = append(identity, octet[0])
		text = text[2:]
	}
	return identity, strings.TrimSpace(text)
}
