package sdp

import (
	"fmt"
	"slices"
)

// Choice says which of an SDP's streams to read.
type Choice struct {
	Media Media
	// AnyMedia replaces Media: with video if the SDP has raw video, and else with that of its first section that can be received.
	AnyMedia bool
	// Section counts the streams of that media from 1, and an ST 2022-7 pair is one stream.
	// With 0, it is the first that can be received. Only video passes over one that is switched off.
	Section int
	// OrOnly takes the stream whatever Section says, if it is the only one of its media.
	OrOnly bool
}

// defaultMedia prefers a section that is switched on, then one that is off, and last one with a fault to name.
func defaultMedia(sections []*section) (_ Media, found bool) {
	if slices.ContainsFunc(sections, func(s *section) bool { return s.means(Video) }) {
		return Video, true
	}
	isOn := func(s *section, media Media) bool { return s.carries(media) && s.whyZeroed() == "" }
	for _, fits := range []func(*section, Media) bool{isOn, (*section).carries, (*section).means} {
		for _, s := range sections {
			for _, media := range []Media{Audio, Data} {
				if fits(s, media) {
					return media, true
				}
			}
		}
	}
	return Video, false
}

// withTwins returns a section among the other sections of its pair.
func withTwins(first *section, sections []*section, media Media) (members []*section) {
	for _, s := range sections {
		// A leg that is switched off may have lost its a=rtpmap.
		if s == first || pairs(first, s) && (s.carries(media) || s.whyZeroed() != "" || s.whyInactive() != "") {
			members = append(members, s)
		}
	}
	return members
}

// firstStream returns the sections of the first stream of a media that can be joined.
func firstStream(sections []*section, media Media) []*section {
	at := slices.IndexFunc(sections, func(s *section) bool { return s.carries(media) && s.whyZeroed() == "" })
	if at < 0 {
		return nil
	}
	members := withTwins(sections[at], sections, media)
	// With one leg off, a sender may drop the group line too. The other leg is still the second.
	if len(members) == 1 && at > 0 && sections[at-1].carries(media) && !sections[at-1].isGrouped() {
		return sections[at-1 : at+1]
	}
	return members
}

// streams lists the sections of each stream of a media. Those that cannot be received count too,
// so that a sender which switches one stream off does not give its number to the next.
func streams(sections []*section, media Media) (all [][]*section) {
	for _, s := range sections {
		if !s.means(media) {
			continue
		}
		twin := slices.IndexFunc(all, func(stream []*section) bool { return pairs(stream[0], s) })
		if twin < 0 {
			all = append(all, []*section{s})
		} else {
			all[twin] = append(all[twin], s)
		}
	}
	return all
}

// members returns the sections of the chosen stream, or none if the SDP has nothing of the media to join.
func (c Choice) members(sections []*section) ([]*section, error) {
	all := streams(sections, c.Media)
	// A sender's next audio is other sound. Only in an SDP of two sections may it be a leg that has lost its group line.
	if c.Section == 0 && c.Media != Video && len(sections) > maxLegs && len(all) > 0 && all[0][0].whyZeroed() != "" {
		c.Section = 1
	}
	name := mediaWords[c.Media].name
	switch {
	case c.Section == 0 || len(all) == 0 || len(all) == 1 && c.OrOnly:
		return firstStream(sections, c.Media), nil
	case c.Section < 0 || c.Section > len(all):
		return nil, fmt.Errorf("there is no section %d of %s: it has %d, counting an ST 2022-7 pair as one", c.Section, name, len(all))
	}
	stream := all[c.Section-1]
	for _, s := range stream {
		if s.carries(c.Media) && s.whyZeroed() == "" {
			return withTwins(s, sections, c.Media), nil
		}
	}
	if why := stream[0].whyZeroed(); why != "" {
		return nil, fmt.Errorf("section %d of %s is switched off (%s): enable the sender and use its new SDP, or choose another section", c.Section, name, why)
	}
	_, other := stream[0].payload(c.Media)
	return nil, fmt.Errorf("section %d is %s, and only %s can be received", c.Section, other, mediaWords[c.Media].form)
}
