package sdp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
)

// line is the value of one SDP line or attribute, and where it stood.
type line struct {
	number int
	value  string
}

func (l line) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", l.number, fmt.Errorf(format, args...))
}

// section is the session's own lines, or those of one m= line.
type section struct {
	media line
	// lines holds "c" and the attributes, the latter under "a=name".
	lines   map[string][]line
	session *section
	// Every m= section may ask about the session's lines, so these are worked out once.
	filters  map[string]filterKind
	dupLines map[string][]int
}

// find returns the section's lines of a kind, or the session's when it has none.
func (s *section) find(kind string) []line {
	if found := s.lines[kind]; len(found) > 0 || s.session == nil {
		return found
	}
	return s.session.lines[kind]
}

func split(text string) (session *section, media []*section, err error) {
	session = &section{lines: map[string][]line{}}
	current := session
	if strings.TrimSpace(text) == "" {
		return nil, nil, errors.New("it is empty: save the sender's SDP in it")
	}
	for i, raw := range strings.Split(text, "\n") {
		raw = strings.TrimSpace(strings.ReplaceAll(raw, "\u00a0", " "))
		if raw == "" || raw[0] == '#' {
			continue
		}
		kind, value, found := strings.Cut(raw, "=")
		kind = strings.ToLower(strings.TrimSpace(kind))
		l := line{i + 1, strings.TrimSpace(value)}
		if raw == "SDP:" && len(media) == 0 {
			continue // FFmpeg prints this above its SDP
		}
		if !found || len(kind) != 1 || kind[0] < 'a' || kind[0] > 'z' {
			return nil, nil, l.errorf("%s is not an SDP line, which starts with one letter and \"=\"; if a long line was folded, join it again", textfile.Excerpt(raw))
		}
		switch kind {
		case "v":
			// Its session lines would pass for those of the stream above.
			if len(media) > 0 {
				return nil, nil, l.errorf("a second SDP starts here: keep one in each file; %s", pairForm)
			}
		case "m":
			if len(media) == maxSections {
				return nil, nil, l.errorf("more than %d m= lines", maxSections)
			}
			current = &section{media: l, lines: map[string][]line{}, session: session}
			media = append(media, current)
			continue
		case "a":
			name, rest, _ := strings.Cut(l.value, ":")
			kind, l.value = "a="+strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(rest)
		}
		owner := current
		if kind == "a=group" {
			owner = session // it names its sections, so it means the same wherever it stands
		}
		owner.lines[kind] = append(owner.lines[kind], l)
	}
	session.dupLines = indexGroups(session.lines["a=group"])
	session.filters = indexFilters(session.lines["a=source-filter"])
	for _, s := range media {
		s.filters = indexFilters(s.lines["a=source-filter"])
	}
	return session, media, nil
}

// firstWord splits "96 raw/90000" into its first word and the rest.
func firstWord(text string) (word, rest string) {
	if i := strings.IndexAny(text, " \t"); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}
