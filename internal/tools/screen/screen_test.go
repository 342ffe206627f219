package screen

import (
	"strings"
	"testing"
)

func TestWindow(t *testing.T) {
	for _, c := range []struct {
		first, height int
		want          string
	}{
		{3, 5, "a b c d e"}, {3, 0, "a b c d e"},
		{-1, 3, "a b lines 1 to 2 of 5"}, {1, 3, "b c lines 2 to 3 of 5"}, {9, 3, "d e lines 4 to 5 of 5"},
	} {
		shown, _ := window(strings.Fields("a b c d e"), c.first, c.height)
		if got, _, _ := strings.Cut(strings.Join(shown, " "), ";"); got != c.want {
			t.Errorf("from %d in %d lines: got %q, want %q", c.first, c.height, got, c.want)
		}
	}
}

func TestWrap(t *testing.T) {
	for text, want := range map[string]string{
		"0123456789  \n\nb\n":   "0123456789||b",
		"one two three four":    "one two|    three|    four",
		"µµµµµµµµµµ a":          "µµµµµµµµµµ|    a",
		"a 0123456789abcdefghi": "a 01234567|    89abcd|    efghi",
		"映像映像映像":                "映像映像映|    像",
	} {
		if got := strings.Join(Wrap(text, 10), "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
