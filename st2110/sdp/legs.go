package sdp

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
)

// legs returns a section's leg, or two where a=ssrc-group:DUP gives each source a copy.
func (s *section) legs(payloadType uint8) ([]Leg, error) {
	portText, count, _ := strings.Cut(strings.Fields(s.media.value)[1], "/")
	if count != "" && count != "1" {
		return nil, s.media.errorf("a range of ports: give one; %s", pairForm)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return nil, s.media.errorf("%s is not a UDP port from 1 to 65535", textfile.Excerpt(portText))
	}
	offset, err := s.clockOffset()
	if err != nil {
		return nil, err
	}
	connections := s.find("c")
	if len(connections) == 0 {
		return nil, s.media.errorf("the video has no address: add a line like c=IN IP4 239.1.1.1/64")
	}
	duplicated := slices.ContainsFunc(s.find("a=ssrc-group"), func(l line) bool { return duplicateGroup(l) != nil })
	if len(connections) > 1 && (!duplicated || len(connections) > 2) {
		return nil, connections[1].errorf("a second c= line for one stream: keep one; %s", pairForm)
	}
	var legs []Leg
	for _, connection := range connections {
		group, err := parseConnection(connection)
		if err != nil {
			return nil, err
		}
		sources, err := s.sources(group)
		if err != nil {
			return nil, err
		}
		legs = append(legs, Leg{netip.AddrPortFrom(group, uint16(port)), sources, payloadType, offset})
	}
	if duplicated && len(legs) == 1 {
		first, second := legs[0], legs[0]
		if len(first.Sources) != 2 {
			return nil, s.find("a=ssrc-group")[0].errorf("a=ssrc-group:DUP needs two sources in a=source-filter to tell its legs apart, and has %d; %s", len(first.Sources), pairForm)
		}
		first.Sources, second.Sources = first.Sources[:1:1], first.Sources[1:]
		legs = []Leg{first, second}
	}
	return legs, nil
}

func parseConnection(l line) (netip.Addr, error) {
	words := strings.Fields(l.value)
	if len(words) < 3 {
		return netip.Addr{}, l.errorf("write the address like c=IN IP4 239.1.1.1/64")
	}
	parts := strings.Split(words[2], "/") // the address, a TTL and a count of addresses
	if len(words) > 3 || len(parts) > 2 && parts[2] != "1" || strings.ContainsAny(words[2], ",;") {
		return netip.Addr{}, l.errorf("write one address, like c=IN IP4 239.1.1.1/64; %s", pairForm)
	}
	return parseAddress(l, parts[0])
}

func parseAddress(l line, text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	switch {
	case err != nil:
		return address, l.errorf("%s is not an IPv4 address like 239.1.1.1", textfile.Excerpt(text))
	case !address.Is4():
		return address, l.errorf("%s is an IPv6 address, and only IPv4 can be received", textfile.Excerpt(text))
	case address.IsUnspecified():
		return address, l.errorf("0.0.0.0 is no address: write the one that the stream uses")
	}
	return address, nil
}

// sources reads the a=source-filter lines that concern group.
func (s *section) sources(group netip.Addr) ([]netip.Addr, error) {
	var sources []netip.Addr
	for _, l := range s.find("a=source-filter") {
		words := strings.Fields(l.value)
		if len(words) < 5 {
			return nil, l.errorf("write the filter like a=source-filter: incl IN IP4 GROUP SOURCE")
		}
		if !concerns(l, group) {
			continue
		}
		if !strings.EqualFold(words[0], "incl") {
			return nil, l.errorf("only \"incl\" source filters are supported: name the source to accept")
		}
		for _, word := range words[4:] {
			source, err := parseAddress(l, word)
			if err != nil {
				return nil, err
			}
			if source.IsMulticast() {
				return nil, l.errorf("the source %s is a multicast group: name the sender's own address; %s", source, pairForm)
			}
			if !slices.Contains(sources, source) {
				sources = append(sources, source)
			}
			if len(sources) > maxSources {
				return nil, l.errorf("more than %d sources", maxSources)
			}
		}
	}
	// To ignore a mistyped filter would be to accept every sender.
	if own := s.lines["a=source-filter"]; len(own) > 0 && len(sources) == 0 {
		return nil, own[0].errorf("a=source-filter is for another address than the stream's, %s: correct one of them", group)
	}
	return sources, nil
}

func concerns(filter line, group netip.Addr) bool {
	destination, _, _ := strings.Cut(strings.Fields(filter.value)[3], "/")
	return destination == "*" || destination == group.String()
}

func (s *section) clockOffset() (uint32, error) {
	for _, l := range s.find("a=mediaclk") {
		for word := range strings.FieldsSeq(strings.ToLower(l.value)) {
			if text, ok := strings.CutPrefix(word, "direct="); ok {
				offset, err := strconv.ParseUint(text, 10, 64)
				if err != nil {
					return 0, l.errorf("the mediaclk offset %s is not a whole number", textfile.Excerpt(text))
				}
				return uint32(offset), nil
			}
		}
	}
	return 0, nil
}
