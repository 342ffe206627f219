package sdp

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// A sender with one network in use often still writes both legs. It switches one off with
// port 0, with 0.0.0.0 for an address, or with a=inactive.

func isZero(text string) bool {
	text, _, _ = strings.Cut(text, "/")
	address, err := netip.ParseAddr(text)
	return err == nil && address.IsUnspecified()
}

func zeroConnection(l line) bool {
	words := strings.Fields(l.value)
	return len(words) >= 3 && isZero(words[2])
}

// zeroSources reports whether the filters for a c= line name no source but 0.0.0.0.
func (s *section) zeroSources(connection line) bool {
	words := strings.Fields(connection.value)
	if len(words) < 3 {
		return false
	}
	group, _, _ := strings.Cut(words[2], "/")
	var sources []string
	for _, filter := range s.find("a=source-filter") {
		if words := strings.Fields(filter.value); len(words) >= 5 && concerns(filter, group) {
			sources = append(sources, words[4:]...)
		}
	}
	if own := s.lines["a=source-filter"]; len(sources) == 0 && len(own) == 1 {
		words := strings.Fields(own[0].value)
		return len(words) == 5 && isZero(words[3]) && isZero(words[4])
	}
	return len(sources) > 0 && !slices.ContainsFunc(sources, func(source string) bool { return !isZero(source) })
}

// whyNowhere says why a c= line leads to no stream, or is empty.
func (s *section) whyNowhere(connection line) string {
	switch {
	case zeroConnection(connection):
		return fmt.Sprintf("address 0.0.0.0 at line %d", connection.number)
	case s.zeroSources(connection):
		// To take that for "any source" could put another sender's pictures on air.
		return fmt.Sprintf("source 0.0.0.0 for the address at line %d", connection.number)
	}
	return ""
}

// whyZeroed says why a section has nothing that could be joined, or is empty.
func (s *section) whyZeroed() (why string) {
	if words := strings.Fields(s.media.value); len(words) > 1 && words[1] == "0" {
		return fmt.Sprintf("port 0 at line %d", s.media.number)
	}
	connections := s.find("c")
	for _, connection := range connections[:min(len(connections), maxLegs)] {
		if why = s.whyNowhere(connection); why == "" {
			break
		}
	}
	return why
}

// whyInactive names the a=inactive that holds for a section, or is empty.
func (s *section) whyInactive() string {
	inactive := s.lines["a=inactive"]
	hasOwnDirection := len(s.lines["a=sendonly"])+len(s.lines["a=recvonly"])+len(s.lines["a=sendrecv"]) > 0
	if !hasOwnDirection {
		inactive = s.find("a=inactive")
	}
	if len(inactive) == 0 {
		return ""
	}
	return fmt.Sprintf("a=inactive at line %d", inactive[0].number)
}
