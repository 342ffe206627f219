package detect

import (
	"fmt"
	"slices"
	"strings"
)

// density is so many bytes for so many columns, in lowest terms.
type density struct{ bytes, columns int }

func densityOf(bytes, columns int) density {
	divisor := bytes
	for rest := columns; rest != 0; {
		divisor, rest = rest, divisor%rest
	}
	return density{bytes / divisor, columns / divisor}
}

// pixelGroup is a sampling and depth, with the bytes, columns and lines of its group.
type pixelGroup struct {
	sampling              string
	depth                 int
	bytes, columns, lines int
}

func groupOf(sampling string, depth int) pixelGroup {
	shape := raster(sampling, depth)
	return pixelGroup{sampling, depth, shape.GroupBytes, shape.GroupWidth, shape.GroupLines}
}

// pixelGroups has the commonest first. YCbCr-4:4:4 has the groups of RGB.
var pixelGroups = [...]pixelGroup{
	groupOf("YCbCr-4:2:2", 10), groupOf("YCbCr-4:2:2", 8), groupOf("RGB", 8), groupOf("RGB", 10),
	groupOf("YCbCr-4:2:2", 12), groupOf("RGB", 12), groupOf("YCbCr-4:2:2", 16), groupOf("RGB", 16),
	groupOf("KEY", 10), groupOf("KEY", 8), groupOf("KEY", 12), groupOf("KEY", 16),
	groupOf("YCbCr-4:2:0", 8), groupOf("YCbCr-4:2:0", 10), groupOf("YCbCr-4:2:0", 12), groupOf("YCbCr-4:2:0", 16),
}

// lookalikes are outside ST 2110-20, but RFC 4175 senders have them, and their packets are like those of a group.
var lookalikes = map[string][]string{
	"KEY 12-bit":         {"YCbCr-4:1:1 8-bit", "FFmpeg's YCbCr-4:2:0 8-bit"},
	"YCbCr-4:2:2 16-bit": {"RGBA 8-bit"},
	"RGB 16-bit":         {"RGBA 12-bit"},
}

func (g pixelGroup) String() string { return fmt.Sprintf("%s %d-bit", g.sampling, g.depth) }

// width is where a segment ends.
func (g pixelGroup) width(end extent) int { return end.offset + end.length*g.columns/g.bytes }

// groupFits counts the segments that are whole groups of each kind. One in some packets is enough, after the first.
type groupFits struct {
	met, tried uint64
	fit        [len(pixelGroups)]uint64
}

func (f *groupFits) add(s segment) {
	const always, every = 1000, 61
	f.met++
	if f.met > always && f.met%every != 0 {
		return
	}
	f.tried++
	for i, g := range &pixelGroups {
		if s.length%g.bytes == 0 && s.offset%g.columns == 0 {
			f.fit[i]++
		}
	}
}

// rowWidth is a row's length.
type rowWidth struct {
	pixels, rowBytes int
	// changes says that rows end in different places.
	changes bool
}

func (w *videoWatch) widthWith(g pixelGroup) rowWidth {
	var widths tally[int]
	for _, end := range w.rowEnds {
		widths.addMany(g.width(end.value), end.count)
	}
	if len(widths) == 0 {
		widths.add(g.width(w.furthest))
	}
	pixels := widths.winner().value
	return rowWidth{pixels: pixels, rowBytes: pixels * g.bytes / g.columns, changes: widths.isSplit()}
}

// possibleGroups are those that the packets do not rule out.
func (w *videoWatch) possibleGroups(lines int) (possible []pixelGroup) {
	seen := w.densities.winner()
	for i, g := range &pixelGroups {
		dense := seen.count == 0 || seen.value == densityOf(g.bytes, g.columns)
		if g.lines == lines && dense && nearlyAll(w.shapes.fit[i], w.shapes.tried) {
			possible = append(possible, g)
		}
	}
	// Rows that end from different offsets show the density too.
	steady := slices.DeleteFunc(slices.Clone(possible), func(g pixelGroup) bool { return w.widthWith(g).changes })
	if len(steady) > 0 {
		return steady
	}
	return possible
}

// describePixels gives a stream its sampling and depth, and returns the width that follows.
func (w *videoWatch) describePixels(s *Stream, lines int, heightFor func(rowBytes int) int) rowWidth {
	possible := w.possibleGroups(lines)
	if len(possible) == 0 {
		s.refuse("its pixel groups are none of ST 2110-20's")
		return rowWidth{}
	}
	usual := slices.IndexFunc(possible, func(g pixelGroup) bool {
		width := w.widthWith(g)
		return g.sampling != "KEY" && isUsualSize(width.pixels, heightFor(width.rowBytes))
	})
	chosen := possible[max(usual, 0)]
	width := w.widthWith(chosen)
	s.Format.Sampling = chosen.sampling
	s.Format.Depth = chosen.depth

	var others []string
	if chosen.sampling == "RGB" {
		s.guess("sampling")
		others = append(others, fmt.Sprintf("YCbCr-4:4:4 %d-bit", chosen.depth))
	}
	widthInDoubt := false
	for _, g := range possible {
		if g != chosen {
			s.guess("sampling", "depth")
			others = append(others, g.String())
			widthInDoubt = widthInDoubt || w.widthWith(g).pixels != width.pixels
		}
	}
	for _, name := range lookalikes[chosen.String()] {
		s.guess("sampling", "depth")
		others = append(others, name)
	}
	switch {
	case widthInDoubt:
		s.guess("width")
		s.note("No row is split between packets, so they show only that a row has %d bytes.", width.rowBytes)
	case len(others) > 0:
		s.note("Its pixels could also be %s.", strings.Join(others, " or "))
	}
	if len(w.rowEnds) == 0 {
		s.guess("width")
	}
	return width
}

func isUsualSize(width, height int) bool {
	const sdWidth, dciWidth, dciHeight = 720, 2048, 1080
	isSD := width == sdWidth && slices.Contains([]int{480, 486, 576}, height)
	return isSD || 9*width == 16*height || 3*width == 4*height || dciHeight*width == dciWidth*height
}
