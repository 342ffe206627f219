package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingestd/ingestd/internal/textfile"
)

// maxSearched is the longest text in which the faulty line is looked for, which takes many readings.
const maxSearched = 128 << 10

// commonSlips are mistakes for which the YAML library names no line or no cause.
var commonSlips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]`), "a control character: a config is plain text"},
	{regexp.MustCompile("(?m)^```"), "remove the Markdown fences"},
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "indent with plain spaces, not tabs"},
}

var libraryPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

func explainSyntax(err error, text string) error {
	for _, slip := range commonSlips {
		if at := slip.pattern.FindStringIndex(text); at != nil {
			return fmt.Errorf("line %d: %s", 1+strings.Count(text[:at[0]], "\n"), slip.advice)
		}
	}
	if len(text) > maxSearched {
		return fmt.Errorf("%s; check the YAML's indentation, colons and quotes from there on", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	cause := libraryPrefix.ReplaceAllString(err.Error(), "")
	advice := "check the indentation, colons and quotes of this line and of the setting above it"
	switch {
	case strings.Contains(cause, "anchor"):
		advice = "an anchor (&name) must stand above its aliases (*name)"
	case strings.Contains(cause, "','"), strings.Contains(cause, "node content"):
		advice = "check the commas and closing brackets from here on"
	}
	number, line := faultyLine(text, err)
	return fmt.Errorf("line %d: %s cannot be read (%s): %s", number, textfile.Excerpt(strings.TrimSpace(line)), cause, advice)
}

// faultyLine finds the first line with which the text fails as the whole does.
// The library names the start of the block that it was reading, which may be far above.
func faultyLine(text string, whole error) (number int, line string) {
	lines := strings.SplitAfter(text, "\n")
	last := sort.Search(len(lines)-1, func(i int) bool {
		err := syntaxError(strings.Join(lines[:i+1], ""))
		return err != nil && err.Error() == whole.Error()
	})
	return last + 1, lines[last]
}

func syntaxError(text string) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		err := decoder.Decode(new(yaml.Node))
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
