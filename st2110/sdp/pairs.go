package sdp

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// pairForm ends each message about an SDP that may have meant two legs.
const pairForm = `for two ST 2022-7 legs, write "a=group:DUP primary secondary" above two m= sections, one with "a=mid:primary" and one with "a=mid:secondary"`

// duplicateGroup returns the members of a DUP group, or nil for a group of another kind.
func duplicateGroup(group line) []string {
	words := strings.FieldsFunc(strings.ToLower(group.value), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(words) == 0 || words[0] != "dup" {
		return nil
	}
	return words[1:]
}

func (s *section) isAmong(mids []string) bool {
	mid := s.lines["a=mid"]
	return len(mid) > 0 && slices.Contains(mids, strings.ToLower(mid[0].value))
}

// pairs reports whether one of the session's a=group:DUP lines names both sections.
func (s *section) pairs(a, b *section) bool {
	return slices.ContainsFunc(s.lines["a=group"], func(group line) bool {
		mids := duplicateGroup(group)
		return a.isAmong(mids) && b.isAmong(mids)
	})
}

// doubtAboutLegs names any sign that the video is less protected than its author meant.
func doubtAboutLegs(legs []Leg, video *section, media []*section) string {
	const oneLeg = ", so the flow has one leg and is unprotected"
	first := legs[0]
	if len(legs) == 2 {
		if first.Destination == legs[1].Destination && slices.Equal(first.Sources, legs[1].Sources) {
			return "both legs have the same address, port and source, so only separate networks can tell them apart"
		}
		return ""
	}
	for _, group := range video.session.lines["a=group"] {
		mids := duplicateGroup(group)
		namesSome := slices.ContainsFunc(media, func(s *section) bool { return s.isAmong(mids) })
		if video.isAmong(mids) || !namesSome && strings.Contains(strings.ToLower(group.value), "dup") {
			return fmt.Sprintf("the a=group at line %d does not lead to a second section of raw video", group.number) + oneLeg
		}
	}
	for _, filter := range video.lines["a=source-filter"] {
		if !concerns(filter, first.Destination.Addr()) {
			return fmt.Sprintf("the a=source-filter at line %d is for an address that the video has no c= line for", filter.number) + oneLeg
		}
	}
	switch {
	case len(first.Sources) > 1:
		return "several sources with no DUP group count as one stream" + oneLeg
	case len(video.lines["a=mid"]) > 1:
		return "one m= section has several a=mid lines" + oneLeg
	case len(video.find("a=duplication-delay")) > 0:
		return "a=duplication-delay is no part of ST 2110" + oneLeg
	}
	return ""
}
