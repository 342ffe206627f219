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

// indexGroups gives, for each mid, the numbers of the a=group:DUP lines that name it, in order.
func indexGroups(groups []line) map[string][]int {
	index := map[string][]int{}
	for _, group := range groups {
		for _, mid := range duplicateGroup(group) {
			index[mid] = append(index[mid], group.number)
		}
	}
	return index
}

func (s *section) groupLines() []int {
	mid := s.lines["a=mid"]
	if len(mid) == 0 {
		return nil
	}
	return s.session.dupLines[strings.ToLower(mid[0].value)]
}

// pairs reports whether one of the session's a=group:DUP lines names both sections.
func pairs(a, b *section) bool {
	theirs := b.groupLines()
	return len(theirs) > 0 && slices.ContainsFunc(a.groupLines(), func(number int) bool {
		_, found := slices.BinarySearch(theirs, number)
		return found
	})
}

func (s *section) isGrouped() bool { return len(s.groupLines()) > 0 }

// absentLeg finds which leg of a section's a=group:DUP has no section at all, or returns 0.
func absentLeg(taken *section, media []*section) int {
	for _, group := range taken.session.lines["a=group"] {
		mids := duplicateGroup(group)
		if len(mids) != maxLegs || !taken.isAmong(mids) {
			continue
		}
		for i := range mids {
			if !slices.ContainsFunc(media, func(s *section) bool { return s.isAmong(mids[i : i+1]) }) {
				return i + 1
			}
		}
	}
	return 0
}

func (r *reading) warnOfLegs(media []*section) {
	taken := r.taken[0]
	switch {
	case len(r.Legs) == maxLegs && r.MissingLeg != 0:
		r.MissingLeg = 0
		r.warn(fmt.Sprintf("a third copy of the stream is switched off (%s)", r.whyMissing))
	case r.MissingLeg != 0:
		which := [...]string{1: "first", 2: "second"}[r.MissingLeg]
		r.warn(fmt.Sprintf("the SDP's %s leg is switched off (%s), so the flow has one leg and is unprotected", which, r.whyMissing))
		return
	case len(r.Legs) == 1:
		r.MissingLeg = absentLeg(taken, media)
	}
	if doubt := r.doubtAboutLegs(taken, media); doubt != "" {
		r.warn(doubt + "; " + pairForm)
	}
}

// doubtAboutLegs names any sign that the stream is less protected than its author meant.
func (r *reading) doubtAboutLegs(taken *section, media []*section) string {
	const oneLeg = ", so the flow has one leg and is unprotected"
	legs := r.Legs
	first := legs[0]
	if len(legs) == 2 {
		if first.Destination == legs[1].Destination && slices.Equal(first.Sources, legs[1].Sources) {
			return "both legs have the same address, port and source, so only separate networks can tell them apart"
		}
		return ""
	}
	namesSome := map[int]bool{}
	for _, s := range media {
		for _, number := range s.groupLines() {
			namesSome[number] = true
		}
	}
	for _, group := range taken.session.lines["a=group"] {
		if taken.isAmong(duplicateGroup(group)) || !namesSome[group.number] && strings.Contains(strings.ToLower(group.value), "dup") {
			return fmt.Sprintf("the a=group at line %d does not lead to a second section of %s", group.number, mediaWords[r.Media].name) + oneLeg
		}
	}
	for _, filter := range taken.lines["a=source-filter"] {
		if !concerns(filter, first.Destination.Addr().String()) {
			return fmt.Sprintf("the a=source-filter at line %d is for an address that the %s has no c= line for", filter.number, r.Media) + oneLeg
		}
	}
	switch {
	case len(first.Sources) > 1:
		return "several sources with no DUP group count as one stream" + oneLeg
	case len(taken.lines["a=mid"]) > 1:
		return "one m= section has several a=mid lines" + oneLeg
	case len(taken.find("a=duplication-delay")) > 0:
		return "a=duplication-delay is no part of ST 2110" + oneLeg
	}
	return ""
}
