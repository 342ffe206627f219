package sdp

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
)

func (s *section) port() (uint16, error) {
	text, count, _ := strings.Cut(strings.Fields(s.media.value)[1], "/")
	if count != "" && count != "1" {
		return 0, s.media.errorf("a range of ports: give one; %s", pairForm)
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, s.media.errorf("%s is not a UDP port from 1 to 65535", textfile.Excerpt(text))
	}
	return uint16(port), nil
}

// takeLegs adds a section's leg, or two where a=ssrc-group:DUP gives each address or source a copy.
func (r *reading) takeLegs(s *section, payloadType uint8) error {
	port, err := s.port()
	if err != nil {
		return err
	}
	offset, err := s.clockOffset()
	if err != nil {
		return err
	}
	connections := s.find("c")
	if len(connections) == 0 {
		return s.media.errorf("the %s has no address: add a line like c=IN IP4 239.1.1.1/64", r.Media)
	}
	duplicated := slices.ContainsFunc(s.find("a=ssrc-group"), func(l line) bool { return duplicateGroup(l) != nil })
	if len(connections) > 1 && (!duplicated || len(connections) > maxLegs) {
		return connections[1].errorf("a second c= line for one stream: keep one; %s", pairForm)
	}
	bySource := duplicated && len(connections) == 1
	for _, connection := range connections {
		if why := s.whyNowhere(connection); why != "" {
			r.miss(why)
			continue
		}
		group, err := parseConnection(connection)
		if err != nil {
			return err
		}
		sources, err := s.sources(group, bySource)
		if err != nil {
			return err
		}
		leg := Leg{netip.AddrPortFrom(group, port), sources, payloadType, offset}
		if bySource {
			return r.takeEachSource(s, leg)
		}
		r.Legs = append(r.Legs, leg)
	}
	return nil
}

func (r *reading) takeEachSource(s *section, both Leg) error {
	group := s.find("a=ssrc-group")[0]
	if len(both.Sources) != maxLegs {
		return group.errorf("a=ssrc-group:DUP needs two sources in a=source-filter to tell its legs apart, and has %d; %s", len(both.Sources), pairForm)
	}
	for _, source := range both.Sources {
		if source.IsUnspecified() {
			r.miss(fmt.Sprintf("source 0.0.0.0 in the a=ssrc-group of line %d", group.number))
			continue
		}
		leg := both
		leg.Sources = []netip.Addr{source}
		r.Legs = append(r.Legs, leg)
	}
	return nil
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
	address, err := parseAddress(l, parts[0])
	if err == nil && address.IsUnspecified() {
		err = l.errorf("0.0.0.0 is no address: write the one that the stream uses")
	}
	return address, err
}

func parseAddress(l line, text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	switch {
	case err != nil:
		return address, l.errorf("%s is not an IPv4 address like 239.1.1.1", textfile.Excerpt(text))
	case !address.Is4():
		return address, l.errorf("%s is an IPv6 address, and only IPv4 can be received", textfile.Excerpt(text))
	}
	return address, nil
}

// sources reads the a=source-filter lines that concern group. 0.0.0.0 may stand only for a leg.
func (s *section) sources(group netip.Addr, eachIsALeg bool) ([]netip.Addr, error) {
	var sources []netip.Addr
	for _, l := range s.find("a=source-filter") {
		words := strings.Fields(l.value)
		if len(words) < 5 {
			return nil, l.errorf("write the filter like a=source-filter: incl IN IP4 GROUP SOURCE")
		}
		if !concerns(l, group.String()) {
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
			if source.IsUnspecified() && !eachIsALeg {
				return nil, l.errorf("0.0.0.0 is no source: write the sender's own address")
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

func concerns(filter line, group string) bool {
	destination, _, _ := strings.Cut(strings.Fields(filter.value)[3], "/")
	return destination == "*" || destination == group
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
