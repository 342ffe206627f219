package sdp

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
)

// A sender with one network in use often still writes both legs. It switches one off with
// port 0, with 0.0.0.0 for an address, or with a=inactive.

func isZero(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.IsUnspecified()
}

// addressOf is the address of a c= line, unchecked.
func addressOf(connection line) string {
	_, rest := firstWord(connection.value)
	_, rest = firstWord(rest)
	word, _ := firstWord(rest)
	address, _, _ := strings.Cut(word, "/")
	return address
}

// filterKind says which sources the filters for one address name.
type filterKind uint8

const (
	namesZero filterKind = 1 << iota
	namesSender
)

func indexFilters(filters []line) map[string]filterKind {
	index := map[string]filterKind{}
	for _, filter := range filters {
		words := strings.Fields(filter.value)
		if len(words) < 5 {
			continue
		}
		destination, _, _ := strings.Cut(words[3], "/")
		for _, source := range words[4:] {
			if isZero(source) {
				index[destination] |= namesZero
			} else {
				index[destination] |= namesSender
			}
		}
	}
	return index
}

// zeroSources reports whether the filters for a c= line name no source but 0.0.0.0.
func (s *section) zeroSources(connection line) bool {
	group := addressOf(connection)
	if len(s.filters) == 0 {
		return s.session.filters[group]|s.session.filters["*"] == namesZero
	}
	return cmp.Or(s.filters[group]|s.filters["*"], s.filters["0.0.0.0"]) == namesZero
}

// whyNowhere says why a c= line leads to no stream, or is empty.
func (s *section) whyNowhere(connection line) string {
	switch {
	case isZero(addressOf(connection)):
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
