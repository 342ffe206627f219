package sdp

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

var (
	spaceAroundSign = regexp.MustCompile(`\s*([=/])\s*`)
	// A comma separates only before a key, so that 59,94 is refused and not read as 59.
	separator        = regexp.MustCompile(`;|,\s*([A-Za-z])`)
	samplingSpelling = strings.NewReplacer("YCBCR", "YCbCr", "ICTCP", "ICtCp")
	// These keys decide where pixels go, so two values for one cannot be ignored.
	geometryKeys = []string{"sampling", "depth", "width", "height", "exactframerate", "interlace", "segmented"}
)

// parameters are the keys of an a=fmtp line, in lower case, with their values.
type parameters map[string]string

// fmtp returns the a=fmtp lines of a payload type, each without its number.
func (s *section) fmtp(payloadType string) (found []line) {
	for _, l := range s.lines["a=fmtp"] {
		if number, rest := firstWord(l.value); strings.TrimSuffix(number, ";") == payloadType {
			found = append(found, line{l.number, rest})
		}
	}
	return found
}

// parameters also returns the first a=fmtp line, which is zero if there is none.
func (s *section) parameters(payloadType string) (parameters, line, error) {
	var first line
	params := parameters{}
	for _, l := range s.fmtp(payloadType) {
		first = cmp.Or(first, l)
		previous := ""
		rest := spaceAroundSign.ReplaceAllString(l.value, "$1")
		rest = spacedStandard.ReplaceAllString(rest, "$1$2$3")
		// A space also separates, so that a forgotten ";" cannot hide "interlace".
		for pair := range strings.FieldsSeq(separator.ReplaceAllString(rest, " $1")) {
			key, value, _ := strings.Cut(pair, "=")
			key, value = strings.ToLower(key), strings.Trim(value, `"`)
			if strings.ContainsAny(pair[:1], "0123456789.,") && slices.Contains(geometryKeys, previous) {
				return nil, l, l.errorf("a=fmtp has a stray %s after %s: write the value without spaces", textfile.Excerpt(pair), previous)
			}
			if old, seen := params[key]; seen && old != value && slices.Contains(geometryKeys, key) {
				return nil, l, l.errorf("a=fmtp gives %s twice, as %s and %s: keep one", key, textfile.Excerpt(old), textfile.Excerpt(value))
			}
			params[key], previous = value, key
		}
	}
	return params, first, nil
}

func (p parameters) flag(key string) bool {
	value, present := p[key]
	return present && value != "0" && !strings.EqualFold(value, "false")
}

func (p parameters) scan() st2110.Scan {
	switch {
	case p.flag("segmented"):
		return st2110.Segmented
	case p.flag("interlace") || p.flag("interlaced"):
		return st2110.Interlaced
	}
	return st2110.Progressive
}

func (s *section) format(payloadType string, options Options) (format st2110.Format, warnings []string, err error) {
	params, at, err := s.parameters(payloadType)
	if err != nil {
		return format, nil, err
	}
	if at.number == 0 {
		return format, nil, s.media.errorf("the video has no a=fmtp:%s line, so no size, rate or depth: use the sender's whole SDP", payloadType)
	}
	for _, key := range []string{"sampling", "width", "height", "depth"} {
		if params[key] == "" {
			return format, nil, at.errorf("a=fmtp has no %s: add it as the sender gives it", key)
		}
	}
	format.Sampling = samplingSpelling.Replace(strings.ToUpper(params["sampling"]))
	if format.Float = strings.EqualFold(params["depth"], "16f"); format.Float {
		params["depth"] = "16"
	}
	for _, field := range []struct {
		key   string
		value *int
	}{{"width", &format.Width}, {"height", &format.Height}, {"depth", &format.Depth}} {
		if *field.value, err = strconv.Atoi(params[field.key]); err != nil {
			return format, nil, at.errorf("%s %s is not a whole number", field.key, textfile.Excerpt(params[field.key]))
		}
	}
	format.Scan = params.scan()
	if format.Rate, err = s.rate(params, at, options); err != nil {
		return format, nil, err
	}
	if options.Rate != (st2110.Rate{}) && options.Rate != format.Rate {
		warnings = append(warnings, unusedRate(options.Rate, format.Rate))
	}
	doubts, err := params.colour(&format)
	if err != nil {
		return format, nil, at.errorf("%w", err)
	}
	warnings = append(warnings, doubts...)
	if _, err := format.Raster(); err != nil {
		return format, nil, at.errorf("%w", err)
	}
	return format, warnings, nil
}

func unusedRate(option, stated st2110.Rate) string {
	return fmt.Sprintf("the rate option (%s) is not used, because the SDP gives %s", option, stated)
}

func (s *section) rate(params parameters, at line, options Options) (st2110.Rate, error) {
	text := params["exactframerate"]
	if text == "" {
		if options.Rate != (st2110.Rate{}) {
			return options.Rate, nil
		}
		general := s.find("a=framerate")
		if len(general) == 0 {
			return st2110.Rate{}, at.errorf("a=fmtp has no exactframerate: add it, or give the frame rate with the rate option (rate: 50 in a config, --rate 50 on the command line)")
		}
		at, text = general[0], general[0].value
	}
	rate, err := st2110.ParseRate(text)
	if err != nil {
		return rate, at.errorf("exactframerate: %w", err)
	}
	return rate, nil
}
