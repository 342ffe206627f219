// Package st2110 reads the wire formats of SMPTE ST 2110: Ethernet, VLAN, IPv4, UDP and RTP, and the payloads
// of video (RFC 4175), audio and ancillary data (RFC 8331). Its packet parsers neither copy nor allocate.
package st2110

import (
	"errors"
	"fmt"
	"strings"
)

// The largest picture, which is also the largest that MXL defines.
const (
	maxWidth  = 7680
	maxHeight = 4320
)

// Scan says how the rows of a frame are sent.
type Scan int

// The three scans of ST 2110-20.
const (
	Progressive Scan = iota
	Interlaced
	// Segmented is PsF: a progressive frame sent as two fields with one timestamp.
	Segmented
)

// Format describes a video stream. Height and Rate are the frame's, whatever the scan.
type Format struct {
	Width, Height int
	Rate          Rate
	Scan          Scan
	Sampling      string // as SDP spells it: "YCbCr-4:2:2"
	Depth         int    // bits a sample
	Float         bool   // depth=16f
	Colorimetry   string // "BT709"
	Transfer      string // "SDR"
	Range         string // "NARROW"
}

// Raster is the shape of a frame on the wire, in pixel groups.
type Raster struct {
	GroupBytes int // bytes in a pixel group
	GroupWidth int // columns that a group covers
	GroupLines int // lines that a group covers: 2 for 4:2:0, else 1
	RowGroups  int // groups in a row
	Rows       int // rows of groups in a frame
}

// RowBytes is the length of a row on the wire.
func (r Raster) RowBytes() int { return r.RowGroups * r.GroupBytes }

// Raster checks the format and returns its shape.
func (f Format) Raster() (Raster, error) {
	columns, lines, samples, known := samplingUnit(f.Sampling)
	switch {
	case !known:
		return Raster{}, fmt.Errorf("sampling %.60q is not one of ST 2110-20's, such as YCbCr-4:2:2 or RGB", f.Sampling)
	case f.Depth != 8 && f.Depth != 10 && f.Depth != 12 && f.Depth != 16:
		return Raster{}, fmt.Errorf("depth %d is not one of 8, 10, 12, 16 and 16f", f.Depth)
	case f.Width < 2 || f.Width > maxWidth:
		return Raster{}, fmt.Errorf("width %d is outside 2 to %d", f.Width, maxWidth)
	case f.Height < 1 || f.Height > maxHeight:
		return Raster{}, fmt.Errorf("height %d is outside 1 to %d", f.Height, maxHeight)
	case f.Width%columns != 0:
		return Raster{}, fmt.Errorf("width %d is odd, and %s needs an even width", f.Width, f.Sampling)
	case lines == 2 && f.Scan != Progressive:
		return Raster{}, errors.New("4:2:0 sampling cannot be interlaced or segmented")
	case f.Height%2 != 0 && (lines == 2 || f.Scan == Interlaced):
		return Raster{}, fmt.Errorf("height %d is odd, and interlaced and 4:2:0 video need an even height", f.Height)
	}
	if err := f.Rate.check(); err != nil {
		return Raster{}, err
	}
	// A pixel group is the fewest sampling units that fill whole bytes.
	units := 1
	for units*samples*f.Depth%8 != 0 {
		units++
	}
	width := units * columns
	return Raster{
		GroupBytes: units * samples * f.Depth / 8,
		GroupWidth: width,
		GroupLines: lines,
		RowGroups:  (f.Width + width - 1) / width,
		Rows:       f.Height / lines,
	}, nil
}

// samplingUnit describes the smallest block of pixels that owns all its samples.
func samplingUnit(sampling string) (columns, lines, samples int, known bool) {
	switch sampling {
	case "RGB", "XYZ":
		return 1, 1, 3, true
	case "KEY":
		return 1, 1, 1, true
	}
	system, ratio, _ := strings.Cut(sampling, "-")
	known = system == "YCbCr" || system == "CLYCbCr" || system == "ICtCp"
	switch ratio {
	case "4:4:4":
		return 1, 1, 3, known
	case "4:2:2":
		return 2, 1, 4, known
	case "4:2:0":
		return 2, 2, 6, known
	}
	return 0, 0, 0, false
}

// String gives the size, scan and frame rate, then sampling and depth:
// "1920x1080p59.94 YCbCr-4:2:2 10-bit".
func (f Format) String() string {
	scan := "p"
	switch f.Scan {
	case Interlaced:
		scan = "i"
	case Segmented:
		scan = "psf"
	case Progressive:
	}
	depth := fmt.Sprintf("%d-bit", f.Depth)
	if f.Float {
		depth += " float"
	}
	return fmt.Sprintf("%dx%d%s%s %s %s", f.Width, f.Height, scan, f.Rate.decimal(), f.Sampling, depth)
}
