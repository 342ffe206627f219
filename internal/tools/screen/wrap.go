package screen

import "strings"

const (
	// indent marks the rest of a wrapped line.
	indent = "    "
	// firstWideRune is the first that may take two columns. Taking all later ones to do so only wraps a little early.
	firstWideRune = 0x1100
)

// Wrap breaks a text into lines that fit a width, at spaces where it can. A width of 0 is no limit.
func Wrap(text string, width int) (lines []string) {
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		line = strings.TrimRight(line, " ")
		for end := fitting(line, width); end < len(line); end = fitting(line, width) {
			if space := strings.LastIndexByte(line[:end+1], ' '); space > len(indent) {
				end = space
			}
			lines = append(lines, strings.TrimRight(line[:end], " "))
			line = indent + strings.TrimLeft(line[end:], " ")
		}
		lines = append(lines, line)
	}
	return lines
}

// Fits reports whether Wrap would break no line.
func Fits(text string, width int) bool { return len(Wrap(text, width)) == len(Wrap(text, 0)) }

// fitting is how many bytes of a line fit. A width that leaves no room beside the indent is no limit.
func fitting(line string, width int) int {
	if width < len(indent)+2 {
		return len(line)
	}
	for i, r := range line {
		width--
		if r >= firstWideRune {
			width--
		}
		if width < 0 {
			return i
		}
	}
	return len(line)
}
